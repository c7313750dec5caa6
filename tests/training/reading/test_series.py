"""A table as a series to train on."""

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.runs import recipe_of

ROWS = data.sensors()
EAST = ROWS[ROWS.pump == "east"].drop(columns="pump")


def prepared(rows, **options):
    return recipe_of(rows, **{"time": "time", "window": 12} | options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rows", "window"), [(40, 12), (200, 12), (960, 12), (960, 100), (30, 1)])
def test_no_held_out_window_shares_a_row_with_a_training_one(rows, window, seed):
    numbered = EAST[:rows].assign(flow=np.arange(rows) + 0.5)
    dataset = prepared(numbered, window=window, seed=seed).dataset
    split = dataset.split
    training, *held_out = (
        dataset.timeline.windows(index)[..., 1]
        for index in (split.training, split.validation, split.calibration)
    )
    for windows in held_out:
        assert len(windows) >= 2
        assert not np.isnan(windows).any()
        assert not np.isin(windows, training).any()


def as_unix(times, unit):
    return (pd.to_datetime(times) - pd.Timestamp(0)) // pd.Timedelta(1, unit)


@pytest.mark.parametrize(
    "respell",
    [
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.assign(time=as_unix(rows.time, "s")),
        lambda rows: rows.assign(time=as_unix(rows.time, "ms")),
        lambda rows: rows.assign(time=pd.to_datetime(rows.time).dt.strftime("%d/%m/%Y %H:%M")),
        # New York's clocks went forward on the tenth.
        lambda rows: rows.assign(
            time=pd.to_datetime(rows.time, utc=True).dt.tz_convert("America/New_York").astype(str)
        ),
    ],
    ids=["unsorted", "unix", "milliseconds", "day first", "zoned"],
)
def test_other_orders_and_spellings_give_the_same_windows(respell):
    clean, other = (prepared(rows).dataset for rows in (EAST, respell(EAST)))
    assert other.timeline.series.cycles == ("day",)
    np.testing.assert_allclose(
        other.rows(other.timeline.order), clean.rows(clean.timeline.order), atol=1e-6
    )


def test_plain_numbers_order_the_rows_and_tell_no_hour():
    series = prepared(EAST.assign(time=np.arange(len(EAST)) / 4)).schema.series
    assert (series.step, series.cycles) == (0.25, ())


def test_what_is_odd_about_the_times_is_said():
    rows = pd.concat([EAST[:100], EAST[99:300], EAST[310:]])[::-1]
    said = prepared(rows).decisions[0]
    assert (
        said.reason == "the time of the series, in steps of 30 minutes, with its place in the day"
    )
    assert [remark.split(",")[0] for remark in said.remarks] == [
        "the rows were put in time order",
        "1 rows repeat a time",
        "1 rows come after skipped steps",
    ]


@pytest.mark.parametrize(
    ("rows", "options", "window"),
    [
        (EAST[:40], {}, 12),
        (EAST[:39], {}, 11),
        (EAST[:10], {}, 1),
        (EAST.assign(pump=np.arange(len(EAST)) // 8), {"series": "pump"}, 8),
    ],
)
def test_a_window_that_is_too_long_shrinks_with_a_note(rows, options, window):
    recipe = prepared(rows, **options)
    assert recipe.schema.series.window == window
    note = f"the window is {window}, as the series is too short for 12"
    assert (note in recipe.decisions[0].remarks) == (window < 12)


def test_a_wild_cell_spoils_no_summary():
    rows = EAST.copy()
    rows.iloc[500, 1] = 999_999
    assert np.nanmax(prepared(rows).dataset.rows(slice(None))) < 100


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (ROWS, {}, "pass --series 'pump'"),
        (EAST[:9], {}, "needs at least 10 rows"),
        (EAST.assign(time="2024-01-01"), {}, "never changes"),
        (EAST.assign(time="soon"), {}, "'soon' is not a date"),
        (EAST[["time"]], {}, "no column but 'time'"),
        (EAST, {"time": "when"}, "--time names 'when'"),
        (EAST, {"time": None}, "need --time"),
        (EAST, {"ignore": ["time"]}, "must each name other columns"),
    ],
)
def test_what_cannot_be_a_series_is_refused_with_its_cause(rows, options, cause):
    with pytest.raises(vaeserve.InputError, match=cause):
        prepared(rows, **options)
