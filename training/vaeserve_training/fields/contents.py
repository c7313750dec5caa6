"""What a column's cells look like, before it has a type: numbers, amounts or words."""

import re
from collections import Counter
from functools import cached_property

import numpy as np

from vaeserve_model.cells import spelling
from vaeserve_model.cells.amounts import Amount, split_amount
from vaeserve_model.cells.conventions import Cells, Conventions, count_cells
from vaeserve_model.cells.floats import widened
from vaeserve_model.cells.spelling import EXACT, fold, spell, tidy
from vaeserve_model.types import Array

NEARLY_ALL = 0.9
FEW_VALUES = 12  # up to so many could as well be labels
FEW_WORDS = 3  # up to so many different words among numbers or dates are slips, or mark gaps
FEW_UNITS = 6  # with more, what follows the digits is no unit, but part of a code
_NO_UNITS = {"st", "nd", "rd", "th", "am", "pm"}
_STREET = re.compile(r"[A-Z][a-z]{2,} [A-Z][a-z]+\.?")  # 12 Elm St


class Contents:
    def __init__(self, cells: Cells, conventions: Conventions) -> None:
        self.conventions = conventions
        plain = conventions.plain_numbers(cells)
        odd = np.isnan(plain)
        self.plain = plain[~odd]  # the cells that are plainly numbers
        # How often each other text occurs, and those of them that no column of numbers calls a gap.
        self.others = count_cells(cells.take(np.flatnonzero(odd)), lambda c: tidy(spell(c) or ""))
        self.texts = Counter(
            {
                text: n
                for text, n in self.others.items()
                if not conventions.is_gap_among_numbers(text)
            }
        )

    @cached_property
    def levels(self) -> Array:
        """The plain numbers that are no gaps, each once."""
        levels = np.unique(self.plain)
        return widened(levels[~self.conventions.marked(levels)])

    @cached_property
    def amounts(self) -> dict[str, Amount]:
        return {text: amount for text in self.texts if (amount := split_amount(text))}

    def holds_numbers(self, strict: bool = False) -> bool:
        """With `strict`, one word or sign among the numbers makes it a column of labels."""
        numerals = {text: n for text, n in self.texts.items() if spelling.is_number_like(text)}
        words = {text: n for text, n in self.texts.items() if text not in numerals}
        numbers, slips = len(self.plain) + sum(numerals.values()), sum(words.values())
        if not numbers and not any(map(self.conventions.label, self.others)):
            return True
        # Postcodes, part numbers and identifiers: digits that a number would not keep.
        padded = any(re.fullmatch("0[0-9]+", text) for text in numerals)
        digits = all(map(str.isdecimal, numerals))
        digits = digits and (self.plain == self.plain.round().clip(0)).all()
        if digits and (padded or (not slips and any(float(text) >= EXACT for text in numerals))):
            return False
        if strict:
            is_plain = all(re.match(spelling.NUMERAL, text) for text in numerals)
            return bool(numbers) and not slips and is_plain
        if slips and padded:
            return False
        if numbers and (numbers >= NEARLY_ALL * (numbers + slips) or slips <= min(numbers / 2, 2)):
            return True
        if len(words) <= FEW_WORDS and len(self.levels) + len(numerals) > FEW_VALUES:
            return True
        return self._holds_measurements()

    def _holds_measurements(self) -> bool:
        """Whether it is meant as numbers with units or limits, though they may not all agree."""
        if not (amounts := self.amounts) and not len(self.plain):
            return False
        if any(re.match("0[0-9]", amount.digits) for amount in amounts.values()):
            return False
        units: Counter[str] = Counter()
        for text, amount in amounts.items():
            if _STREET.fullmatch(amount.unit):
                return False
            if amount.unit:
                units[fold(amount.unit)] += self.texts[text]
        rest = [text for text in self.texts if text not in amounts]
        words = [text for text in rest if not re.match(spelling.LIMIT, text)]
        # With neither a space nor a fraction it may be a name, as 4G and 720p are.
        may_be_names = all(re.fullmatch("[0-9]+[A-Za-z]*", text) for text in amounts)
        values, cells = len(amounts) + len(self.levels), self.texts.total() + len(self.plain)
        if values <= min(FEW_VALUES, cells / 2):  # such as 6 months, 1 year and none
            return len(units) == 1 and units.total() == cells and not may_be_names
        is_lettered = len(units) > 1 and "a" in units  # seats and flats: 12A, 12B
        if units and (units.keys() <= _NO_UNITS or (may_be_names and is_lettered)):
            return False
        strays = units.total() - sum(count for _, count in units.most_common(FEW_UNITS))
        slips = sum(map(self.texts.__getitem__, words))
        if len(words) <= FEW_WORDS and values > FEW_VALUES:
            slips = 0
        return strays + slips <= (1 - NEARLY_ALL) * cells
