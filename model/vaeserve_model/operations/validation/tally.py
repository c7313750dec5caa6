"""All that a verdict needs to know of a batch. It does not grow with the rows."""

from collections import Counter
from dataclasses import dataclass, field

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.signature import Signature
from vaeserve_model.fields import Field
from vaeserve_model.fields.allowances import is_common
from vaeserve_model.fields.bins import Rates
from vaeserve_model.fields.text import TextField
from vaeserve_model.operations.validation.result import AlertKind
from vaeserve_model.types import Array


def level_of(schema: Kind, asked: float, lowest: float) -> float:
    """Pictures alert by their p_value alone, so a level out of its reach becomes the lowest."""
    return max(asked, lowest) if schema.picture_types else asked


@dataclass
class Tally:
    model: Signature
    asked_level: float
    is_brief: bool = False  # only the worst rows were meant to be explained
    lowest: float = 1.0  # the least p_value that the model gives

    rows: int = 0
    alerting: int = 0  # rows, for any cause
    within_level: int = 0  # rows whose p_value is at most `level`
    at_lowest: int = 0
    unexplained: int = 0  # rows whose causes were not worked out
    wiped: int = 0  # a file's rows of empty cells, which are not among the `rows`
    alerts: Counter[tuple[AlertKind, str | None]] = field(default_factory=Counter)  # by column
    gaps: Counter[str] = field(default_factory=Counter)  # not counting cells that were unreadable
    filled: Counter[str] = field(default_factory=Counter)  # the cells of left-out columns
    flaws: Counter[int] = field(default_factory=Counter)  # rows, by the `place` of each `Flaw`
    bins: list[Array] = field(default_factory=list)  # the counts for drift
    series: Counter[int] = field(default_factory=Counter)  # the rows of each, if there are several
    present: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)

    @property
    def level(self) -> float:
        return level_of(self.model.schema, self.asked_level, self.lowest)

    @property
    def held_out_rows(self) -> int:
        return round(1 / self.lowest) - 1

    @property
    def training_rows(self) -> int:
        """Those that the bundle has counts of. An old one only shows that it held out a tenth."""
        baseline = self.model.baseline
        if baseline and baseline.stretches:
            return baseline.stretches.rows
        if baseline and baseline.columns:
            return sum(baseline.columns[0].counts)
        return 10 * self.held_out_rows

    @property
    def rates(self) -> Rates:
        """Empty unless the model was calibrated since training."""
        baseline = self.model.baseline
        return (baseline and baseline.rates) or Rates()

    def usual_gaps(self, column: Field | TextField) -> float | None:
        return self.rates.gaps.get(column.name, column.gaps)

    def forbids_gaps(self, column: Field | TextField) -> bool:
        """Whether each gap in it alerts."""
        return column.gaps == 0 and not self._is_common(self.rates.gaps.get(column.name, 0))

    def holds_shape(self, field: TextField) -> bool:
        """Whether each text without its usual shape alerts."""
        return field.gaps < 1 and not self._is_common(self.rates.misfits.get(field.name, 0))

    def _is_common(self, share: float) -> bool:
        return is_common(share, self.training_rows)

    @property
    def unprecedented(self) -> float:
        """The p-value of something that no training row had."""
        return 1 / (self.training_rows + 1)
