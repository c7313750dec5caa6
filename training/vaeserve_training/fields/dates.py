"""What a column of dates is like: how it is written, and which of its parts tell something."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import product

import numpy as np

from vaeserve_model.cells import dates, spelling
from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import DateField
from vaeserve_model.fields.calendar import (
    BY_MONTH,
    BY_SEASON,
    BY_WEEK,
    LAG,
    MONTH_AND_YEAR,
    POSITIONS,
    TIME,
    Calendar,
    split,
)
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.fields.features import Grid
from vaeserve_model.types import Array
from vaeserve_training.fields.centuries import last_year_of
from vaeserve_training.fields.column import Column, Decision
from vaeserve_training.fields.contents import FEW_VALUES, FEW_WORDS, NEARLY_ALL, Contents
from vaeserve_training.fields.numbers import grid_of, inliers, protected, usual_decimals

CLOSELY = 0.1  # a date follows another if the time between them varies this much less than it does
YEAR = 365 * dates.DAY
FEWEST_YEARS = 5  # on either side of training, in which a date is still possible
# The formats in which dates may be written, by whether the day is first. None: either way.
_IN_ORDER = {
    True: [f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"],
    False: [f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"],
    None: [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%m/%Y", "%d %b %Y", "%d %B %Y"),
        *("%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", ""),
        *("%d %b %y", MONTH_AND_YEAR),
    ],
}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", "T%H:%M")
_CLOCK = re.compile(r"\d+:.*")
_DURATION = re.compile(r"(2[5-9]|[3-9]\d):[\d:]+")  # too many hours for a time of day


def detect(column: Column) -> Decision | None:
    if not _is_meant_as_dates(column):
        return None
    if column.settings.time:
        return column.left_out("a series has no dates but its --time")
    if not column.asked and not column.settings.is_flexible:
        return column.left_out("dates or times, which only --likelihood auto models")
    return _modelled(column) if column.texts else column.left_out("it has no values")


def _is_meant_as_dates(column: Column) -> bool:
    if column.asked:
        return column.asked == "date"
    return isinstance(column.before, DateField) if column.before else holds_dates(column.contents)


def _earlier_calendar(column: Column) -> Calendar | None:
    """Its calendar in the model of --start-from."""
    return column.before.calendar if isinstance(column.before, DateField) else None


def holds_dates(contents: Contents) -> bool:
    """A few other cells among them are slips, which reading the column refuses."""
    if _digits_of(contents):
        return True
    texts, is_date = contents.texts, re.compile(spelling.DATE).match
    if sum(_DURATION.fullmatch(text) is not None for text in texts) > FEW_WORDS:
        return False
    found = [count for text, count in texts.items() if is_date(text)]
    slips, cells = (
        len(texts) - len(found) + len(contents.levels),
        texts.total() + len(contents.plain),
    )
    if slips <= FEW_WORDS and len(found) > min(FEW_VALUES, cells / 2):
        return True
    return bool(found) and sum(found) >= NEARLY_ALL * cells


def _digits_of(contents: Contents) -> str | None:
    """The format of a column of dates such as 20241231. Few numbers are dates by chance."""
    # A glance spares most columns of numbers the search for their levels.
    if len(contents.texts) > FEW_WORDS or not any(map(_digits_in, _some(contents.plain, 30))):
        return None
    formats = Counter(map(_digits_in, _some(contents.levels, 1000)))
    strays = formats.pop(None, 0)
    if len(formats) != 1:
        return None
    [(form, found)] = formats.items()
    if form == dates.DIGITS[6]:  # one in eight numbers near 202400 is a month
        return form if not strays and found >= FEW_VALUES / 2 else None
    is_nearly_all = found >= NEARLY_ALL * (found + strays) or (strays == 1 and found > FEW_WORDS)
    return form if is_nearly_all else None


def _some(values: Array, count: int) -> list[float]:
    return list(values[:: len(values) // count + 1].tolist())


def _digits_in(number: float) -> str | None:
    """The format in which a number is a date from 1900 to 2099, if there is one."""
    moment = dates.from_digits(digits := spelling.spell(number) or "")
    return dates.DIGITS[len(digits)] if moment and 1900 <= moment.year < 2100 else None


def _modelled(column: Column) -> Decision:
    table, field = column.table, DateField(name=column.name, calendar=spelling_of(column))
    seconds = column.read(field)
    if np.isnan(seconds).all():
        return column.left_out("it has no values")
    if len(column.held(seconds)) < 2 * column.settings.protect - 1:
        return column.too_sparse()
    usual = inliers(seconds[~np.isnan(seconds)])
    dated = (before.column for before in column.earlier if isinstance(before.column, DateField))
    anchors = ((date.name, table.read(date)) for date in dated if not date.calendar.after)
    field = _with_parts(column, field, seconds, usual, anchors)
    after, parts = field.calendar.after, ", ".join(field.calendar.parts)
    reason = f"as the time since {quote(after)}" if after else f"as {parts}"
    return column.modelled(field, seconds, reason, usual=usual)


def spelling_of(column: Column) -> Calendar:
    """A calendar that can read and write the column, and has no parts yet."""
    if digits := _digits_of(column.contents):
        return Calendar(spelling=digits)
    name, order = column.name, column.settings.date_order
    texts = [text for text in column.contents.texts if re.match(spelling.DATE, text)]
    day_first = order == "dmy" if order else _day_first(name, texts, _earlier_calendar(column))
    some = texts[:: len(texts) // 50 + 1]
    formats = map("".join, product({*_IN_ORDER[None], *_IN_ORDER[day_first]}, _CLOCKS))
    fitting = (form.strip() for form in sorted(formats) if _all_match(some, form.strip()))
    calendar = Calendar(spelling=next(fitting, ""), day_first=day_first)
    if calendar.spelling == MONTH_AND_YEAR:
        _refuse_days_as_years(name, texts)
    moments = list(_readable(some, calendar))
    zoned = bool(moments and moments[len(moments) // 2].tzinfo)
    return calendar.changed(zoned=zoned, last_year=_last_year(column, texts, calendar, moments))


def _refuse_days_as_years(name: str, texts: Sequence[str]) -> None:
    numbers = [int(digits) for text in texts for digits in re.findall(r"\d+", text)]
    if 1 <= min(numbers) <= 7 and 28 <= max(numbers) <= 31:
        raise InputError(
            f"column {quote(name)}: {quote(texts[0])} may be a month and a day, with no year; "
            "write the year with four digits, or use --ignore"
        )


def _last_year(
    column: Column, texts: Sequence[str], calendar: Calendar, some: Sequence[datetime]
) -> int:
    """A column with years of four digits needs it too, as a later file may have only two."""
    short = {_CLOCK.sub("", text).strip(): text for text in texts if not re.search(r"\d{4}", text)}
    # Without a year, as a time of day is, a cell falls in 1970 whichever century is tried.
    dated = zip(
        _readable(short.values(), calendar),
        _readable(short.values(), calendar.changed(last_year=2199)),
        strict=False,
    )
    if not (years := {one.year for one, other in dated if one.year != other.year}):
        full = [moment.year for moment in some]
        return max((min(full) + max(full)) // 2 + 50, *full) if full else dates.LAST_YEAR
    doubtful = column.settings.two_digit_years
    if last := last_year_of(column.name, years, date.today().year, doubtful):
        return last
    raise InputError(
        f"column {quote(column.name)}: its years of two digits, as in {quote(texts[0])}, "
        "fit the last century as well as this one; say which with --two-digit-years past or future"
    )


def _readable(texts: Iterable[str], calendar: Calendar) -> Iterator[datetime]:
    for text in texts:
        with suppress(BadCell):  # reading the column will name the row
            yield calendar.parse(text)


def _with_parts(
    column: Column,
    field: DateField,
    seconds: Array,
    present: Array,
    earlier: Iterable[tuple[str, Array]],
) -> DateField:
    """`present` are no outliers. `earlier` are the dates before it, which it might follow."""
    calendar, protect, held = field.calendar, column.settings.protect, column.held(seconds)
    field = field.changed(grid=_grid(present, held, protect), bounds=_bounds(present))
    before = _earlier_calendar(column)
    for name, anchor in earlier:
        lags = (seconds - anchor).round(3)
        lags, held_lags = lags[~np.isnan(lags)], column.held(lags)
        are_enough = len(lags) > len(present) / 2 and shared_range(held_lags, protect)
        if are_enough and (name == before.after if before else _follows(lags, present)):
            usual = np.quantile(lags, 0.5, method="lower")
            grids = {LAG: _grid(inliers(lags), held_lags, protect)}
            lagged = calendar.changed(after=name, parts=grids, usual_lag=usual)
            return field.changed(calendar=lagged)
    parts = split(present)
    names: tuple[str, ...] = BY_SEASON if np.ptp(present) > 2 * YEAR else BY_WEEK
    if len(np.unique(parts["day"])) < min(5, len(np.unique(parts["weekday"]))):
        names = BY_MONTH  # such as the first or the last of each month
    if before and "week" in before.parts:  # weeks suit any span, and the weights know them
        names = BY_WEEK
    if parts[TIME].any():
        names = (*names, TIME)
    held_parts = split(held)
    grids = {name: _grid(parts[name], held_parts[name], protect) for name in names}
    # Until each month has come round again, the next one is as new as the next year.
    positions = POSITIONS if np.ptp(present) > 2 * YEAR else (*POSITIONS, "month")
    return field.changed(calendar=calendar.changed(parts=grids, positions=positions))


def _bounds(usual: Array) -> tuple[float, float]:
    """Well clear of the `usual` dates, and in whole years, so that they give no row's date away."""
    margin = max(FEWEST_YEARS * YEAR, np.ptp(usual) / 2)
    first, last = (usual.min() - margin) // YEAR, (usual.max() + margin) // YEAR
    return first * YEAR, (last + 1) * YEAR


def _day_first(name: str, texts: Sequence[str], before: Calendar | None) -> bool | None:
    found = [found for text in texts if (found := dates.DAY_AND_MONTH.search(text))]
    if not found:
        return None
    firsts, seconds, years = np.array([one.groups() for one in found], int).T
    if (
        years.max() <= 31
        and np.ptp(firsts) < 10
        and len(set(years)) > max(12, 2 * len(set(firsts)))
    ):
        problem = f"{quote(found[0].string)} and the other dates may have their year first"
        remedy = "write it with four digits, or deny it with --date-order dmy or mdy"
        raise InputError(f"column {quote(name)}: {problem}; {remedy}")
    day, month = (found[int(own.argmax())].string for own in (firsts, seconds))
    if firsts.max() > 12 and seconds.max() > 12:
        problem = f"{quote(day)} has its day first and {quote(month)} its month"
        remedy = "write them alike, or name the wrong one with --missing"
        raise InputError(f"column {quote(name)}: {problem}; {remedy}")
    if max(firsts.max(), seconds.max()) > 12:
        return bool(firsts.max() > 12)
    if before and before.day_first is not None:
        return before.day_first
    if all("." in one[0] for one in found):
        return True  # wherever dates are written with points
    unclear = found[int((firsts != seconds).argmax())].string
    raise InputError(
        f"column {quote(name)}: {quote(unclear)} and the other dates could have their "
        "day or their month first; say which with --date-order dmy or mdy"
    )


def _all_match(texts: Sequence[str], form: str) -> bool:
    with suppress(ValueError):
        return bool(texts) and all(datetime.strptime(text, form) for text in texts)
    return False


def _grid(values: Array, held: Array, protect: int) -> Grid:
    decimals = usual_decimals(values, flexible=True)
    return protected(grid_of(values, 3 if decimals is None else decimals), held, protect)


def _follows(lags: Array, moments: Array) -> bool:
    return _spread(lags) < CLOSELY * _spread(moments)


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))
