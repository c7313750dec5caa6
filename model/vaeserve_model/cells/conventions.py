"""The one rule for what a cell means: a gap, a number or a label, however the cell arrived."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vaeserve_model.cells import spelling
from vaeserve_model.cells.amounts import Amount, split_amount
from vaeserve_model.cells.floats import widened
from vaeserve_model.cells.spelling import BOOLEANS, fold, tidy
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.types import Array

FLOAT32_MAX = float(np.finfo(np.float32).max)


class BadCell(InputError):
    """A cell that cannot be read. The caller adds its row and column to the message."""

    def __init__(self, cell: object, problem: str) -> None:
        super().__init__(f"{quote(cell)} {problem}")


class Cells(Protocol):
    """A column as it arrived, before anything has said what its cells mean."""

    @property
    def is_category(self) -> bool:
        """Whether its source declares it a category, as a data frame can."""

    def __len__(self) -> int: ...

    def take(self, rows: Array | slice) -> "Cells": ...

    def distinct(self) -> tuple[Sequence[Any], Array]:
        """Its values as Python has them, each once, and each cell's index among them."""

    def plain_numbers(self, mark: str | None, codes: bool = False) -> Array:
        """A short cut: floats for the cells that are plainly numbers, and NaN for the others.

        With no decimal `mark`, text is plain only if it is a whole number. With `codes`, digits
        such as 007 may count as plain too, which saves looking for them.
        """


@dataclass(frozen=True)
class NumberCells:
    """A column of a NumPy array, which may stay in its memory map."""

    values: Array
    is_category = False

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Cells:
        return NumberCells(self.values[rows])

    def distinct(self) -> tuple[Sequence[Any], Array]:
        values, codes = np.unique(self.values, return_inverse=True)
        return (widened(values) if values.dtype.kind == "f" else values).tolist(), codes

    def plain_numbers(self, mark: str | None, codes: bool = False) -> Array:
        if self.values.dtype.kind == "f":
            return self.values
        numbers = self.values.astype(np.float64)
        return np.where(np.abs(numbers) < spelling.EXACT, numbers, np.nan)


@dataclass(frozen=True)
class Conventions:
    """What the user, or the file as a whole, has said about how cells are written."""

    missing: tuple[str, ...] = ()  # more spellings of a gap
    keep: tuple[str, ...] = ()  # labels that only look like gaps
    mark: str | None = None  # the decimal mark. None: a point, and 1,234 is refused as unclear
    wary: bool = False  # with no mark, 1.234 is refused too: the file may well use commas
    day_first: bool | None = None  # of dates, if not as in training

    def is_marker(self, text: str) -> bool:
        """Whether `missing` names it, in any letter case and any spelling of a number."""
        return bool(self.missing) and (
            fold(text) in self._markers or _as_marker(text) in self.marker_numbers
        )

    def is_gap_among_numbers(self, text: str) -> bool:
        return fold(text) in spelling.NUMBER_GAPS or self.is_marker(text)

    def label(self, cell: object, known: Container[str] = ()) -> str | None:
        """None for a gap. A `known` label is never a gap, however it is spelt."""
        text = tidy(spelling.spell(cell) or "")
        if not text or self.is_marker(text):
            return None
        is_gap = text in spelling.LABEL_GAPS and text not in self.keep and text not in known
        return None if is_gap else text

    def number(self, cell: Any, is_flag: bool = False) -> float:
        """NaN for a gap. In a column of 0 and 1, which `is_flag`, true and false are numbers."""
        if cell is None:
            return math.nan
        if type(cell) in (str, bool):
            text = tidy(spelling.spell(cell) or "")
            if self.is_gap_among_numbers(text):
                return math.nan
            cell = self._parsed(BOOLEANS.get(fold(text), text) if is_flag else text)
        if cell != cell:
            raise BadCell(cell, "is not a finite number; a missing cell is null")
        if type(cell) not in (int, float):
            raise BadCell(cell, "is not a number; a missing cell is null")
        if cell in self.marker_numbers:
            return math.nan
        if not abs(cell) <= FLOAT32_MAX:
            remedy = f"mend it, or if it is a gap, make it null or pass --missing={quote(cell)}"
            raise BadCell(cell, f"is not a finite number within float32's range; {remedy}")
        return float(cell)

    def numbers(self, cells: Cells, rule: Callable[[Any], float]) -> Array:
        """A whole column. The `rule` for one cell is asked only of those that are not plain."""
        plain = self.plain_numbers(cells, codes=True)
        numbers = widened(plain)
        odd = ~(np.abs(numbers) <= FLOAT32_MAX)
        if odd.any():
            rows = np.flatnonzero(odd)
            numbers[rows] = convert(cells, rule, rows)
        if self.marker_numbers:
            numbers[self.marked(plain)] = np.nan
        return numbers

    def plain_numbers(self, cells: Cells, codes: bool = False) -> Array:
        return cells.plain_numbers(None if self.wary else self.mark or ".", codes)

    def mark_for(self, cell: str, amount: Amount) -> str:
        """The decimal mark of a number such as 1,234, which could have either."""
        # Money seldom has three decimals, so a point in it is not taken for granted.
        if self.mark or not (self.wary or amount.is_money or "," in amount.digits):
            return self.mark or "."
        fraction, whole = amount.digits.replace(",", "."), re.sub("[.,]", "", amount.digits)
        remedy = "name the decimal mark with --decimal . or ,"
        raise BadCell(cell, f"could mean {fraction} or {whole}; {remedy}")

    def marked(self, numbers: Array) -> Array:
        """Which numbers `missing` names. In a float32 array, a -999.9 was rounded like the rest."""
        kind = numbers.dtype if numbers.dtype.kind == "f" else np.float64
        with np.errstate(over="ignore"):
            return np.isin(numbers, np.array([*self.marker_numbers], kind))

    @cached_property
    def marker_numbers(self) -> frozenset[float]:
        return frozenset(number for number in map(_as_marker, self.missing) if number == number)

    @cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset(map(fold, self.missing))

    def _parsed(self, text: str) -> float:
        amount, mark = split_amount(text), self.mark or "."
        if amount and amount.unit:
            remedy = "write them all alike, or name it with --missing"
            unit = quote(amount.unit)
            raise BadCell(text, f"has the unit {unit}, and the column has plain numbers; {remedy}")
        sign, digits = (amount.sign, amount.digits) if amount else (1, text)
        if amount and re.match(spelling.AMBIGUOUS, digits):
            mark = self.mark_for(text, amount)
        if re.match(spelling.NUMBER[mark], digits):
            return sign * spelling.number_of(digits, mark)
        if re.fullmatch("[-+]?inf(inity)?", infinity := fold(text).replace("\u2212", "-")):
            return float(infinity)
        raise BadCell(text, _why_no_number(digits))


def convert(cells: Cells, rule: Callable[[Any], float], rows: Array | None = None) -> Array:
    """A rule for one cell, applied to all or to some `rows`. It sees each value only once."""
    values, codes = (cells if rows is None else cells.take(rows)).distinct()
    converted = np.empty(len(values))
    for index, value in enumerate(values):
        try:
            converted[index] = rule(None if value != value else value)
        except BadCell as error:
            first = int(np.argmax(codes == index))
            raise RowError(first if rows is None else int(rows[first]), str(error)) from None
    found: Array = converted[codes]
    return found


def count_cells(cells: Cells, meaning: Callable[[Any], str | None]) -> Counter[str]:
    """How often each text occurs. `meaning` gives a cell's text, or None to pass it over."""
    values, codes = cells.distinct()
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
        if text := meaning(value):
            counts[text] += count
    return counts


def _as_marker(text: str) -> float:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return math.nan


def _why_no_number(text: str) -> str:
    if mark := spelling.mark_of(text):
        return f"is a number only with --decimal {mark} and one mark must hold for the file"
    if re.match(spelling.LIMIT, text):
        return "has a limit's sign; write the number alone, or name it with --missing"
    return "is not a number; mend it, or if it is a gap, make it null or name it with --missing"
