"""What is judged of a total, and of a column that is compared with its recent past."""

import numpy as np
import pandas as pd
import pytest

from tests.support.fields import field
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.change import Change, Total
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.runtime import reference

GAP = np.nan
RISING, FALLING = Total(direction=1), Total(direction=-1, refill=10)


def movement(change, values, times=None):
    """Of one window, with the oldest step first."""
    times = np.arange(len(values)) if times is None else times
    moved = change.of(*(np.array([own], float)[:, ::-1] for own in (values, times)), 1)
    return moved._make(part[0, ::-1] for part in moved)


@pytest.mark.parametrize(
    ("total", "values", "increments"),
    [
        (RISING, [100, 102, 102, 105], [2, 0, 3]),
        (RISING, [100, 102, 1, 4], [2, GAP, 3]),
        (RISING, [32_760, 32_766, -32_764, -32_761], [6, GAP, 3]),
        (RISING, [100, 102, 90, 93], [2, -12, 3]),
        (RISING, [100, 0, 104, 106], [GAP, 104, 2]),
        (FALLING, [60, 58, 100, 97], [-2, GAP, -3]),
        (FALLING, [60, 58, 62, 59], [-2, 4, -3]),
    ],
    ids=["stall", "reset", "wrap", "step back", "dropout", "refill", "small rise"],
)
def test_a_total_becomes_its_increments(total, values, increments):
    np.testing.assert_equal(movement(Change(total=total), values).changes, [GAP, *increments])


def test_an_increment_is_for_one_step_unless_the_total_grows_by_the_row():
    values, times = [0, 3, 4], [0, 1.5, 2]
    by_time, by_row = (Change(total=RISING.changed(by_time=own)) for own in (True, False))
    np.testing.assert_equal(movement(by_time, values, times).changes, [GAP, 2, 2])
    np.testing.assert_equal(movement(by_row, values, times).changes, [GAP, 3, 1])


def test_over_a_long_gap_only_too_much_of_an_increment_counts():
    values = [10, 12, GAP, GAP, 42]
    far, near = (movement(Change(total=RISING, reach=reach), values) for reach in (2, 3))
    np.testing.assert_equal([far.changes[-1], far.rises[-1], far.falls[-1]], [GAP, 10, GAP])
    assert near.changes[-1] == near.falls[-1] == 10


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.85])
def test_the_recent_past_is_an_exponentially_weighted_mean(memory):
    values = pd.Series(np.random.default_rng(0).normal(size=21))
    values[[4, 11]] = GAP
    past = values.ewm(alpha=1 - memory).mean().shift()
    steps = 1 + values.shift().isna()
    changes = movement(Change(memory=memory, reach=2), values).changes
    np.testing.assert_allclose(changes, (values - past) / steps)


def kind_of(change, **series):
    columns = [
        field(name="t", type="real"),
        field(name="k", type="binary", labels=["a", "b"]),
        field(name="v", type="real"),
    ]
    given = {"window": 40, "step": 1, "jitter": {"v": 2}, "changes": {"v": change}} | series
    return SeriesKind(columns=columns, series=Series(time="t", key="k", **given))


def rows_of(values, key=0):
    return np.column_stack(np.broadcast_arrays(np.arange(len(values)), key, values)).astype(float)


@pytest.mark.parametrize("change", [Change(total=RISING), Change(memory=0.5)])
def test_nothing_that_is_judged_depends_on_the_level(change):
    kind, values = kind_of(change), np.random.default_rng(0).random(60).cumsum()
    low, high = (kind.batch(rows_of(values + level)).modelled(slice(None)) for level in (9, 1e4))
    judged = kind.modelled.feature_map.judged
    np.testing.assert_allclose(judged(low), judged(high), atol=1e-9)
    assert np.isnan(judged(high)[-1]).sum() == 2
    np.testing.assert_equal(kind.restored(high)[:, 2], values + 1e4)


def test_only_a_named_series_has_an_offset_from_its_usual_level():
    kind = kind_of(Change(memory=1, usual=(50, 70)))
    place = kind.modelled.names.index("the offset of v from its usual level")
    offsets = [kind.batch(rows_of([73], key)).modelled(slice(1))[0, place] for key in (0, 1, -5)]
    np.testing.assert_equal(offsets, [23, 3, GAP])


def test_a_change_by_ratio_is_told_in_percent():
    kind = kind_of(Change(memory=0, floor=0.01))
    steady, jumped = (kind.batch(rows_of([100, last])).modelled(slice(1, 2)) for last in (101, 250))
    drawn = np.r_[steady, kind.batch(rows_of([100, 98])).modelled(slice(1, 2))]
    assert kind.modelled.clause(jumped[0], 2, (drawn, np.full(2, 0.5))) == (
        "the change in v is +150%, where the rest of the window suggests -2% to +1%"
    )


def test_a_made_up_value_is_reflected_into_the_range_of_its_series():
    windows = kind_of(Change(memory=1, ranges=((10, 20), None))).windows
    rows = windows.at_own_levels(rows_of([15, 23, 8, 43, 43], [0, 0, 0, 0, 1]))
    assert rows[:, 2].tolist() == [15, 17, 12, 17, 43]


CHANGE = Change(total=RISING, memory=0.5)


@pytest.mark.parametrize(
    "other",
    [
        {"stillness": 0.06},
        {"whole_steps": 4},
        {"blocks": 3},
        {"fewest_jitter_steps": 12},
        {"recent": 3},
        {"least_known": 0.3},
        {"oldest_steps": 1},
        {"changes": {"v": CHANGE.changed(memory=0.6)}},
        {"changes": {"v": CHANGE.changed(reach=40)}},
        {"changes": {"v": CHANGE.changed(total=RISING.changed(reset=0.9))}},
    ],
    ids=str,
)
def test_the_self_check_notices_a_change_in_any_constant_of_a_window(other):
    kind = kind_of(CHANGE)
    samples = kind.batch(rows_of([50, 53, 57, 58, 40, 46, 47])).modelled(slice(None))
    stored = reference.pack([], kind, kind.example_request(samples))
    assert reference.misreading(kind, stored) is None
    assert "no longer becomes" in reference.misreading(kind_of(CHANGE, **other), stored)
