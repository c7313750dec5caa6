"""When a series has rows at all: once a month, on working days, or in opening hours."""

import numpy as np

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields.calendar import split
from vaeserve_model.kinds.series.courses import Schedule
from vaeserve_model.kinds.series.timeline import HOUR, Timeline

MONTH = 30.44 * DAY
USUAL = 0.8  # the share of the rows that must keep a schedule
FEWEST_WEEKS, FEWEST_DAYS = 2, 3  # from which to conclude that some days or hours are closed


def schedule_of(timeline: Timeline) -> Schedule:
    if not (second := timeline.series.second):
        return Schedule()
    times, step = timeline.times[timeline.order] / second, timeline.series.step / second
    date, goes_on = split(times), timeline.waits > 0
    if second == 1 and (months := round(step / MONTH)):
        apart = np.diff(12 * date["year"] + date["month"], prepend=0)[goes_on]
        # Rows that come every four weeks are mostly a month apart too.
        if np.mean(apart == months) >= USUAL > np.mean(timeline.waits[goes_on] == step):
            return Schedule(months=months)
    known = ~np.isnan(times)
    days, hours = len(np.unique(times[known] // DAY)), np.unique(times[known] % DAY)
    closed_days, closed_hours = [], None
    if step <= DAY and np.ptp(times[known]) >= FEWEST_WEEKS * 7 * DAY:
        closed_days = np.setdiff1d(np.arange(7), date["weekday"]).tolist()
    pauses = np.diff(hours, append=hours[0] + DAY)
    if days >= FEWEST_DAYS and pauses.max() > max(2 * step, HOUR):
        start = hours[pauses.argmax()] + step / 2
        closed_hours = start % DAY, (start + pauses.max() - step) % DAY
    return Schedule(closed_days=closed_days, closed_hours=closed_hours)
