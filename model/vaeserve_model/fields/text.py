"""A column of identifiers or other text. The VAE leaves it out, so a matrix has no place for it."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pydantic

from vaeserve_model.cells.conventions import Cells, Conventions
from vaeserve_model.fields.features import Described
from vaeserve_model.fields.shapes import Outline, Pattern
from vaeserve_model.fields.stand_ins import StandIn
from vaeserve_model.types import Array

MOST_SHOWN = 3  # patterns in a sentence
_WHOLE_FLOAT = re.compile(r"([0-9]++)[.,]0")  # as pandas writes whole numbers among gaps


class CheckedTexts(NamedTuple):
    """One entry for each cell."""

    texts: Array  # as `read` gives them, so None for a gap
    faults: Array  # as `fault` gives them, and None for a gap


class TextField(Described):
    """It holds no value of the column, and no piece of text that only a few values have."""

    name: str
    role: Literal["identifier", "text", "ignored"] = "text"
    is_numeric: bool = pydantic.Field(False, description="Its cells were plain numbers.")
    gaps: float = pydantic.Field(0.0, description="The share of gaps in training.")
    patterns: tuple[Pattern, ...] = pydantic.Field((), description="A value fits one of these.")
    outline: Outline = pydantic.Field(Outline(), description="With no patterns, it fits this.")
    misfit_chance: float = pydantic.Field(0.0, description="That an ordinary value does not fit.")
    is_unique: bool = pydantic.Field(False, description="It is a key: each row has its own value.")
    repeat_chance: float = pydantic.Field(0.0, description="That an ordinary row repeats a key.")
    never_misfit: bool = pydantic.Field(False, description="Many rows all had one rigid shape.")
    never_repeated: bool = pydantic.Field(False, description="Many rows all had their own key.")
    stand_in: StandIn | None = pydantic.Field(None, description="What samples have here.")

    def read(self, cell: object, conventions: Conventions) -> str | None:
        """None for a gap. A number gives the same text from any format."""
        if isinstance(cell, float) and cell.is_integer():
            cell = int(cell)
        if not (text := conventions.label(cell)):
            return None
        if whole := _WHOLE_FLOAT.fullmatch(text):
            text = whole[1]
        # A code that was stored as a number has lost its leading zeros.
        has_lost_zeros = bool(whole) or (type(cell) is int and cell >= 0)
        return text.zfill(self._padded_width) if has_lost_zeros else text

    def fault(self, text: str) -> str | None:
        """What is wrong with a text that `read` gave, as a clause such as "has no letter"."""
        if not self.patterns:
            return self.outline.fault(text)
        for pattern in self.patterns:
            if pattern.expression.fullmatch(text):
                return None
        return f"does not have the usual shape ({self._shown_patterns})"

    def check(self, cells: Cells, conventions: Conventions) -> CheckedTexts:
        """A whole column. Each distinct value is looked at once."""
        values, codes = cells.distinct()
        texts = [self.read(value, conventions) for value in values]
        faults = [text and self.fault(text) for text in texts]
        return CheckedTexts(np.array(texts, object)[codes], np.array(faults, object)[codes])

    @property
    def checks(self) -> list[str]:
        """What new values are held to, in words for its user."""
        if self.gaps == 1:
            return ["that it stays empty"]
        shape = [f"shape ({self._shown_patterns})"] if self.patterns else self.outline.checks
        return shape + ["repeats"] * self.is_unique + ["gaps"] * (not self.gaps)

    @property
    def _shown_patterns(self) -> str:
        shown = [str(pattern) for pattern in self.patterns[:MOST_SHOWN]]
        return " or ".join(shown + ["another"] * (len(self.patterns) > MOST_SHOWN))

    @property
    def _padded_width(self) -> int:
        digits = (pattern.parts[0] for pattern in self.patterns if pattern.is_number)
        return next((part.least for part in digits if part.is_padded), 0)


def file_order(modelled: Sequence[str], texts: Sequence[TextField]) -> list[str]:
    """The columns of a sample: the modelled ones, and among them those that have a stand-in."""
    names = list(modelled)
    for field in texts:
        if field.stand_in:
            names.insert(field.stand_in.place, field.name)
    return names
