"""A model of a series, through Python, the service and the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import answer, refusal
from vaeserve._cli import streaming
from vaeserve_model.estimators import conditions
from vaeserve_model.operations import Elbo

FRESH = data.sensors(10, seed=1, start="2031-05-01")  # years after training
FLOW = 2


@pytest.fixture(scope="module")
def model(series_bundle):
    return vaeserve.load(series_bundle)


@pytest.fixture(scope="module")
def faulty():
    """The east pump's flow sticks for eight hours. Later, one reading is from the wrong hour."""
    rows = FRESH.copy()
    rows.loc[200:230:2, "flow"] = rows.flow[200]
    rows.loc[601, "flow"] = rows.flow[601 + 48]
    return rows


@pytest.fixture(scope="module")
def gappy():
    rows = FRESH[:300].copy()
    rows.loc[np.random.default_rng(0).random(300) < 0.15, ["flow", "heat"]] = np.nan
    return rows


def test_later_ordinary_days_raise_few_alerts_even_with_no_history(model):
    assert np.mean(model.elbo(FRESH).p_value <= 0.05) < 0.12
    starts = [model.elbo(FRESH[at : at + 8]).p_value for at in range(0, 900, 30)]
    assert np.mean(np.array(starts) <= 0.05) < 0.12


def test_a_stuck_sensor_and_a_value_at_the_wrong_hour_are_found_and_blamed(model, faulty):
    assert FRESH.flow.quantile(0.01) < faulty.flow[601] < FRESH.flow.quantile(0.99)
    for row in (228, 601):
        scores = model.elbo(faulty[: row + 1], explain=True, context=row)
        assert scores.p_value[0] <= 0.01
        assert scores.columns[scores.surprise[0].argmax()] == "flow"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"pump": "north"}, "on 'pump': training saw only 'east', 'west'"),
        ({"time": "2030-01-01 06:00", "pump": "east", "flow": 10}, "on 'time', 'pump', 'flow': "),
    ],
)
def test_a_refused_condition_names_the_users_columns(model, given, cause, monkeypatch):
    monkeypatch.setattr(conditions, "FEWEST_EFFECTIVE", np.inf)  # so that none can be met
    with pytest.raises(vaeserve.InputError, match=cause):
        model.sample(given=given)


def test_a_score_depends_on_its_own_series_and_window_alone(model):
    whole = model.elbo(FRESH, per_feature=True)
    np.testing.assert_allclose(whole.per_feature.sum(1), whole.reconstruction, atol=1e-3)
    west = model.elbo(FRESH[101::2]).elbo
    np.testing.assert_allclose(west[11:], whole.elbo[123::2], atol=1e-3)
    assert abs(west[9] - whole.elbo[119]) > 0.01
    shuffled = FRESH.sample(frac=1, random_state=0)
    np.testing.assert_allclose(model.elbo(shuffled).elbo, whole.elbo[shuffled.index], atol=1e-3)


def test_new_series_are_kept_apart_and_said(model):
    renamed = FRESH.assign(pump=FRESH.pump + " 2")
    with pytest.warns(vaeserve.DataWarning, match="judged as any series is"):
        together, alone = model.elbo(renamed), model.elbo(renamed[::2])
    np.testing.assert_allclose(together.elbo[::2], alone.elbo, atol=1e-3)
    assert np.mean(together.p_value <= 0.01) < 0.1


def test_rows_that_come_too_fast_are_said(model):
    with pytest.warns(vaeserve.DataWarning, match="repeat a time"):
        model.elbo(FRESH.assign(pump="east"))


def test_a_gap_is_filled_from_the_rows_on_both_sides(model, gappy):
    hidden, filled = gappy.flow.isna().to_numpy(), model.impute(gappy).x
    assert (filled[~hidden] == gappy.to_numpy()[~hidden]).all()
    errors = filled[hidden, FLOW].astype(float) - FRESH.flow[:300][hidden]
    assert errors.std() < 0.2  # the hour alone leaves 0.23, and the column's spread is 0.75

    row = FRESH[:40].copy()
    row.loc[30, "flow"] = np.nan
    higher = row.assign(flow=row.flow + 0.3 * (row.index > 30))
    assert model.impute(higher).x[30, FLOW] > model.impute(row).x[30, FLOW] + 0.03


def test_samples_and_decodings_are_rows_in_the_users_columns(model):
    drawn = pd.DataFrame(model.sample(300, seed=0).x, columns=list(FRESH))
    angle = 2 * np.pi * pd.to_datetime(drawn.time).dt.hour / 24
    assert np.corrcoef(np.sin(angle), drawn.flow.astype(float))[0, 1] > 0.5
    noon, midnight, east = (
        model.sample(100, seed=0, given={"time": f"2030-01-01 {hour}", "pump": pump}).x
        for hour, pump in (("12:00", "west"), ("00:00", "west"), ("12:00", "east"))
    )
    assert set(noon[:, 0]) == {"2030-01-01 12:00"}
    # The true heats are 49, 52 and 54.
    assert np.median(east[:, 3]) + 1 < np.median(noon[:, 3]) < np.median(midnight[:, 3]) - 1
    assert model.decode(model.encode(FRESH[:50]).mean).x.shape == (50, 4)


def test_later_times_are_no_drift_and_a_shifted_column_is(model):
    for rows in (FRESH, FRESH[:16], FRESH[1:200:2]):  # all, a night, and one pump
        assert not model.drift(rows).has_drifted
        assert model.validate(rows).passed
    warm = FRESH.assign(heat=FRESH.heat + 0.2)
    assert model.drift(warm).drifted == ["heat"]
    assert any("'heat' has drifted" in problem for problem in model.validate(warm).problems)


def test_one_burst_of_alerts_passes_and_many_fail(model):
    def with_spikes(rows):
        return model.validate(FRESH.assign(flow=FRESH.flow + 3 * FRESH.index.isin(rows)))

    assert (once := with_spikes([500])).passed
    assert once.alerting_rows >= 5
    assert any("are unusual" in problem for problem in with_spikes(range(0, 960, 61)).problems)


def test_the_client_splits_a_series_with_no_change_to_any_answer(series_bundle, model, gappy):
    rows = gappy.sample(frac=1, random_state=0)
    with (
        serving_in_thread(series_bundle, max_rows=50) as (http, _),
        vaeserve.Client(str(http.base_url), trust_env=False) as client,
    ):
        np.testing.assert_allclose(client.elbo(rows).elbo, model.elbo(rows).elbo, atol=1e-3)
        served, own = (each.encode(rows, context=7).mean for each in (client, model))
        np.testing.assert_allclose(served, own, atol=1e-4)
        for draws in (None, 2):
            served, own = (each.impute(rows, draws=draws).x[..., 2:] for each in (client, model))
            np.testing.assert_allclose(served.astype(float), own.astype(float), atol=1e-3)
        assert client.drift(rows) == model.drift(rows)


def test_requests_are_never_joined_and_context_gets_no_answer(series_bundle, model):
    body = {"x": json.loads(FRESH[:30].to_json(orient="records"))}
    with serving_in_thread(series_bundle) as (http, service):
        last = answer(http.post("/elbo?context=29", json=body))
        assert last["elbo"] == pytest.approx(model.elbo(FRESH[:30]).elbo[29:], abs=1e-3)
        assert (
            answer(http.post("/impute?context=29", json=body))["x"]
            == FRESH[29:30].to_numpy().tolist()
        )
        assert "leaves none" in refusal(http.post("/elbo?context=30", json=body), 422)
        assert service.lone.loaded.costed(Elbo()).batch_rows == 0


@pytest.mark.parametrize("unsorted", [False, True])
def test_a_file_gets_the_same_answers_in_any_chunks(
    run, series_bundle, model, gappy, monkeypatch, unsorted, recwarn
):
    rows = gappy.sample(frac=1, random_state=0) if unsorted else gappy
    rows.to_csv("rows.csv", index=False)
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 17)
    run("score", series_bundle, "rows.csv", "-o", "scores.csv")
    run("impute", series_bundle, "rows.csv", "-o", "filled.csv", "--draws", 2)
    scores = pd.read_csv("scores.csv")
    assert scores[["time", "pump"]].equals(rows[["time", "pump"]].reset_index(drop=True))
    np.testing.assert_allclose(scores.elbo, model.elbo(rows).elbo, atol=1e-3)
    drawn = model.impute(rows, draws=2).x[..., FLOW].ravel().astype(float)
    np.testing.assert_allclose(pd.read_csv("filled.csv").flow, drawn)
    assert any("not in time order" in str(said.message) for said in recwarn) == unsorted


def test_events_and_context_are_refused_for_a_table(run, numeric_bundle):
    np.save("rows.npy", data.measurements(5))
    assert "is for a model of a series" in run("score", numeric_bundle, "rows.npy", "--events")[0]
    with pytest.raises(vaeserve.InputError, match="is for a model of a series"):
        vaeserve.load(numeric_bundle).elbo(data.measurements(5), context=1)


def test_the_other_commands_take_a_series(run, series_bundle, faulty):
    faulty.assign(fault=(faulty.flow != FRESH.flow)).to_csv("rows.csv", index=False)
    figures = json.loads(
        run("evaluate", series_bundle, "rows.csv", "--label", "fault", "--json")[1].out
    )
    assert figures["auroc"] > 0.75
    run("score", series_bundle, "rows.csv", "--top", 3, "-o", "top.csv")
    assert all("flow" in reason for reason in pd.read_csv("top.csv").reason)
    assert "windows of 12 by 'time'" in run("inspect", series_bundle)[1].out
    assert "anomaly_score" in (series_bundle / "report.html").read_text()
