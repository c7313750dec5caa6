"""Numbers that are written with a currency, a unit or an accountant's minus: $5, 39.1 mm, (30)."""

import re
from typing import NamedTuple

from vaeserve_model.cells.spelling import CURRENCY, DIGITS, UNIT, fold

LONGEST = 80  # characters; the pattern is slow to fail on a long run of spaces

_AMOUNT = re.compile(
    rf"(?P<before>[-+(]?\s*(?:(?P<first>{CURRENCY}|%)\s*)?[-+(]?)(?P<digits>{DIGITS})"
    # The hyphen of 4-door is no minus.
    rf"(?P<after>(?:\)|-(?![^\W\d]))?(?:\s*(?P<last>{UNIT}))?[-)]?)"
)
_NOTHING = re.compile(rf"({CURRENCY})\s*-|-\s*({CURRENCY})")  # a spreadsheet's zero, $ -
_NO_CENTS = re.compile(r"(?<=[0-9])[.,]-+")  # 12,- €
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}


class Amount(NamedTuple):
    before: str  # all that stands before its digits, such as "-$"
    digits: str
    after: str
    unit: str  # empty if it has none
    sign: int

    @property
    def is_money(self) -> bool:
        return re.fullmatch(CURRENCY, self.unit) is not None

    @property
    def is_plain(self) -> bool:
        """Whether it is written as any program would write a number."""
        return self.before in ("", "+", "-") and not self.after


def split_amount(text: str) -> Amount | None:
    """The parts of a tidy text, if it is an amount or a plain number."""
    if len(text) > LONGEST:
        return None
    text = text.replace("\u2212", "-").replace("\u2013", "-")
    if "-" in text:
        text = text.replace("-", "0") if _NOTHING.fullmatch(text) else _NO_CENTS.sub("", text)
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    before, first, digits, after, last = found.groups("")
    sign = _SIGNS.get("".join(mark for mark in before + after if mark in "+-()"))
    return Amount(before, digits, after, f"{first} {last}".strip(), sign) if sign else None


def is_same_unit(one: str, other: str) -> bool:
    """KG is kg and days are day, but mW is not MW, nor is ms m."""
    if one == other:
        return True
    one, other = (re.sub("(?<=..)[sS]$", "", unit.replace(".", "")) for unit in (one, other))
    return one == other or (fold(one) == fold(other) and (one.islower() or other.islower()))
