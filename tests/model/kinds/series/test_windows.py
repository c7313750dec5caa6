"""Which rows a window holds, and what stands for it in the wider table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fields import field
from vaeserve_model.kinds.series.timeline import Series, Timeline
from vaeserve_model.kinds.series.windows import Windows

NAMES = ("time", "key", "value")
GAP = np.nan


def timeline_of(times, keys=0, **series):
    rows = np.column_stack(np.broadcast_arrays(times, keys, np.arange(len(times)))).astype(float)
    return Timeline(
        rows, NAMES, Series(**{"time": "time", "key": "key", "window": 3, "step": 10} | series)
    )


def rows_in_windows(timeline):
    return timeline.windows(np.arange(len(timeline.rows)))[..., 2]


@pytest.mark.parametrize(
    ("times", "keys", "last"),
    [
        ([0, 10, 20], 0, [2, 1, 0]),
        ([0, 13, 19], 0, [2, 1, 0]),  # uneven
        ([0, 10, 30], 0, [2, GAP, 1]),  # a skipped step
        ([0, 10, 9000], 0, [2, GAP, GAP]),  # an outage
        ([0, 10, 10], 0, [2, 1, 0]),  # a repeated time
        ([10, 0, 20], 0, [2, 0, 1]),  # unsorted
        ([0, GAP, 20], 0, [2, 1, 0]),
        ([GAP, GAP, GAP], 0, [2, 1, 0]),
        ([0, 0, 10], [1, 2, 1], [2, 0, GAP]),
        ([0, 10, 20], [1, 1, 2], [2, GAP, GAP]),
        ([0, 0, 10], [GAP, 2, GAP], [2, 0, GAP]),
    ],
)
def test_a_window_holds_the_steps_before_its_row(times, keys, last):
    np.testing.assert_equal(rows_in_windows(timeline_of(times, keys))[-1], last)


def test_the_hour_that_local_time_repeats_keeps_its_order():
    night = np.array([1, 1.5, 2, 2.5, 2, 2.5, 3]) * 3600
    timeline = timeline_of(night, step=1800, second=1)
    assert timeline.was_sorted
    np.testing.assert_equal(rows_in_windows(timeline)[4], [4, 3, 2])
    newest_first = timeline_of(np.array([3, 2.5, 2, 1.5]) * 3600, step=1800, second=1)
    assert newest_first.order.tolist() == [3, 2, 1, 0]


def test_missing_times_are_counted_from_known_ones():
    timeline = timeline_of([GAP, 50, GAP, 80, GAP], [1, 1, 1, 1, 2], start=7)
    assert timeline.timed(np.arange(5))[:, 0].tolist() == [40, 50, 60, 80, 7]


@given(
    st.lists(st.tuples(st.integers(0, 35), st.integers(0, 2)), min_size=2, max_size=30), st.data()
)
def test_the_tail_is_all_that_later_rows_need(rows, drawn):
    waits, keys = np.transpose(rows)
    whole, cut = timeline_of(waits.cumsum(), keys), drawn.draw(st.integers(1, len(rows) - 1))
    tail = Timeline(whole.rows[:cut], NAMES, whole.series).tail()
    later = Timeline(np.concatenate([tail, whole.rows[cut:]]), NAMES, whole.series)
    np.testing.assert_equal(rows_in_windows(later)[len(tail) :], rows_in_windows(whole)[cut:])


@pytest.fixture
def windows():
    series = Series(
        time="t",
        window=13,
        step=3600,
        second=1,
        start=86_400,
        cycles=["week", "day"],
        jitter={"v": 2},
    )
    columns = [field(name=name, type="real") for name in "tv"]
    return Windows(columns, series)


def test_the_wider_row_has_the_newest_steps_and_summaries(windows):
    values = np.array([9, 1, 3, 3, 5, 7, 2, 2, 0, 4, GAP, 6, 8])
    timeline = windows.timeline(np.column_stack([3600 * (np.arange(13) + 42), values]))
    first, last = (
        dict(zip(windows.table.names, row, strict=True))
        for row in windows.at(timeline, np.array([0, 12]))
    )
    expected = {
        "v": 8,
        "v 1 step before": 6,
        "v 2 steps before": GAP,
        "v 4 steps before": 0,
        "the mean of v 5 to 6 steps before": 2,
        "the mean of v 11 to 12 steps before": 5,
        "the highest v in 13 steps": 9,
        "the lowest v in 13 steps": 0,
        "the jitter of v in 8 steps": np.log((2 + 4 + 2 + 0 + 5) / 5 / 2 + 0.05),
        "the sine of t in the day": 1,  # six in the morning
    }
    assert {name: last[name] for name in expected} == pytest.approx(expected, nan_ok=True)
    assert {name for name in first if not np.isnan(first[name]) and " t " not in name} == {"v"}


def test_a_wider_row_gives_back_its_cells_and_its_place_in_the_week(windows):
    rows = np.column_stack([86_400 + 3600 * np.arange(160), np.arange(160)])
    wider = windows.at(windows.timeline(np.add(rows, [50 * 7 * 86_400, 0])), np.arange(2, 160))
    np.testing.assert_allclose(windows.cells(wider), rows[2:])
