"""A fleet with a meter, a wandering sensor, and two steady ones, trained with no other flag."""

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support.marks import long

pytestmark = [long, pytest.mark.filterwarnings("ignore::vaeserve.DataWarning")]


def pump(name, rate, heat, seed, start="2025-01-01", level=0):
    noise, hours = np.random.default_rng(seed).normal(size=(4, 400)), np.arange(400)
    used = rate * (2 + np.sin(2 * np.pi * hours / 24) + 0.1 * noise[0])
    columns = {
        "kwh": (level + 1000 * rate + used.cumsum()),
        "tank": level + noise[1].cumsum(),
        "heat": heat + 0.5 * noise[2],
        "volts": 230 + noise[3],
    }
    times = pd.date_range(start, periods=400, freq="h")
    return pd.DataFrame({"time": times, "pump": name} | columns).round(dict.fromkeys(columns, 2))


ROWS = pd.concat([pump(f"P{n}", 3**n, 40 + 10 * n, n) for n in range(4)], ignore_index=True)
KNOWN = pump("P1", 3, 50, 10, "2026-01-01", level=9000)
NEW = pump("P9", 60, 95, 11, "2026-01-01", level=9000)
each_pump = pytest.mark.parametrize("rows", [KNOWN, NEW], ids=["known", "new"])


@pytest.fixture(scope="module")
def model(trained):
    return vaeserve.load(trained("fleet", ROWS, time="time", series="pump"))


def alerts(model, rows):
    return model.elbo(rows).p_value <= 0.01


def moved(rows, column, by):
    """From row 200 on."""
    return rows.assign(**{column: rows[column] + by * (rows.index >= 200)})


@each_pump
def test_new_levels_a_reset_and_skipped_steps_are_ordinary(model, rows):
    assert alerts(model, rows).mean() < 0.05
    assert not alerts(model, moved(rows, "kwh", -rows.kwh[199]))[200:203].any()
    assert alerts(model, rows.sample(frac=0.8, random_state=0)).mean() < 0.05


@each_pump
@pytest.mark.parametrize(
    ("column", "by", "said"),
    [("kwh", 900, "increment of kwh"), ("tank", 10, "change in tank"), ("heat", -5, "heat")],
)
def test_a_jump_alerts_and_is_named(model, rows, column, by, said):
    scores = model.elbo(moved(rows, column, by)[:201], context=200, explain=True)
    assert scores.p_value[0] <= 0.01
    assert said in scores.reason[0].split(";")[0]


@each_pump
def test_a_meter_that_stalls_alerts(model, rows):
    stalled = rows.assign(kwh=rows.kwh.clip(upper=rows.kwh[199]))
    assert alerts(model, stalled)[200:].mean() > 0.9


def test_a_lasting_shift_goes_on_alerting_unless_the_sensor_wanders(model):
    assert alerts(model, moved(KNOWN, "volts", 5))[240:].all()
    assert alerts(model, moved(KNOWN, "heat", 3))[240:].all()
    assert alerts(model, moved(KNOWN, "tank", 50))[240:].mean() < 0.1


def test_samples_of_a_given_pump_have_its_levels(model):
    for name, own in ROWS.groupby("pump"):
        drawn = pd.DataFrame(model.sample(50, seed=0, given={"pump": name}).x, columns=list(ROWS))
        assert drawn.heat.between(own.heat.min(), own.heat.max()).all()
        assert drawn.kwh.between(0.8 * own.kwh.min(), 1.2 * own.kwh.max()).all()
        assert drawn.heat.std() == pytest.approx(0.5, rel=0.6)


def test_a_decoding_keeps_the_level(model):
    decoded = model.decode(model.encode(ROWS).mean).x
    assert np.corrcoef(decoded[:, 3].astype(float), ROWS.tank)[0, 1] > 0.8
