"""Blank rows for the steps that a series skips, at the times that its calendar would give them."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from vaeserve_model.cells.dates import DAY, moment_at
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Restored
from vaeserve_model.errors import InputError
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.calendar import split
from vaeserve_model.kinds.series.courses import Schedule
from vaeserve_model.kinds.series.timeline import HOUR, Timeline
from vaeserve_model.types import Array

MOST_ADDED, ADDED_A_ROW = 100_000, 10  # whichever allows more
MOST_CLOSED = 8  # steps of nights and weekends for each one that is added
SUNDAY = 6
# The month, first day and last day of each Sunday on which many clocks go forward: in North
# America, Europe, New Zealand and Australia.
SPRINGS = ((3, 8, 14), (3, 25, 31), (9, 24, 30), (10, 1, 7))
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?( ?(?:Z|[+-][\d:]+))?)?"
)


def with_absent_steps(
    timeline: Timeline, columns: Sequence[Field], context: int, most: int | None
) -> Restored:
    """Each outage's rows go just before whichever of its two neighbours comes later in the input.

    None goes among the first `context` rows. With them there may be at `most` so many rows.
    """
    series, rows, time = timeline.series, timeline.rows, timeline.time
    schedule = series.fills.schedule if series.fills else Schedule()
    late = np.flatnonzero(timeline.waits >= 1.5 * series.step)
    earlier, later = timeline.order[late - 1], timeline.order[late]
    is_answered = np.maximum(earlier, later) >= context
    earlier, later = earlier[is_answered], later[is_answered]
    since, until = timeline.times[earlier], timeline.times[later]
    counts = np.round((until - since) / series.step) - 1
    if schedule.months:
        counts = np.round((_months(until) - _months(since)) / schedule.months).clip(min=1) - 1

    room = max(MOST_ADDED, ADDED_A_ROW * len(rows))
    room = room if most is None else min(room, most - len(rows))

    def check(added: float) -> None:
        if added > room:
            start, end = (columns[time].shown(own[counts.argmax()]) for own in (since, until))
            raise InputError(
                f"more steps are absent than the limit of {room:,} that may be added; the longest "
                f"outage is from {start} to {end}, so check those times, or split the rows there"
            )

    check(counts.sum() / (MOST_CLOSED if schedule.closed_days or schedule.closed_hours else 1))
    outage = np.arange(len(counts)).repeat(counts.astype(int))
    back = outage.searchsorted(outage, "right") - np.arange(len(outage))  # steps before `until`
    if schedule.months:
        times = _months_before(until[outage], since[outage], back * schedule.months)
    else:  # rounded, so that a step of 0.1 gives 0.3 and no number close to it
        places = 6 - int(np.log10(series.step))
        times = until[outage] - back * series.step
        times = np.where(times % 1 == 0, times, times.round(places))
    exists = schedule.is_open(times / (series.second or 1))
    if isinstance(column := columns[time], DateField) and not column.calendar.zoned:
        exists &= ~_is_lost_hour(since, until, series.step)[outage]
    check(exists.sum())

    outage, times = outage[exists], times[exists]
    sources = np.r_[np.maximum(earlier, later)[outage], np.arange(len(rows))]
    added = np.arange(len(sources)) < len(times)
    forwards = np.r_[np.where(earlier < later, 1, -1)[outage] * times, np.full(len(rows), np.inf)]
    order = np.lexsort((forwards, sources))
    blank = np.full((len(times), rows.shape[1]), np.nan)
    blank[:, time] = times
    if series.key:
        key = [own.name for own in columns].index(series.key)
        blank[:, key] = rows[sources[added], key]
    return Restored(np.concatenate([blank, rows])[order], sources[order], added[order], time)


def renumber(notes: Notes, restored: Restored, columns: Sequence[Field]) -> None:
    """Move the cells that go back as they came, and spell the added ones like their sources'."""
    firsts = restored.sources.searchsorted(np.arange(restored.sources[-1] + 2)).tolist()
    kept, notes.verbatim = notes.verbatim, {}
    for (source, place), cell in kept.items():
        *added, own = range(firsts[source], firsts[source + 1])
        notes.verbatim[own, place] = cell
        for row in added:
            if not np.isnan(value := restored.rows[row, place]):  # its time, or its series' name
                spelt = spelt_like(cell, value) if place == restored.time else cell
                notes.verbatim[row, place] = spelt or columns[place].write(np.array([value]))[0]


def spelt_like(example: object, seconds: float) -> str | None:
    """A time with the parts and the offset from UTC of another one, if that is in ISO 8601."""
    if not isinstance(example, str) or not (found := _ISO.fullmatch(example)):
        return None
    between, zone = found.groups("")
    offset = datetime.fromisoformat(example.replace(zone, zone.strip())).utcoffset()
    moment = moment_at(seconds + (offset.total_seconds() if offset else 0))
    whole = moment.isoformat(between or " ", "microseconds").ljust(40, "0")
    text, dropped = whole[: len(example) - len(zone)], whole[len(example) - len(zone) :]
    return None if dropped.strip(" :.0") else text + zone


def _months(seconds: Array) -> Array:
    return np.asarray(seconds // DAY).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(int)


def _months_before(until: Array, since: Array, months: Array) -> Array:
    """On the same day of the month. The last day of a short month may stand for a later one."""

    def start(month: Array) -> Array:
        return month.astype("M8[M]").astype("M8[D]").astype(float)

    def day(seconds: Array) -> Array:
        is_last = _months(seconds + DAY) > _months(seconds)
        return np.where(is_last, 30, seconds // DAY - start(_months(seconds)))

    month, days = _months(until) - months, np.where(day(until) == 30, day(since), day(until))
    return np.asarray(np.minimum(start(month) + days, start(month + 1) - 1) * DAY + until % DAY)


def _is_lost_hour(since: Array, until: Array, step: float) -> Array:
    """Whether an outage is just the hour that local clocks skip, on one night in spring."""
    date = split(until)
    is_spring = np.any(
        [
            (date["month"] == m) & (first <= date["day"]) & (date["day"] <= last)
            for m, first, last in SPRINGS
        ],
        0,
    )
    is_night = (date["weekday"] == SUNDAY) & np.isin(until % DAY // HOUR, (2, 3, 4))
    is_hour = (
        (np.abs(until - since - HOUR - step) < step / 2) & (until % HOUR < step) & (step <= HOUR)
    )
    return np.asarray(is_spring & is_night & is_hour)
