"""Alerts, judged against the processes that made the data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import vaeserve
from tests.support import data
from tests.support.marks import long
from vaeserve_model.runtime.sessions import Session

pytestmark = pytest.mark.filterwarnings("ignore::vaeserve.DataWarning")

QUICK = {"hidden": [32, 32], "epochs": 20}


@pytest.fixture(scope="module")
def model(trained):
    """Its file has each row three times."""
    rows = data.shipments()
    return vaeserve.load(
        trained("shipments", rows.loc[rows.index.repeat(3)], **QUICK | {"epochs": 6})
    )


@pytest.fixture(scope="module")
def fresh():
    return data.shipments(3000, seed=1)


@pytest.mark.parametrize("gaps", [[], ["tiny"], ["huge", "vast"], "at random"], ids=str)
def test_false_alarms_keep_to_the_level(model, fresh, gaps):
    if gaps == "at random":
        rows = fresh.mask(np.random.default_rng(0).random(fresh.shape) < 0.3)
    else:
        rows = fresh.assign(**dict.fromkeys(gaps))
    p_value, held_out = model.elbo(rows).p_value, model.describe()["held_out"]["rows"]
    assert held_out == 800
    for level in (0.01, 0.05, 0.2):
        error = (level * (1 - level) * (1 / held_out + 1 / len(rows))) ** 0.5
        inexact = 0.1 * level * bool(gaps)  # the scale for each pattern of gaps is only fitted
        assert np.mean(p_value <= level) == pytest.approx(level, abs=3 * error + inexact)


def test_a_new_label_is_ordinary_where_many_are_and_hides_no_anomaly(model, fresh):
    assert np.mean(model.elbo(fresh[:200].assign(town="town 98765")).p_value <= 0.01) < 0.1
    assert (model.elbo(fresh[:200].assign(town="@@#!")).p_value <= 0.01).all()
    broken = fresh[:200].assign(huge=None, vast=None, left=6 * fresh.left.std())
    assert np.mean(model.elbo(broken).p_value <= 0.01) > 0.95


def test_a_broken_relation_and_a_value_past_a_crowded_end_are_both_seen(model, fresh):
    rows = fresh[fresh.tiny.abs() > 1.5 * fresh.tiny.std()][:200]
    assert np.mean(model.elbo(rows.assign(tiny=-rows.tiny)).p_value <= 0.01) > 0.9
    assert (model.elbo(fresh[:200].assign(age=-5)).p_value <= 0.01).all()


@pytest.mark.parametrize("deviations", [5, 500])
def test_a_wrong_cell_stands_alone(model, fresh, deviations):
    rows = fresh[:150].assign(town="town 1")
    scores = model.elbo(rows.assign(huge=rows.huge + deviations * fresh.huge.std()), explain=True)
    others = np.delete(scores.surprise, scores.columns.index("huge"), 1)
    assert np.mean((scores.surprise.max(1) > 10) & (others.max(1) < 5)) >= 0.9


@pytest.mark.parametrize("bundle", ["table_bundle", "numeric_bundle"])
def test_an_absurd_cell_gets_the_lowest_p_value_and_harms_no_other_row(bundle, request):
    model = vaeserve.load(request.getfixturevalue(bundle))
    samples = model.sample(5, seed=0)
    rows = samples.x[:, np.isin(samples.columns, model.describe()["columns"])]
    before = model.elbo(rows, explain=True)
    rows[2, 3] = 1e30
    after = model.elbo(rows, explain=True)
    assert after.p_value[2] == 1 / (model.describe()["held_out"]["rows"] + 1)
    assert after.surprise[2].argmax() == 3
    assert np.delete(after.surprise, 2, 0) == pytest.approx(
        np.delete(before.surprise, 2, 0), abs=0.01
    )


@long
@pytest.mark.parametrize("likelihood", ["auto", "simple"])
def test_the_score_has_no_units(trained, likelihood):
    def scores(unit):
        rows, fresh = (data.measurements(300, 3, seed) for seed in (0, 1))
        for x in (rows, fresh):
            x[:, 0] = x[:, 0].clip(min=0)  # a chance of zero, and a density above it
            x *= [unit, 1 / unit, 1]
        fresh[::2, 1] = np.nan
        options = {"likelihood": likelihood, "hidden": [8], "epochs": 5}
        return vaeserve.load(trained(f"{likelihood}-{unit}", rows, **options)).elbo(fresh)

    plain, rescaled = scores(1), scores(1024)
    assert np.abs(plain.elbo - rescaled.elbo).max() > 6
    assert rescaled.anomaly_score == pytest.approx(plain.anomaly_score, abs=0.1)


def test_a_later_year_raises_no_alert_no_blame_and_no_drift(orders_bundle):
    model, rows = vaeserve.load(orders_bundle), data.orders(300, seed=1)
    later = rows.assign(
        placed=pd.to_datetime(rows.placed, dayfirst=True) + pd.Timedelta(weeks=104),
        packed=pd.to_datetime(rows.packed) + pd.Timedelta(weeks=104),
    )
    now, then = model.elbo(later[:50], explain=True), model.elbo(rows[:50], explain=True)
    assert now.anomaly_score == pytest.approx(then.anomaly_score, abs=1e-3)
    assert now.surprise.max(1) == pytest.approx(then.surprise.max(1), abs=3)
    assert model.drift(later).drifted == []


@long
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_cluster_of_anomalies_in_the_training_file_is_found(trained, share):
    rows, anomalous = data.measurements(1000), np.arange(1000) % 25 == 0
    rows[anomalous] = 0.05 * rows[anomalous] + [4, -4, 4, -4, 4, -4]
    options = QUICK | {"contamination": share, "epochs": 40}
    scores = vaeserve.load(trained(f"dirty-{share}", rows, **options)).elbo(rows)
    if not share:  # the model has learnt the cluster, so its ELBO is no alarm
        assert roc_auc_score(anomalous, -scores.elbo) < 0.5
    assert roc_auc_score(anomalous, scores.anomaly_score) > 0.99
    assert np.mean(scores.p_value <= 0.1) == pytest.approx(0.1, abs=0.06)


def test_pictures_that_are_too_plain_or_too_strange_are_flagged(image_bundle):
    model, usual = vaeserve.load(image_bundle), data.blobs(200, seed=1)
    noisy = np.maximum(usual, np.random.default_rng(0).integers(30, size=usual.shape, dtype="u1"))
    assert np.mean(model.elbo(usual).p_value <= 0.05) < 0.15
    for strangers in (0 * usual, noisy, 255 * (usual > 60).astype("u1")):
        assert np.mean(model.elbo(strangers).p_value <= 0.05) > 0.95
    assert model.drift(noisy).overall.drifted
    assert not model.drift(usual).overall.drifted


def test_drift_names_what_shifted_and_nothing_else(model, fresh):
    rows = fresh[:1000]
    assert model.drift(rows).drifted == []
    assert not model.drift(rows).overall.drifted
    assert model.drift(rows.assign(age=rows.age + 8)).drifted == ["age"]
    assert model.drift(rows.assign(town="town 1", tiny=None)).drifted == ["tiny", "town"]
    shuffled = model.drift(rows.assign(left=rows.left.to_numpy()[::-1]))
    assert shuffled.drifted == []
    assert shuffled.overall.drifted


@long
def test_explain_costs_a_wide_row_no_more_passes_than_a_narrow_one(trained, monkeypatch):
    rows = data.measurements(300, 150)
    model = vaeserve.load(trained("wide", rows, likelihood="simple", **QUICK))
    rows[:, 100] += 20 * rows[:, 100].std()
    passes, run = [], Session.run

    def counted(session, inputs):
        passes.append(len(inputs["x"]) * ("eps" in inputs))
        return run(session, inputs)

    monkeypatch.setattr(Session, "run", counted)
    surprise = model.elbo(rows[:10], explain=True).surprise
    assert (surprise.argmax(1) == 100).all()
    assert sum(passes) <= 10 * (1 + 4 * 33)
