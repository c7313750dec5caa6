"""A time for each row that no other row of its series shares."""

import numpy as np

from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.types import Array


def moments(keys: Array, times: Array) -> Array:
    """As complex numbers, which NumPy sorts and searches by series and then by time."""
    return np.asarray(keys + 1j * times)


def clock_of(timeline: Timeline) -> Array:
    """In the timeline's `order`, each row's moment, in steps from the start of training.

    Rows that repeat a time, or go back as clocks do in autumn, share the step after it.
    """
    series, order, times = timeline.series, timeline.order, timeline.times[timeline.order]
    if len(untimed := np.flatnonzero(np.isnan(times))):
        times[untimed] = timeline.timed(order[untimed])[:, timeline.time]
    steps = (times - series.start) / series.step
    latest = np.maximum.accumulate(moments(timeline.keys[order], steps))
    distinct, firsts, counts = np.unique(latest, return_index=True, return_counts=True)
    goes_on = np.r_[distinct.real[1:] == distinct.real[:-1], False]
    room = np.where(goes_on, np.diff(distinct.imag, append=0), 1).clip(max=1)
    turns = np.arange(len(order)) - firsts.repeat(counts)
    return moments(latest.real, latest.imag + turns * (room / counts).repeat(counts))
