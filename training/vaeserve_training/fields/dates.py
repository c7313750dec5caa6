"""What a column of dates is like: how it is written, and which of its parts tell something."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np

from vaeserve_model.cells import dates, spelling
from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.errors import InputError, quote, warn
from vaeserve_model.fields import DateField, LabelField
from vaeserve_model.fields.calendar import BY_MONTH, BY_SEASON, BY_WEEK, LAG, TIME, Calendar, split
from vaeserve_model.fields.features import Grid
from vaeserve_model.types import Array
from vaeserve_training.fields.column import NEARLY_ALL, Column, Decision, share_matching
from vaeserve_training.fields.numbers import grid_of, inliers, usual_decimals

CLOSELY = 0.1  # a date follows another if the time between them varies this much less than it does
# The formats in which dates may be written, by whether the day is first. None: either way.
_IN_ORDER = {
    True: [f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"],
    False: [f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"],
    None: [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%m/%Y", "%d %b %Y", "%d %B %Y"),
        *("%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", ""),
    ],
}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", "T%H:%M")


def detect(column: Column) -> Decision | None:
    if column.asked == "date":
        if column.settings.time:
            return column.left_out("a series has no dates but its --time")
        return _modelled(column) if column.texts else column.left_out("it has no values")
    if column.asked or not isinstance(column.plain, LabelField):
        return None
    if share_matching(column.texts, spelling.DATE) < NEARLY_ALL:
        return None
    if column.settings.time or not column.settings.is_flexible:
        return column.left_out("dates or times")
    try:
        return _modelled(column)
    except InputError as error:  # nobody asked for dates, so they must not stop a run
        warn(f"{error}; until then, the column is left out")
        return column.left_out(f"dates that cannot be read: {error}")


def _modelled(column: Column) -> Decision:
    table, field = column.table, DateField(name=column.name, calendar=spelling_of(column))
    seconds = table.read(field)
    dated = (before.column for before in column.earlier if isinstance(before.column, DateField))
    anchors = ((date.name, table.read(date)) for date in dated if not date.calendar.after)
    field = with_parts(field, seconds, anchors)
    after, parts = field.calendar.after, ", ".join(field.calendar.parts)
    reason = f"as the time since {quote(after)}" if after else f"as {parts}"
    return column.modelled(field, seconds, reason)


def spelling_of(column: Column) -> Calendar:
    """A calendar that can read and write the column, and has no parts yet."""
    name, texts, order = column.name, list(column.texts), column.settings.date_order
    day_first = order == "dmy" if order else _day_first(name, texts)
    some = texts[:: len(texts) // 50 + 1]
    zoned = False
    with suppress(BadCell):  # reading the column will name the row
        zoned = bool(dates.parse(some[len(some) // 2], day_first).tzinfo)
    formats = map("".join, product({*_IN_ORDER[None], *_IN_ORDER[day_first]}, _CLOCKS))
    fitting = (form.strip() for form in sorted(formats) if _all_match(some, form.strip()))
    return Calendar(spelling=next(fitting, ""), day_first=day_first, zoned=zoned)


def with_parts(
    column: DateField, seconds: Array, earlier: Iterable[tuple[str, Array]]
) -> DateField:
    """`earlier` are the dates before it in the table that it might follow."""
    calendar = column.calendar
    present = inliers(seconds[~np.isnan(seconds)])
    column = column.changed(grid=_grid(present))
    for name, anchor in earlier:
        lags = (seconds - anchor).round(3)
        lags = lags[~np.isnan(lags)]
        if len(lags) > len(present) / 2 and _spread(lags) < CLOSELY * _spread(present):
            usual, grids = np.quantile(lags, 0.5, method="lower"), {LAG: _grid(inliers(lags))}
            lagged = calendar.changed(after=name, parts=grids, usual_lag=usual)
            return column.changed(calendar=lagged)
    parts = split(present)
    names: tuple[str, ...] = BY_SEASON if np.ptp(present) > 2 * 365 * dates.DAY else BY_WEEK
    if len(np.unique(parts["day"])) < min(5, len(np.unique(parts["weekday"]))):
        names = BY_MONTH  # such as the first or the last of each month
    if parts[TIME].any():
        names = (*names, TIME)
    grids = {name: _grid(parts[name]) for name in names}
    return column.changed(calendar=calendar.changed(parts=grids))


def _day_first(name: str, texts: Sequence[str]) -> bool | None:
    pairs = {
        found.groups()[:2]: text for text in texts if (found := dates.DAY_AND_MONTH.search(text))
    }
    if not pairs:
        return None
    shown = {
        int(first) > 12: text
        for (first, second), text in pairs.items()
        if max(int(first), int(second)) > 12
    }
    if len(shown) == 1:
        return next(iter(shown))
    if shown:
        problem = f"{quote(shown[True])} has its day first and {quote(shown[False])} its month"
        raise InputError(f"column {quote(name)}: {problem}; write them alike")
    raise InputError(
        f"column {quote(name)}: {quote(max(pairs.values()))} and the other dates could have their "
        "day or their month first; say which with --date-order dmy or mdy"
    )


def _all_match(texts: Sequence[str], form: str) -> bool:
    with suppress(ValueError):
        return all(datetime.strptime(text, form) for text in texts)
    return False


def _grid(values: Array) -> Grid:
    decimals = usual_decimals(values, flexible=True)
    return grid_of(values, 3 if decimals is None else decimals)


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))
