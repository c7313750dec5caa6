"""Dates and times as people write them, and as seconds since 1970 began."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

from dateutil import parser

from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.cells.spelling import DATE

EPOCH = datetime(1970, 1, 1)
DAY = 86_400
FIRST, LAST = ((end - EPOCH).total_seconds() for end in (datetime.min, datetime(9999, 12, 31)))
# The day and the month, in either order, before the year.
DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?![\d:])")
# The formats of dates that are only digits, by their length.
DIGITS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
LAST_YEAR = 2068  # that two digits stand for, as strptime has it


def parse(text: str, day_first: bool | None, last_year: int = LAST_YEAR) -> datetime:
    """A time of day alone falls on the first day of 1970."""
    if found := re.fullmatch(r"([0-9]+)(?:\.0+)?", text):  # pandas adds .0 to a column with gaps
        if moment := from_digits(found[1]):
            return moment
    elif re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if re.match(DATE, text):
        ordered = DAY_AND_MONTH.sub(lambda found: _in_order(found, day_first, last_year), text, 1)
        with suppress(ValueError):  # which is far quicker than the general parser
            return datetime.fromisoformat(ordered)
        with suppress(parser.ParserError, OverflowError):
            general: datetime = _parser(last_year).parse(ordered, default=EPOCH, tzinfos=_offset)
            return general
    raise BadCell(
        text, "is not a date; write it as 2024-12-31 or 2024-12-31 23:59, or name it with --missing"
    )


def from_digits(digits: str) -> datetime | None:
    """Such as 20241231, if that is a date."""
    if len(digits) in DIGITS and digits.isdecimal():
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:6]}{digits[6:8] or '01'}T{digits[8:] or '00'}")
    return None


def seconds_of(moment: datetime) -> float:
    """A time with a zone counts in UTC."""
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)).total_seconds()


def moment_at(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=round(min(max(seconds, FIRST), LAST), 3))


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise BadCell(zone, "may be one of several time zones; write its offset, such as -05:00")
    return seconds


def _full_year(year: int, last_year: int) -> int:
    return year if year >= 100 else last_year - (last_year - year) % 100


@cache
def _parser(last_year: int) -> parser.parser:
    """dateutil's own choice of a century follows the clock, which would move a stored score."""

    class Years(parser.parserinfo):  # type: ignore[misc]
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return _full_year(year, last_year)

    return parser.parser(Years())


def _in_order(found: re.Match[str], day_first: bool | None, last_year: int) -> str:
    first, second, year = map(int, found.groups())
    if day_first is None and "." in found[0] and second <= 12:
        day_first = True  # wherever dates are written with points
    if day_first is None and first != second and max(first, second) <= 12:
        raise BadCell(
            found.string,
            "could have its day or its month first; write it as 2024-12-31, "
            "or train with --date-order dmy or mdy",
        )
    is_day_first = first > 12 if day_first is None else day_first
    day, month = (first, second) if is_day_first else (second, first)
    if month > 12:
        order, flag = ("day", "mdy") if day_first else ("month", "dmy")
        raise BadCell(
            found.string,
            f"does not have its {order} first, as this column has; "
            f"mend it, or if the whole file is so, give --date-order {flag}",
        )
    return f"{_full_year(year, last_year)}-{month:02}-{day:02}"
