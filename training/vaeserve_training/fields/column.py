"""A column that awaits its type, and the decision on it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.cells import spelling
from vaeserve_model.cells.conventions import Cells, Conventions, count_cells
from vaeserve_model.cells.spelling import BOOLEANS, EXACT, fold, spell, tidy
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import CellError, InputError, quote
from vaeserve_model.fields import Field, LabelField, NumberField
from vaeserve_model.nn.likelihoods import LIKELIHOODS, Likelihood
from vaeserve_model.nn.likelihoods.categorical import Categorical
from vaeserve_model.types import Array
from vaeserve_training.settings import Settings

NEARLY_ALL = 0.9
MOST_CATEGORIES = 1000
ASKED = "asked for with --column"


@dataclass(frozen=True)
class Decision:
    name: str
    column: Field | None  # None if it is left out
    reason: str
    remarks: tuple[str, ...] = ()  # what its user should be warned of


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    asked: str | None  # the type that its user named
    settings: Settings
    earlier: Sequence[Decision] = ()  # on the columns before it

    @property
    def cells(self) -> Cells:
        return self.table.columns[self.name]

    @cached_property
    def texts(self) -> Counter[str]:
        """How often each text occurs that is no gap."""
        return count_cells(self.cells, self.table.conventions.label)

    @cached_property
    def plain(self) -> NumberField | LabelField:
        """Numbers if it is meant as such, and else the labels that it holds.

        A few words among numbers are slips, which `values` refuses.
        """
        wanted = self.asked and likelihood_named(self.asked, "--column")
        if self.asked and wanted and wanted is not Categorical:
            return NumberField(name=self.name, type=self.asked, traits=wanted.traits)
        strict = bool(self.asked) or self.cells.is_category
        if holds_numbers(self.cells, self.table.conventions, strict):
            return NumberField(name=self.name, type="real")
        return LabelField(name=self.name, type="categorical", labels=sorted(_unified(self.texts)))

    @cached_property
    def values(self) -> Array:
        """Its cells, as `plain` reads them."""
        try:
            return self.table.read(self.plain)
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


def likelihood_named(name: str, flag: str) -> type[Likelihood]:
    named = sorted(LIKELIHOODS.keys() - {"flexible", "colour"})  # only `auto` chooses these
    if name not in named:
        raise InputError(f"{flag} has no type {quote(name)}; use {', '.join(named)}")
    return LIKELIHOODS[name]


def share_matching(counts: Counter[str], pattern: str) -> float:
    matches = re.compile(pattern).match
    return sum(count for text, count in counts.items() if matches(text)) / counts.total()


def holds_numbers(cells: Cells, conventions: Conventions, strict: bool = False) -> bool:
    """With `strict`, one word among the numbers makes it a column of labels."""
    plain = conventions.plain_numbers(cells)
    is_plain = ~np.isnan(plain)
    others = count_cells(cells.take(np.flatnonzero(~is_plain)), lambda c: tidy(spell(c) or ""))
    numerals = {text: n for text, n in others.items() if spelling.is_number_like(text)}
    numerals = {text: n for text, n in numerals.items() if not conventions.is_marker(text)}
    words = {
        text: n
        for text, n in others.items()
        if text not in numerals and not conventions.is_gap_among_numbers(text)
    }
    plain = plain[is_plain]
    numbers, slips = len(plain) + sum(numerals.values()), sum(words.values())
    if not numbers:
        return not any(map(conventions.label, others))
    # Postcodes, part numbers and identifiers: digits that a number would not keep.
    padded = any(re.fullmatch("0[0-9]+", text) for text in numerals)
    digits = all(map(str.isdecimal, numerals)) and (plain == plain.round().clip(0)).all()
    if digits and (padded or (not slips and any(float(text) >= EXACT for text in numerals))):
        return False
    if strict:
        return not slips and all(re.match(spelling.NUMERAL, text) for text in numerals)
    if slips and padded:
        return False
    if numbers >= NEARLY_ALL * (numbers + slips) or slips <= min(numbers / 2, 2):
        return True
    return len(words) <= 3 and len(np.unique(plain)) + len(numerals) > 12


def _unified(counts: Counter[str]) -> set[str]:
    """Labels that differ only in letter case take their commonest spelling."""
    usual = {fold(label): label for label, _ in reversed(counts.most_common())}
    if usual.keys() <= BOOLEANS.keys():
        return set(usual)
    # In short codes the case often is the meaning: Aa and AA, m and M.
    return {
        usual[fold(label)] if len(label) > 2 or fold(label) == "no" else label for label in counts
    }
