"""Dates and times as people write them, and as seconds since 1970 began."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.cells.spelling import DATE

EPOCH = datetime(1970, 1, 1)
DAY = 86_400
FIRST, LAST = ((end - EPOCH).total_seconds() for end in (datetime.min, datetime(9999, 12, 31)))
# The day and the month, in either order, before the year.
DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?![\d:])")


def parse(text: str, day_first: bool | None) -> datetime:
    """A time of day alone falls on the first day of 1970."""
    if re.match(r"\d{4}-\d\d-\d\d|\d{8}$", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if re.match(DATE, text):
        ordered = DAY_AND_MONTH.sub(lambda found: _in_order(found, day_first), text, 1)
        with suppress(parser.ParserError, OverflowError):
            moment: datetime = parser.parse(ordered, default=EPOCH, tzinfos=_offset)
            return moment
    raise BadCell(
        text, "is not a date; write it as 2024-12-31 or 2024-12-31 23:59, or name it with --missing"
    )


def seconds_of(moment: datetime) -> float:
    """A time with a zone counts in UTC."""
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)).total_seconds()


def moment_at(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=round(min(max(seconds, FIRST), LAST), 3))


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise BadCell(zone, "may be one of several time zones; write its offset, such as -05:00")
    return seconds


def _in_order(found: re.Match[str], day_first: bool | None) -> str:
    first, second, year = map(int, found.groups())
    if day_first is None and first != second and max(first, second) <= 12:
        raise BadCell(
            found.string,
            "could have its day or its month first; write it as 2024-12-31, "
            "or train with --date-order dmy or mdy",
        )
    is_day_first = first > 12 if day_first is None else day_first
    day, month = (first, second) if is_day_first else (second, first)
    if month > 12:
        order = "day" if day_first else "month"
        raise BadCell(found.string, f"does not have its {order} first, as this column has")
    if year < 100:  # as strptime has it
        year += 1900 if year >= 69 else 2000
    return f"{year}-{month:02}-{day:02}"
