"""One column of a user's table. It is learnt from the training cells, and converts all later ones.

In a matrix of rows, a cell with `labels` holds its label's index (below 0 for one that training
never saw), a date holds its seconds since 1970 began, any other cell its number, and a gap NaN.
"""

import math
import re
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from vaeserve_model.data import spelling
from vaeserve_model.data.calendar import Calendar
from vaeserve_model.data.cells import BadCell, Cells, Conventions, convert
from vaeserve_model.data.features import Described, Feature, Grid, Traits
from vaeserve_model.data.spelling import BOOLEANS, EXACT, Lookup, fold, loose_label, spell, tidy
from vaeserve_model.errors import quote
from vaeserve_model.types import Array

UNSEEN = -1.0
NEARLY_ALL = 0.9


class ColumnSummary(Described):
    """The first release's client refuses a column with any other field."""

    name: str
    type: str = Field(description="Such as real, count, categorical or date.")
    labels: tuple[str, ...] = Field((), description="The categories of a column of text.")
    levels: tuple[float, ...] = Field((), description="The categories of a column of numbers.")
    decimals: int | None = Field(None, description="Samples are rounded to this many places.")
    minimum: float | None = Field(None, description="Samples are not below this.")


class Column(ColumnSummary):
    traits: Traits = Traits()
    grid: Grid | None = None
    calendar: Calendar | None = None
    gaps: float | None = Field(None, description="The share of its training cells that were gaps.")
    is_key: bool = Field(False, description="It tells series apart, so new labels stay distinct.")

    @classmethod
    def learn(
        cls, name: str, cells: Cells, conventions: Conventions, lenient: bool = False
    ) -> Self:
        """A column of numbers if it is meant as one, and else of the labels that it holds.

        A few words among numbers are slips, which `read_all` refuses, unless `lenient`.
        """
        if _holds_numbers(cells, conventions, lenient):
            return cls(name=name, type="real")
        labels = _unified(count_cells(cells, conventions.label))
        return cls(name=name, type="categorical", labels=tuple(sorted(labels)))

    @cached_property
    def categories(self) -> tuple[float, ...]:
        """The numbers that stand for its categories in a matrix of rows."""
        return self.levels or tuple(map(float, range(len(self.labels))))

    @property
    def is_text(self) -> bool:
        return bool(self.labels or self.calendar)

    @property
    def features(self) -> tuple[Feature, ...]:
        if self.calendar:
            return self.calendar.features(self.name)
        names = self.labels or tuple(f"{level:g}" for level in self.levels)
        return (Feature(self.name, self.type, self.categories, names, self.grid),)

    def read(self, cell: Any, conventions: Conventions) -> float:
        """One cell, as a matrix holds it."""
        if self.calendar:
            text = tidy(spell(cell) or "")
            is_gap = conventions.is_gap_among_numbers(text)
            return math.nan if is_gap else self.calendar.read(text, conventions.day_first)
        if not self.labels:
            return conventions.number(cell, self._is_flag)
        lookup = self._lookup
        if type(cell) is str and cell in lookup.exact and not conventions.is_marker(cell):
            return lookup.exact[cell]
        if isinstance(cell, list | dict) or cell != cell:
            raise BadCell(cell, "is not a category's label; a missing cell is null")
        label = conventions.label(cell, lookup.exact)
        if label is None:
            return math.nan
        # What arrives as a number or a boolean has already lost its spelling.
        found = lookup.find(label) if type(cell) is str else lookup.find_loosely(label)
        if len(found) > 1:
            either = " or ".join(quote(self.labels[index]) for index in found[:3])
            raise BadCell(cell, f"could be the label {either}; give it as text, spelt exactly")
        if found:
            return found[0]
        if self.is_key:  # two new series must not become one
            return UNSEEN - zlib.crc32(fold(label).encode(errors="replace"))
        return UNSEEN

    def read_all(self, cells: Cells, conventions: Conventions) -> Array:
        """`read` for many cells. A bad one raises `RowError`."""
        if self.is_text:
            return convert(cells, lambda cell: self.read(cell, conventions))
        return conventions.numbers(cells, self._is_flag)

    def write(self, values: Array) -> Array:
        """The reverse of `read_all`: labels for their indices, with None for any other value."""
        if self.calendar:
            return np.array(list(map(self.calendar.write, values.tolist())), dtype=object)
        if not self.labels:
            return values
        index = np.where(np.isin(values, self.categories), values, -1).astype(np.intp)
        return np.array([*self.labels, None], dtype=object)[index]

    def tidy(self, values: Array, whole_only: bool = False) -> Array:
        """Made-up values, written as the real ones are."""
        if self.calendar:
            return values
        if self.grid:
            values = values.clip(self.grid.low, self.grid.high)
            if self.decimals is not None:
                values = self.grid.nearest(values).round(self.decimals) + 0.0
            return values
        if self.decimals is not None and not (whole_only and self.decimals):
            values = values.round(self.decimals) + 0.0  # no negative zero
        return values if self.minimum is None else np.maximum(values, self.minimum)

    def unseen(self, values: Array) -> Array | None:
        """Where a column with categories holds none of them, if anywhere."""
        if self._known.issuperset(values.tolist()):  # NumPy's calls would rule a small request
            return None
        known = np.isin(values.astype(np.float32), np.array(self.categories, np.float32))
        rows = np.flatnonzero(~known & ~np.isnan(values))
        return rows if len(rows) else None

    def collision(self) -> tuple[str, str] | None:
        """Two labels that a tool which reads them as numbers would make one."""
        for label in self.labels:
            is_number = not isinstance(loose_label(label), str)
            if is_number and len(found := self._lookup.find_loosely(label)) > 1:
                return self.labels[found[0]], self.labels[found[1]]
        return None

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.labels, loose_label)

    @cached_property
    def _known(self) -> frozenset[float]:
        return frozenset(self.categories)

    @cached_property
    def _is_flag(self) -> bool:
        return self.traits.binary or (bool(self.levels) and self._known <= {0, 1})


def count_cells(cells: Cells, meaning: Callable[[Any], str | None]) -> Counter[str]:
    """How often each text occurs. `meaning` gives a cell's text, or None to pass it over."""
    values, codes = cells.distinct()
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
        if text := meaning(value):
            counts[text] += count
    return counts


def _holds_numbers(cells: Cells, conventions: Conventions, lenient: bool) -> bool:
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
    if lenient:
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
