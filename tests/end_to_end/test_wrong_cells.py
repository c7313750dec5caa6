"""One wrong cell makes its row alert, and is named."""

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from vaeserve_model.fields.number import Numeric
from vaeserve_model.operations.calibration import calibration_of

pytestmark = pytest.mark.filterwarnings("ignore::vaeserve.DataWarning")

FRESH = data.orders(600, seed=1)
ROWS = FRESH[FRESH.buyer == "private"][:20]
PLACED = pd.to_datetime(ROWS.placed, dayfirst=True)


def moved(**by):
    placed, packed = (own + pd.DateOffset(**by) for own in (PLACED, pd.to_datetime(ROWS.packed)))
    return ROWS.assign(placed=placed.dt.strftime("%d/%m/%Y %H:%M"), packed=packed.astype(str))


@pytest.fixture(scope="module")
def model(orders_bundle):
    return vaeserve.load(orders_bundle)


@pytest.mark.parametrize(
    ("rows", "columns", "words"),
    [
        (ROWS.assign(island="maybe"), ["island"], "island is 'maybe', which training never saw"),
        (ROWS.assign(courier="pst"), ["courier"], "(a typo of 'post'?)"),
        (ROWS.assign(terms="invoice"), ["terms"], "buyer -> terms"),
        (moved(years=-53), ["placed", "packed"], "long before any date in training"),
        (moved(years=68), ["placed", "packed"], "long after any date in training"),
    ],
    ids=["new label", "typo", "rule", "1970", "2091"],
)
def test_a_flaw_gets_the_lowest_p_value_and_the_blame(model, rows, columns, words):
    scores = model.elbo(rows, explain=True)
    assert (scores.p_value == 1 / (1 + model.describe()["held_out"]["rows"])).all()
    np.testing.assert_array_equal(scores.p_value, model.elbo(rows).p_value)
    assert all(words in reason for reason in scores.reason)
    worst = np.array(scores.columns)[scores.cell_p_value.argmin(1)]
    assert np.isin(worst, columns).mean() >= 0.9


def test_later_dates_stay_ordinary(model):
    np.testing.assert_allclose(model.elbo(moved(weeks=104)).p_value, model.elbo(ROWS).p_value)


def test_too_short_a_time_blames_the_later_date_and_not_the_earlier(model):
    rows = ROWS.assign(packed=(PLACED + pd.Timedelta(seconds=5)).astype(str))
    scores = model.elbo(rows, explain=True)
    for reason in scores.reason:
        assert reason.startswith("packed is ")
        assert "5 seconds after placed, where the rest of the row suggests" in reason
    assert np.median(scores.cell_p_value[:, scores.columns.index("placed")]) > 0.2


def test_ordinary_cells_keep_to_each_level_and_gaps_get_one(model):
    scores, held_out = model.elbo(FRESH, explain=True), model.describe()["held_out"]["rows"]
    gaps = FRESH[scores.columns].isna().to_numpy()
    assert gaps.any()
    assert (scores.cell_p_value[gaps] == 1).all()
    for level in (0.02, 0.1, 0.5):
        shares = (scores.cell_p_value <= level).sum(0) / (~gaps).sum(0)
        error = (level * (1 - level) * (1 / held_out + 1 / len(FRESH))) ** 0.5
        np.testing.assert_allclose(shares, level, atol=4 * error)


def test_a_rule_that_many_calibration_rows_break_does_not_crowd_out_other_alerts(model):
    runtime = model._runtime
    rows = FRESH[:200].assign(terms=["invoice"] * 40 + list(FRESH.terms[40:200]))
    x = runtime.rows.from_records(rows.astype(object).where(rows.notna(), None).values.tolist())
    calibration, broken = calibration_of(runtime, x, x), runtime.schema.flaws(x).any(0)
    floors, highest = np.array(calibration.floors), calibration.anomaly_scores[-1]
    assert broken.any()
    assert (floors[broken] < highest).all()
    numbers = [place for place, own in enumerate(runtime.schema.fields) if isinstance(own, Numeric)]
    assert (floors[numbers] < calibration.anomaly_scores[0]).all()  # which lifts no row
    assert (np.delete(floors, [*numbers, *np.flatnonzero(broken)]) > highest).all()


def test_json_and_the_client_quote_a_label_as_python_does(model, orders_bundle):
    rows = ROWS[:3].assign(courier=["van", "pst", 'a "bike"'])
    expected = model.elbo(rows, explain=True).reason.tolist()
    assert "courier is 'a \"bike\"'" in expected[2]
    with serving_in_thread(orders_bundle, threads=1) as (http, _):
        reply = http.post("/elbo?explain=true", json={"x": rows.to_dict("records")})
        assert reply.json()["reason"] == expected
        with vaeserve.Client(str(http.base_url)) as client:
            assert client.elbo(rows, explain=True).reason.tolist() == expected
