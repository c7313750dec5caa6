"""Fills, forecasts and absent steps, as training learns them. They need no network."""

import numpy as np
import pandas as pd
import pytest

from vaeserve._api.call import in_memory
from vaeserve._files import ReadOptions
from vaeserve._files.frames import match_frame
from vaeserve_model.errors import InputError
from vaeserve_model.kinds.series.absent_steps import spelt_like, with_absent_steps
from vaeserve_model.operations import Impute
from vaeserve_model.runtime.runtime import finish
from vaeserve_training.reading.series import read_series
from vaeserve_training.recipes.series.fills import courses, fitted_fills
from vaeserve_training.settings import Settings


def fitted(frame, **options):
    schema, rows, _ = read_series(
        in_memory(frame, ReadOptions()), "time", Settings(time="time", **options)
    )
    fills = fitted_fills(schema.columns, schema.windows.timeline(rows))
    return schema.changed(series=schema.series.changed(fills=fills))


def matrix(schema, frame):
    return schema.codec.from_data(match_frame(frame, schema))


def filled(schema, rows, context=0, **options):
    return finish(Impute(**options).from_other_rows(schema.batch(rows, context)))["x"]


def plant(hours, seed, level=0):
    random, hour = np.random.default_rng(seed), np.arange(hours)
    wave, walk = np.sin(2 * np.pi * hour / 24), random.normal(size=hours).cumsum()
    columns = {
        "time": pd.Timestamp(2024 + seed, 1, 1) + pd.to_timedelta(hour, "h"),
        "daily": (level + 5 * wave + random.normal(0, 0.5, hours)).round(1),
        "walk": level + walk,
        "twin": 2 * walk + random.normal(0, 0.1, hours),
        "fast": np.sin(2 * np.pi * hour / 17.5) + random.normal(0, 0.1, hours),
        "visits": random.poisson(3 + 3 * wave),
        "meter": level + random.poisson(20 * (wave > 0)).cumsum(),
        "shift": np.array(["night", "early", "late"])[hour % 24 // 8],
    }
    return pd.DataFrame(columns)


DAILY, WALK, TWIN, FAST, VISITS, METER, SHIFT = range(1, 8)
STARTS = np.arange(100, 1300, 110)
HIDDEN = (STARTS[:, None] + np.arange(30)).ravel()


@pytest.fixture(scope="module")
def schema():
    return fitted(plant(480, 0))


@pytest.fixture(scope="module")
def truth(schema):
    """At levels that training never saw."""
    return matrix(schema, plant(1400, 1, level=5000))


def without(rows, index, columns=slice(1, None)):
    rows = rows.copy()
    rows[index, columns] = np.nan
    return rows


def rmse(x, truth):
    return np.sqrt(np.square(x - truth).mean(0))


@pytest.fixture(scope="module")
def gappy(truth):
    return without(truth, HIDDEN)


@pytest.fixture(scope="module")
def drawn(schema, gappy):
    return filled(schema, gappy, draws=39)


def test_long_gaps_follow_cycles_and_otherwise_the_line(schema, truth, gappy):
    x, line = filled(schema, gappy), pd.DataFrame(gappy).interpolate().to_numpy()
    ours, theirs = rmse(x[HIDDEN], truth[HIDDEN]), rmse(line[HIDDEN], truth[HIDDEN])
    assert ours[DAILY] < 0.6  # its noise is 0.5
    assert ours[FAST] < 0.15  # 0.1, with a period that is none of the calendar's
    assert ours[WALK] < 1.1 * theirs[WALK]
    assert ours[METER] < 0.5 * theirs[METER]
    assert ours[SHIFT] == 0
    assert (np.delete(x, HIDDEN, 0) == np.delete(truth, HIDDEN, 0)).all()


def test_a_gap_at_the_same_hours_of_most_days_is_no_worse_than_the_line(schema, truth):
    rows = truth.copy()
    rows[:, DAILY] += rows[:, WALK]
    nightly = np.flatnonzero((np.arange(len(rows)) % 24 < 4) & (np.arange(len(rows)) % 120 > 23))
    gappy = without(rows, nightly, DAILY)
    ours, line = filled(schema, gappy), pd.DataFrame(gappy).interpolate().to_numpy()
    assert rmse(ours, rows)[DAILY] < 1.1 * rmse(line, rows)[DAILY]


def test_another_column_helps_where_the_row_has_it(schema, truth):
    x = filled(schema, without(truth, HIDDEN, WALK))
    assert rmse(x[HIDDEN], truth[HIDDEN])[WALK] < 0.1


def test_draws_cover_the_truth_and_are_paths(truth, drawn):
    low, high = np.quantile(drawn[HIDDEN], [0.05, 0.95], axis=1, method="weibull")
    covered = ((low <= truth[HIDDEN]) & (truth[HIDDEN] <= high))[:, [DAILY, WALK, FAST]]
    assert 0.85 < covered.mean() < 0.95
    assert np.diff(drawn[100:130, :, WALK], axis=0).std() == pytest.approx(1, abs=0.35)


def test_fills_are_cells_that_the_column_could_hold(drawn):
    assert (np.diff(drawn[..., METER], axis=0) >= 0).all()
    assert (drawn[..., [VISITS, METER, SHIFT]] % 1 == 0).all()
    assert drawn[..., VISITS].min() == 0
    assert (drawn[..., DAILY] == drawn[..., DAILY].round(1)).all()


def test_a_reset_inside_a_gap_is_found_from_the_far_side(schema, truth):
    rows = truth[:400].copy()
    rows[315:, METER] -= rows[315, METER]
    x = filled(schema, without(rows, slice(300, 330)))[:, METER]
    [reset] = np.flatnonzero(np.diff(x) < 0) + 1
    assert 313 <= reset <= 317
    assert np.abs(np.delete(x - rows[:, METER], np.s_[313:317])).max() < 40


def test_a_total_that_steps_back_is_filled_between_its_sides(schema, truth):
    rows = truth[:400].copy()
    rows[330:, METER] -= rows[330, METER] - rows[299, METER] + 50
    x = filled(schema, without(rows, slice(300, 330)))[299:331, METER]
    assert (np.diff(x) <= 0).all()
    assert x[-2] < x[0] - 25


def test_a_total_that_restarts_each_day_is_filled_as_a_cycle():
    frame = plant(960, 0)
    frame = frame[["time"]].assign(today=frame.visits.groupby(frame.time.dt.date).cumsum() + 0.5)
    schema = fitted(frame)
    assert schema.series.changes["today"].total
    rows = matrix(schema, frame)
    assert rmse(filled(schema, without(rows, slice(300, 348))), rows)[1] < 2


def test_a_smooth_sensor_keeps_its_curve_and_its_draws_cover_it():
    bell = np.exp(-np.square(np.linspace(-4, 4, 241)) / 2)
    level = np.convolve(np.random.default_rng(0).normal(size=6240), bell, "valid")
    frame = pd.DataFrame({"time": np.arange(len(level)), "level": level.round(5)})
    schema = fitted(frame[:2000])
    rows = matrix(schema, frame[2000:])
    hidden = (np.arange(150, 3800, 120)[:, None] + np.arange(48)).ravel()
    gappy, truth = without(rows, hidden), rows[hidden, 1]
    line = pd.DataFrame(gappy).interpolate().to_numpy()[hidden, 1]
    assert rmse(filled(schema, gappy)[hidden, 1], truth) < 0.2 * rmse(line, truth)
    drawn = filled(schema, gappy, draws=19)[hidden, :, 1]
    assert 0.8 < np.mean((drawn.min(1) <= truth) & (truth <= drawn.max(1))) < 0.97


def test_blank_rows_at_the_end_beat_the_last_value_and_the_last_day(schema, truth):
    ours, last, yesterday = [], [], []
    for end in STARTS:
        rows = truth[: end + 12]
        ours.append(filled(schema, without(rows, slice(end, None)), context=end) - rows[end:])
        last.append(rows[end - 1] - rows[end:])
        yesterday.append(rows[end - 24 : end - 12] - rows[end:])
    ours, *naive = (rmse(np.vstack(errors), 0) for errors in (ours, last, yesterday))
    ratios = ours[1:SHIFT] / np.minimum(*naive)[1:SHIFT]
    assert (ratios < [0.9, 1.1, 1.1, 0.4, 0.9, 0.4]).all()


def test_a_fill_is_the_same_whichever_rows_are_asked_for(schema, gappy, drawn):
    np.testing.assert_allclose(filled(schema, gappy, 1215, draws=2), drawn[1215:, :2], atol=1e-5)
    order = np.random.default_rng(0).permutation(len(gappy))
    np.testing.assert_allclose(filled(schema, gappy[order], draws=2), drawn[order, :2], atol=1e-5)


@pytest.mark.parametrize("known", [[], [7], [3, 4], [0, 19]])
def test_a_column_with_few_known_values_stays_near_them(schema, truth, known):
    rows = without(truth[:20], np.delete(np.arange(20), known))
    x = filled(schema, rows, draws=2)
    assert (np.abs(x[..., WALK] - 5000) < 100).all() if known else np.isnan(x[..., 1:]).all()


def test_each_series_is_filled_from_its_own_rows(monkeypatch):
    def fleet(levels):
        parts = [
            plant(100, 0, level)[["time", "walk"]].assign(name=f"m{level}") for level in levels
        ]
        return pd.concat(parts, ignore_index=True)

    monkeypatch.setattr(courses, "MOST_STRETCHES", 32)
    schema = fitted(fleet([0, 100]), series="name")
    rows = matrix(schema, fleet([0, 7000, -300]))
    ends = np.r_[95:105, 195:205]
    assert np.abs(filled(schema, without(rows, ends, 1)) - rows).max() < 10


SCHEDULES = {
    "hours": pd.date_range("2024-01-01", periods=120, freq="h"),
    "working days": pd.bdate_range("2024-01-01", periods=120),
    "opening hours": pd.date_range("2024-01-01 09:00", periods=200, freq="bh"),
    "first of the month": pd.date_range("2010-01-01", periods=120, freq="MS"),
    "end of the month": pd.date_range("2010-01-01", periods=120, freq="ME"),
    "quarters": pd.date_range("1990-01-01", periods=120, freq="QE"),
    "four weeks": pd.date_range("2010-01-01", periods=120, freq="28D"),
    "spring": pd.date_range("2024-03-30", periods=120, freq="30min", tz="CET").tz_localize(None),
    "autumn": pd.date_range("2024-10-26", periods=120, freq="30min", tz="CET").tz_localize(None),
    "tenths": np.arange(120) / 10,
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_absent_steps_get_the_times_that_they_had(name, monkeypatch):
    monkeypatch.setattr(courses, "MOST_STRETCHES", 4)
    frame = pd.DataFrame({"time": SCHEDULES[name]})
    frame["value"] = np.random.default_rng(0).normal(size=len(frame))
    schema = fitted(frame)
    rows, lost = matrix(schema, frame), np.r_[1, 11:13, 14, 70:95]
    for order in (1,) if name == "autumn" else (1, -1):
        timeline = schema.windows.timeline(np.delete(rows, lost, 0)[::order])
        restored = with_absent_steps(timeline, schema.columns, 0, None)
        np.testing.assert_array_equal(restored.rows, without(rows, lost)[::order])


def test_a_piece_of_a_long_file_costs_no_work_over_all_of_it(schema, truth, monkeypatch):
    timeline = schema.windows.timeline(without(truth, slice(1, None, 2), 0))
    timeline.timed(np.arange(10))
    monkeypatch.delattr("vaeserve_model.kinds.series.timeline._latest")
    np.testing.assert_array_equal(timeline.timed(np.arange(10, 20)), truth[10:20])


def test_a_huge_outage_is_refused(schema, truth):
    rows = truth[:3].copy()
    rows[2, 0] += 3e9
    with pytest.raises(InputError, match=r"limit of 100,000.*from 2025-01-01.* to 2120"):
        with_absent_steps(schema.windows.timeline(rows), schema.columns, 0, None)


@pytest.mark.parametrize(
    ("example", "spelt"),
    [
        ("2024-05-01T10:00:00+02:00", "1970-01-02T03:30:00+02:00"),
        ("2024-05-01 10:00:00.000Z", "1970-01-02 01:30:00.000Z"),
        ("2024-05-01 10:00", "1970-01-02 01:30"),
        ("2024-05-01", None),  # which would lose its time of day
        ("01/05/2024", None),
    ],
)
def test_an_added_time_is_spelt_like_its_neighbour(example, spelt):
    assert spelt_like(example, 25.5 * 3600) == spelt
