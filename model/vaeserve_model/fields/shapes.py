"""The shape of a text: a strict pattern, such as INV-0000-00000, or else a loose outline."""

import re
import unicodedata
from functools import cached_property
from typing import Literal, NamedTuple

import pydantic

from vaeserve_model.errors import quote
from vaeserve_model.fields.features import Described


class Alphabet(NamedTuple):
    characters: str  # as between the brackets of a regular expression
    symbol: str  # stands for any of them where a pattern is shown


# An alphabet comes before those that include it.
ALPHABETS = {
    "digits": Alphabet("0-9", "0"),
    "upper": Alphabet("A-Z", "A"),
    "lower": Alphabet("a-z", "a"),
    "upper hex": Alphabet("0-9A-F", "X"),
    "lower hex": Alphabet("0-9a-f", "x"),
    "letters": Alphabet("A-Za-z", "a"),
    "upper and digits": Alphabet("0-9A-Z", "X"),
    "lower and digits": Alphabet("0-9a-z", "x"),
    "letters and digits": Alphabet("0-9A-Za-z", "x"),
}

Need = Literal["letter or digit", "letter", "digit", "e-mail address"]
_NEEDS: dict[Need, tuple[re.Pattern[str], str]] = {
    "letter or digit": (re.compile(r"[^\W_]"), "has no letter or digit"),
    "letter": (re.compile(r"[^\W\d_]"), "has no letter"),
    "digit": (re.compile(r"\d"), "has no digit"),
    "e-mail address": (
        re.compile(r"\A[^@\s]++@(?:[\w-]++\.)++[\w-]{2,}+\Z"),
        "is not an e-mail address",
    ),
}


class Part(Described):
    """A run of characters from one alphabet, or with no alphabet, exactly its `text`."""

    alphabet: str | None = None
    text: str = pydantic.Field("", description="What all training values had here, if anything.")
    width: int = pydantic.Field(description="Its usual number of characters.")
    least: int
    most: int
    is_padded: bool = pydantic.Field(False, description="Digits that may start with a zero.")
    is_counter: bool = False

    @classmethod
    def literal(cls, text: str) -> "Part":
        return cls(text=text, width=len(text), least=len(text), most=len(text))

    @property
    def expression(self) -> str:
        """It never gives back what it has matched, so a match takes linear time."""
        if not self.alphabet:
            return re.escape(self.text)
        return f"[{ALPHABETS[self.alphabet].characters}]{{{self.least},{self.most}}}+"

    def __str__(self) -> str:
        return ALPHABETS[self.alphabet].symbol * self.width if self.alphabet else self.text


class Pattern(Described):
    parts: tuple[Part, ...] = pydantic.Field(min_length=1)
    share: float = pydantic.Field(description="Of the training values.")

    @cached_property
    def expression(self) -> re.Pattern[str]:
        return re.compile("".join(part.expression for part in self.parts))

    @property
    def is_number(self) -> bool:
        return [part.alphabet for part in self.parts] == ["digits"]

    def __str__(self) -> str:
        if not self.is_number:
            return "".join(map(str, self.parts))
        [part] = self.parts
        return f"{_span(part.least, part.most)} digits"


class Outline(Described):
    """What nearly all values have in common, if they follow no pattern."""

    needs: Need | None = None
    marks: str | None = pydantic.Field(None, description="The punctuation allowed. None: any.")
    shortest: int = 1
    longest: int | None = None

    def fault(self, text: str) -> str | None:
        if self.needs and not meets(text, self.needs):
            return _NEEDS[self.needs][1]
        if self.marks is not None and (odd := marks_in(text).difference(self.marks)):
            return f"has {quote(min(odd))}, which this column does not use"
        if len(text) < self.shortest:
            return "is too short for this column"
        if self.longest and len(text) > self.longest:
            return "is too long for this column"
        return None

    @property
    def checks(self) -> list[str]:
        if self.needs == "e-mail address":
            return ["shape (an e-mail address)"]
        return ["characters"] * bool(self.needs or self.marks) + ["length"] * bool(self.longest)


def meets(text: str, need: Need) -> bool:
    return _NEEDS[need][0].search(text) is not None


def marks_in(text: str) -> set[str]:
    """Its characters but for the letters, accents and digits of any script."""
    return {c for c in set(text) if not c.isalnum() and unicodedata.category(c)[0] != "M"}


def _span(least: int, most: int) -> str:
    return str(least) if least == most else f"{least} to {most}"
