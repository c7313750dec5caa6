"""Which columns of a series are judged by how they change."""

import numpy as np
import pandas as pd
import pytest

from tests.support.runs import recipe_of

STEPS = np.arange(960)
NOISE = np.random.default_rng(0).normal(size=len(STEPS))
DAILY = np.sin(2 * np.pi * STEPS / 24)
USED = 2 + DAILY + 0.1 * abs(NOISE)
TIMES = pd.date_range("2025-01-01", periods=len(STEPS), freq="h")

TOTAL, COUNTDOWN = "a running total, so its", "it counts down, so its"
WANDERS, OWN_LEVEL = "it wanders, so it is", "each series is judged against its own level"
COLUMNS = {
    "meter": (5000 + USED.cumsum(), TOTAL),
    "rests at night": (DAILY.clip(0).cumsum(), TOTAL),
    "resets daily": (USED.reshape(-1, 24).cumsum(1).ravel(), TOTAL),
    "wraps": ((100 * USED).round().cumsum() % 2**16, TOTAL),
    "seldom counts": ((NOISE > 1).cumsum(), TOTAL),
    "has gaps": (np.where(NOISE > 1, np.nan, USED.cumsum()), TOTAL),
    "is refilled": (1000 - USED.cumsum() % 300, COUNTDOWN),
    "random walk": (NOISE.cumsum(), WANDERS),
    "price": (100 * np.exp(STEPS / 500 + NOISE.cumsum() / 100), WANDERS),
    "trend under noise": (STEPS / 400 + NOISE, WANDERS),
    "trend under a rhythm": (STEPS / 400 + 10 * DAILY + 0.3 * NOISE, WANDERS),
    "noise": (NOISE, None),
    "daily rhythm": (DAILY + 0.01 * NOISE, None),
    "slow rhythm": (np.sin(STEPS / 30) + 0.01 * NOISE, None),
    "sluggish": (pd.Series(NOISE).ewm(alpha=0.1, adjust=False).mean(), None),
    "showers": (np.where(NOISE > 1, NOISE, 0), None),
}


@pytest.fixture(scope="module")
def recipe():
    columns = {name: np.round(values, 2) for name, (values, _) in COLUMNS.items()}
    return recipe_of(pd.DataFrame({"time": TIMES} | columns), time="time")


@pytest.mark.parametrize("name", COLUMNS)
def test_a_columns_decision_says_how_it_is_judged(recipe, name):
    said, [decision] = COLUMNS[name][1], [own for own in recipe.decisions if own.name == name]
    assert said in decision.reason if said else name not in recipe.schema.series.changes


def test_the_memory_is_the_one_that_foretells_best(recipe):
    changes = recipe.schema.series.changes
    assert changes["random walk"].memory == 0
    assert changes["trend under noise"].memory >= 0.85


def test_only_steps_that_grow_with_the_level_are_judged_by_ratio(recipe):
    assert [name for name, own in recipe.schema.series.changes.items() if own.floor] == ["price"]


def test_a_trend_shows_in_forty_rows():
    months = pd.date_range("2020-01-01", periods=40, freq="MS")
    rows = pd.DataFrame({"time": months, "sales": STEPS[:40] / 4 + NOISE[:40], "noise": NOISE[:40]})
    assert list(recipe_of(rows, time="time").schema.series.changes) == ["sales"]


def fleet(machines, length, name="M{}".format):
    random, keys = np.random.default_rng(1), np.arange(machines).repeat(length)
    levels, noise = random.normal(50, 10, machines)[keys], random.normal(size=(3, len(keys)))
    rows = pd.DataFrame({"time": np.tile(np.arange(length), machines), "unit": map(name, keys)})
    rates = pd.Series(np.geomspace(1, 100, machines)[keys] * (1 + 0.1 * noise[2]))
    rows = rows.assign(heat=levels + noise[0], volts=noise[1], used=rates.groupby(keys).cumsum())
    return rows.round(2)


def test_machines_are_judged_against_their_own_levels_and_rates():
    rows = fleet(6, 100)
    rows.loc[50:99, "used"] -= 1.2  # one small step back
    recipe = recipe_of(rows, time="time", series="unit")
    changes = recipe.schema.series.changes
    assert list(changes) == ["heat", "used"]
    assert OWN_LEVEL in recipe.decisions[2].reason
    np.testing.assert_allclose(changes["heat"].usual, rows.groupby("unit").heat.mean())
    timeline = recipe.dataset.timeline
    judged = recipe.schema.windows.judged(timeline, timeline.order)
    spreads = np.nanstd(judged[:, 4].reshape(6, 100)[:, :50], axis=1)
    np.testing.assert_allclose(spreads, 0.1, rtol=0.3)  # though the rates differ a hundredfold


@pytest.mark.parametrize(
    ("machines", "length", "name"), [(1100, 6, "M{}".format), (60, 4, "M{}".format), (60, 4, int)]
)
def test_machines_that_keep_no_name_are_still_told_apart(machines, length, name):
    recipe = recipe_of(fleet(machines, length, name), time="time", series="unit")
    assert len(np.unique(recipe.dataset.timeline.keys)) == machines
    heat = recipe.schema.series.changes["heat"]
    assert not any([*heat.usual, *heat.ranges])


def test_of_very_many_machines_the_longest_keep_their_names():
    rows = fleet(1100, 7)
    rows = rows[(rows.time < 6) | (rows.index < 70)]
    key = recipe_of(rows, time="time", series="unit").schema.columns[1]
    assert key.labels == tuple(f"M{number}" for number in range(10))


@pytest.mark.parametrize(
    ("step", "rows", "window"), [("h", 960, 32), ("30min", 960, 48), ("s", 960, 64), ("s", 320, 40)]
)
def test_the_default_window_comes_as_near_to_a_day_as_it_may(step, rows, window):
    times = pd.date_range("2025-01-01", periods=rows, freq=step)
    recipe = recipe_of(pd.DataFrame({"time": times, "v": NOISE[:rows]}), time="time")
    assert recipe.schema.series.window == window


@pytest.mark.parametrize(
    "times",
    [pd.bdate_range("2025-01-01", periods=300), TIMES[(TIMES.hour >= 9) & (TIMES.hour < 17)]],
    ids=["working days", "opening hours"],
)
def test_weekends_and_nights_cost_no_window_its_extremes(times):
    rows = pd.DataFrame({"time": times, "used": (10 + NOISE[: len(times)]).cumsum().round(2)})
    dataset = recipe_of(rows, time="time").dataset
    windows, place = dataset.windows, [p.kind for p in dataset.windows.table.parts].index("highest")
    wider = windows.at(windows.timeline(dataset.timeline.rows), np.arange(32, len(rows)))
    assert not np.isnan(wider[:, place]).any()


def test_a_price_that_rests_on_weekends_has_its_whole_change_judged_on_monday():
    days, walk = pd.bdate_range("2025-01-01", periods=300), NOISE[:300].cumsum()
    rows = pd.DataFrame({"time": days, "price": walk, "wear": 3 * (days - days[0]).days})
    recipe = recipe_of(rows.assign(wear=rows.wear + 2.5 * NOISE[300:600]), time="time")
    timeline = recipe.schema.windows.timeline(recipe.dataset.timeline.rows)
    judged = recipe.schema.windows.judged(timeline, np.arange(1, 300))
    np.testing.assert_allclose(judged[:, 1], np.diff(walk))
    assert not recipe.schema.series.changes["wear"].rests
