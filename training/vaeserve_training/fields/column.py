"""A column that awaits its type, and the decision on it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.cells.conventions import Cells, count_cells
from vaeserve_model.cells.spelling import BOOLEANS, fold, spell
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import CellError, InputError, quote
from vaeserve_model.fields import Field, LabelField, NumberField, TextField
from vaeserve_model.fields.category import Category
from vaeserve_model.types import Array
from vaeserve_training.fields.contents import Contents
from vaeserve_training.fields.notations import notation_of
from vaeserve_training.fields.types import CATEGORICAL, type_named
from vaeserve_training.settings import Settings

MOST_CATEGORIES = 1000
ASKED = "asked for with --column"
AS_BEFORE = "as in the model of --start-from"


@dataclass(frozen=True)
class Decision:
    name: str
    column: Field | None  # None if it is left out
    reason: str
    remarks: tuple[str, ...] = ()  # what its user should be warned of
    is_refused: bool = False  # it stops training, and `reason` says why
    text: TextField | None = None  # what is still checked of a column that is left out
    outliers: tuple[int, ...] = ()  # the rows whose cells are far from all the others
    first_outlier: str = ""  # its value and its place in the file, which no bundle may hold

    def warnings(self, are_stored: bool) -> Iterator[str]:
        """Those that are stored in a bundle point at no row. The data's owner is told which."""
        yield from self.remarks
        if self.outliers:
            first, more = "a cell" if are_stored else self.first_outlier, len(self.outliers) - 1
            others = f", as {'is' if more == 1 else 'are'} {more:,} more" * (more > 0)
            yield (
                f"{first} is far from all the others{others}, so it is left out of the column's "
                "range; if it marks a gap, name it with --missing"
            )


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    asked: str | None  # the type that its user named
    settings: Settings
    earlier: Sequence[Decision] = ()  # on the columns before it
    gap_words: Callable[[], Collection[str]] = tuple  # that the table's numbers and dates have
    counted: Array | None = None  # a mask of the rows that are no copy of another
    is_key: bool = False  # it tells series apart
    before: Field | None = None  # what it was in the model of --start-from

    @property
    def cells(self) -> Cells:
        return self.table.columns[self.name]

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.cells, self.table.conventions)

    @cached_property
    def texts(self) -> Counter[str]:
        """How often each text occurs that is no gap."""
        return count_cells(self.cells, self.table.conventions.label)

    @cached_property
    def plain(self) -> NumberField | LabelField:
        """Numbers if it is meant as such, and else the labels that it holds.

        A few words among numbers are slips, which `values` refuses.
        """
        wanted = self.asked and type_named(self.asked, "--column")
        if self.asked and wanted and wanted is not CATEGORICAL:
            field = NumberField(name=self.name, type=self.asked, traits=wanted.traits)
        elif self._holds_numbers():
            field = NumberField(name=self.name, type="real")
        else:
            before = self.before.labels if self.before else ()
            labels = sorted(_spelt_as(_unified(self.texts), before))
            return LabelField(name=self.name, type="categorical", labels=labels)
        return field.changed(notation=notation_of(self.contents))

    @cached_property
    def values(self) -> Array:
        """Its cells, as `plain` reads them."""
        return self.read(self.plain)

    def _holds_numbers(self) -> bool:
        if self.before and not self.asked:
            return not isinstance(self.before, LabelField)
        return self.contents.holds_numbers(strict=bool(self.asked) or self.cells.is_category)

    def read(self, field: Field) -> Array:
        try:
            return self.table.read(field)
        except CellError as error:
            remedy = f"or use --ignore, or --column {quote(self.name + '=categorical')}"
            raise InputError(f"{error} ({remedy})") from None

    def left_out(self, reason: str) -> Decision:
        return Decision(self.name, None, reason)

    def held(self, values: Array) -> Array:
        """Those of its `values` that count towards `--protect`: no gaps, and no copies of rows."""
        values = values if self.counted is None else values[self.counted]
        known: Array = values[~np.isnan(values)]
        return known

    def too_sparse(self) -> Decision:
        protect = self.settings.protect
        return self.left_out(f"too few values for {protect} rows to share or pass any (--protect)")

    def modelled(
        self, field: Field, values: Array, reason: str, *remarks: str, usual: Array | None = None
    ) -> Decision:
        """`values` are all its cells, and `usual` those that are no outliers, in rising order."""
        field = field.changed(gaps=float(np.isnan(values).mean()), protect=self.settings.protect)
        if isinstance(field, Category) and field.withheld:
            reason += _what_is_withheld(field)
        outliers = (
            [] if usual is None else ((values < usual[0]) | (values > usual[-1])).nonzero()[0]
        )
        first = ""
        if len(outliers):
            value = quote(spell(field.write(values[outliers[:1]]).tolist()[0]))
            first = f"{value} in {self.table.place_of(outliers[0])}"
        return Decision(
            self.name, field, reason, remarks, outliers=tuple(outliers), first_outlier=first
        )

    def category_type(self, count: int) -> str:
        if count > MOST_CATEGORIES and not self.is_key:
            raise InputError(f"column {quote(self.name)} has over {MOST_CATEGORIES} categories")
        return {1: "constant", 2: "binary"}.get(count, "categorical")


def share_matching(counts: Counter[str], pattern: str) -> float:
    matches = re.compile(pattern).match
    return sum(count for text, count in counts.items() if matches(text)) / counts.total()


def _what_is_withheld(field: Category) -> str:
    is_pooled = isinstance(field, LabelField) and field.has_pool and not field.is_key
    fate = f"pooled as {field.labels[-1]}" if is_pooled else "withheld"
    verb = "is" if field.withheld == 1 else "are"
    return f"; {field.withheld:,} that fewer than {field.protect} rows hold {verb} {fate}"


def _unified(counts: Counter[str]) -> set[str]:
    """Labels that differ only in letter case take their commonest spelling."""
    usual = {fold(label): label for label, _ in reversed(counts.most_common())}
    if usual.keys() <= BOOLEANS.keys():
        return set(usual)
    # In short codes the case often is the meaning: Aa and AA, m and M.
    return {
        usual[fold(label)] if len(label) > 2 or fold(label) == "no" else label for label in counts
    }


def _spelt_as(labels: set[str], before: Collection[str]) -> set[str]:
    """Each label keeps the letter case that it had `before`, unless case tells it from another."""
    earlier, alike = {fold(label): label for label in before}, Counter(map(fold, labels))
    respelt = {label for label in labels - set(before) if alike[fold(label)] == 1}
    return (labels - respelt) | {earlier.get(fold(label), label) for label in respelt}
