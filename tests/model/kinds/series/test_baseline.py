"""The drift of a series' columns, on made-up processes and with no trained model."""

import numpy as np
import pytest

from benchmarks.tables import series_drift as made_up
from benchmarks.tables.series_drift import HISTORY, PROCESSES


def trial(name):
    random = np.random.default_rng(1)
    frame = made_up.frame_of(PROCESSES[name](random))
    return frame, made_up.judge_for(frame.loc[: HISTORY - 1]), random


@pytest.mark.parametrize(
    "name",
    [
        "correlation 0.9",
        "weekdays and weekends",
        "bursts of gaps",
        "labels in long runs",
        "running total",
        "random walk",
        "fleet, shared weather",
    ],
)
def test_ordinary_stretches_do_not_drift_and_a_moved_column_does(name):
    frame, judge, random = trial(name)
    stretches = [made_up.stretch(frame, n, random) for n in (1, 12, 24, 168, 2000) * 2]
    assert any(judge(rows, independent=True) for rows in stretches)
    assert not any(map(judge, stretches))
    assert judge(made_up.moved(stretches[-1], name)) == ["x"]


def test_a_slow_sensor_is_named_in_most_weeks_that_lie_four_deviations_off():
    frame, judge, _ = trial("correlation 0.98, daily cycle")
    weeks = [frame.loc[at : at + 167] for at in range(HISTORY, HISTORY + 20 * 168, 168)]
    assert not any(map(judge, weeks))
    assert sum(bool(judge(week.assign(x=week.x + 4))) for week in weeks) >= 14


def test_a_night_is_compared_with_other_nights():
    frame, judge, _ = trial("strong daily cycle")
    nights = [frame.loc[at : at + 11] for at in range(HISTORY + 12, HISTORY + 30 * 24, 24)]
    assert sum(bool(judge(night)) for night in nights) <= 1
    assert all(judge(night.assign(x=night.x + 5)) for night in nights)  # which is ordinary by day


def test_one_machine_or_a_new_one_is_no_drift_but_a_machine_off_its_level_is():
    frame, judge, _ = trial("fleet, own levels")
    week = frame.loc[HISTORY : HISTORY + 167]
    one = week[week.unit == "U1"]
    assert not judge(one)
    assert not judge(one.assign(unit="new", x=one.x + 50))
    assert judge(one.assign(x=one.x + 5)) == ["x"]
    assert judge(one.assign(unit="new", x=np.nan)) == ["x"]


@pytest.mark.parametrize("are_meters", [False, True])
def test_in_a_fleet_of_all_sizes_each_machine_drifts_when_it_uses_half_as_much_again(are_meters):
    noise = np.random.default_rng(0).normal(1, 0.05, (4, len(made_up.HOURS)))
    used = np.geomspace(1, 1000, 4)[:, None] * noise
    usual, raised = (
        made_up.frame_of(own.cumsum(1) if are_meters else own) for own in (used, 1.5 * used)
    )
    judge = made_up.judge_for(usual.loc[:299])
    for unit in ("U0", "U3"):
        weeks = [rows[rows.unit == unit].loc[300:467] for rows in (usual, raised)]
        assert list(map(judge, weeks)) == [[], ["x"]]
