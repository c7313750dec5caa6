"""Which century a column's years of two digits are in."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

SOON = 15  # years; dates up to so far ahead are ordinary, as those of expiry are
FURTHEST = 50  # years ahead that any date is believed to be
_BIRTHS = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])")


def last_year_of(
    name: str, years: Iterable[int], now: int, doubtful: Literal["past", "future"] | None
) -> int | None:
    """The latest year that two digits stand for, or None if that is in doubt.

    A column's years lie close together, so the century turns in their longest empty stretch.
    """
    ahead = np.unique([0, 100, *((year - now) % 100 for year in years)])
    turn = int(np.diff(ahead).argmax())
    furthest = int(ahead[turn])  # how far the column reaches into the future, if it does
    if _BIRTHS.search(name):
        return now
    is_past = furthest > FURTHEST
    if furthest > SOON and not is_past and not doubtful:
        return None
    if is_past or (furthest > SOON and doubtful == "past"):
        turn = 0
    return now + int(ahead[turn] + ahead[turn + 1]) // 2
