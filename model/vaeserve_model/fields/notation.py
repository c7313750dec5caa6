"""How a column writes its numbers, if that is with a unit or with an accountant's minus."""

import re

import numpy as np
from pydantic import Field

from vaeserve_model.cells import spelling
from vaeserve_model.cells.amounts import is_same_unit, split_amount
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.errors import quote
from vaeserve_model.fields.features import Described

DIGITS = "#"  # stands for them in a pattern


class Notation(Described):
    unit: str = Field("", description="Such as $, % or mm. A bare number counts as in this unit.")
    positive: str = Field(description="Such as `$#`, where `#` stands for the digits.")
    negative: str = Field(description="Such as `-$#` or `($#)`.")
    mark: str = Field("", description="The decimal mark, if training's cells showed it.")
    grouping: str = Field("", description="What stands between thousands.")
    places: tuple[int, int] = Field((0, 0), description="The fewest decimals, and the most.")

    def read(self, cell: str, conventions: Conventions) -> float:
        text = spelling.tidy(cell)
        if conventions.is_gap_among_numbers(text) or not (amount := split_amount(text)):
            return conventions.number(text)
        if amount.unit and not is_same_unit(amount.unit, self.unit):
            own = f"is in {quote(self.unit)}" if self.unit else "has plain numbers"
            problem = f"is in {quote(amount.unit)}, and the column {own}; write it in one unit"
            raise BadCell(text, problem)
        mark = spelling.mark_of(amount.digits)
        if re.match(spelling.AMBIGUOUS, amount.digits):
            # Only a cell in the column's own notation is sure to have the column's own mark.
            is_own = bool(amount.unit) == bool(self.unit)
            is_known = is_own and amount.digits[-4] in (self.mark, self.grouping)
            mark = self.mark if is_known else conventions.mark_for(text, amount)
        return conventions.number(amount.sign * spelling.number_of(amount.digits, mark or "."))

    def write(self, value: float) -> str | None:
        if value != value:
            return None
        fewest, most = self.places
        value = round(value, most)
        whole, _, fraction = np.format_float_positional(abs(value)).partition(".")
        digits = f"{int(whole):,}".replace(",", self.grouping)
        if fraction or fewest:
            digits += (self.mark or ".") + fraction.ljust(fewest, "0")
        return (self.negative if value < 0 else self.positive).replace(DIGITS, digits)
