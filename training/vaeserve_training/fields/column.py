"""A column that awaits its type, and the decision on it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.cells.conventions import Cells, count_cells
from vaeserve_model.cells.spelling import BOOLEANS, fold, spell
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import CellError, InputError, quote
from vaeserve_model.fields import Field, LabelField, NumberField, TextField
from vaeserve_model.types import Array
from vaeserve_training.fields.contents import Contents
from vaeserve_training.fields.notations import notation_of
from vaeserve_training.fields.types import CATEGORICAL, type_named
from vaeserve_training.settings import Settings

MOST_CATEGORIES = 1000
ASKED = "asked for with --column"


@dataclass(frozen=True)
class Decision:
    name: str
    column: Field | None  # None if it is left out
    reason: str
    remarks: tuple[str, ...] = ()  # what its user should be warned of
    is_refused: bool = False  # it stops training, and `reason` says why
    text: TextField | None = None  # what is still checked of a column that is left out


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    asked: str | None  # the type that its user named
    settings: Settings
    earlier: Sequence[Decision] = ()  # on the columns before it
    gap_words: Callable[[], Collection[str]] = tuple  # that the table's numbers and dates have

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
        elif self.contents.holds_numbers(strict=bool(self.asked) or self.cells.is_category):
            field = NumberField(name=self.name, type="real")
        else:
            labels = sorted(_unified(self.texts))
            return LabelField(name=self.name, type="categorical", labels=labels)
        return field.changed(notation=notation_of(self.contents))

    @cached_property
    def values(self) -> Array:
        """Its cells, as `plain` reads them."""
        return self.read(self.plain)

    def read(self, field: Field) -> Array:
        try:
            return self.table.read(field)
        except CellError as error:
            remedy = f"or use --ignore, or --column {quote(self.name + '=categorical')}"
            raise InputError(f"{error} ({remedy})") from None

    def left_out(self, reason: str) -> Decision:
        return Decision(self.name, None, reason)

    def modelled(self, field: Field, values: Array, reason: str, *remarks: str) -> Decision:
        """`values` are its cells as the field reads them."""
        field = field.changed(gaps=float(np.isnan(values).mean()))
        if len(outliers := np.flatnonzero(field.outside_training(values))):
            first = quote(spell(field.write(values[outliers[:1]]).tolist()[0]))
            others = f", as are {len(outliers) - 1:,} more cells" * (len(outliers) > 1)
            remarks += (
                f"{first} in {self.table.place_of(outliers[0])} is far from all the others"
                f"{others}, so it is left out of the column's range; "
                "if it marks a gap, name it with --missing",
            )
        return Decision(self.name, field, reason, remarks)

    def category_type(self, count: int) -> str:
        if count > MOST_CATEGORIES:
            raise InputError(f"column {quote(self.name)} has over {MOST_CATEGORIES} categories")
        return {1: "constant", 2: "binary"}.get(count, "categorical")


def share_matching(counts: Counter[str], pattern: str) -> float:
    matches = re.compile(pattern).match
    return sum(count for text, count in counts.items() if matches(text)) / counts.total()


def _unified(counts: Counter[str]) -> set[str]:
    """Labels that differ only in letter case take their commonest spelling."""
    usual = {fold(label): label for label, _ in reversed(counts.most_common())}
    if usual.keys() <= BOOLEANS.keys():
        return set(usual)
    # In short codes the case often is the meaning: Aa and AA, m and M.
    return {
        usual[fold(label)] if len(label) > 2 or fold(label) == "no" else label for label in counts
    }
