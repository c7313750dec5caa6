"""What a model of a mixed table is for, judged against the process that made the data."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import vaeserve
from tests.support import data


@pytest.fixture(scope="module")
def model(table_bundle):
    return vaeserve.load(table_bundle)


@pytest.fixture(scope="module")
def fresh():
    return data.customers(4000, seed=1)


def frame_of(result):
    return pd.DataFrame(result.x, columns=result.columns).infer_objects()


def test_samples_are_valid_rows_at_the_true_rates(model, fresh):
    drawn = frame_of(model.sample(4000, seed=0, gaps=False))
    assert set(drawn.plan) == {"basic", "plus", "pro"}
    assert (drawn.region == "isles").mean() == pytest.approx(0.03, abs=0.015)
    assert (drawn.refund == 0).mean() == pytest.approx(0.75, abs=0.05)
    assert set(drawn.active) == {0, 1}
    assert set(drawn.version) == {3.5}
    assert drawn.age.dtype == drawn.visits.dtype == np.int64
    assert drawn.spend.min() > 0
    assert drawn.visits.min() == drawn.refund.min() == 0
    assert drawn.balance.equals(drawn.balance.round(2))
    for name in ("balance", "spend", "age", "visits"):
        assert stats.ks_2samp(drawn[name], fresh[name].dropna()).statistic < 0.07
    assert drawn.balance.corr(drawn.age) == pytest.approx(fresh.balance.corr(fresh.age), abs=0.05)


@pytest.mark.parametrize("level", [0.05, 0.25, 0.5])
def test_false_alarm_rate_is_the_level(model, fresh, level):
    held_out = model.describe()["held_out"]["rows"]
    error = (level * (1 - level) * (1 / held_out + 1 / len(fresh))) ** 0.5
    assert np.mean(model.elbo(fresh).p_value <= level) == pytest.approx(level, abs=3 * error)


def test_the_error_bar_of_the_default_four_draws_does_not_understate(model, fresh):
    rows = fresh[:60]
    assert model.describe()["default_samples"]["elbo"] == 4
    scores = [model.elbo(rows, seed=seed) for seed in range(40)]
    errors = np.array([own.elbo for own in scores]) - model.elbo(rows, samples=2000).elbo
    bars = np.array([own.std_error for own in scores])
    assert np.mean(np.abs(errors) <= 2 * bars) >= 0.95
    assert (np.square(errors).mean(0) <= np.square(bars).mean(0)).all()


@pytest.mark.parametrize(
    ("column", "value"),
    [("region", "atlantis"), ("spend", -4.0), ("visits", 2.5), ("active", 7), ("version", 4.0)],
)
def test_value_never_seen_is_very_unlikely_and_takes_the_blame(model, fresh, column, value):
    said = pytest.warns(vaeserve.DataWarning, match=f"'{column}' .* in 20 of its rows")
    with said if column in ("region", "active", "version") else nullcontext():
        scores = model.elbo(fresh[:20].assign(**{column: value}), explain=True)
    assert (scores.p_value == 1 / (model.describe()["held_out"]["rows"] + 1)).all()
    assert (scores.surprise.argmax(1) == scores.columns.index(column)).all()


@pytest.mark.parametrize("column", ["balance", "spend", "age", "visits"])
def test_surprise_finds_a_corrupted_cell(model, fresh, column):
    rows = fresh.dropna()[:100].copy()
    rows[column] += round(5 * fresh[column].std())
    scores = model.elbo(rows, explain=True)
    assert np.mean(scores.surprise.argmax(1) == scores.columns.index(column)) >= 0.9


def test_surprise_finds_a_value_that_is_wrong_only_beside_the_rest(model, fresh):
    rows = fresh[fresh.balance > 800].dropna()[:50].assign(age=33)  # young is usual; not with this
    scores = model.elbo(rows, explain=True)
    assert np.mean(scores.surprise.argmax(1) == scores.columns.index("age")) >= 0.9


def test_parts_add_up_and_a_gap_has_none(model, fresh):
    scores = model.elbo(fresh[:50].assign(balance=np.nan), per_feature=True, explain=True)
    assert scores.per_feature.sum(1) == pytest.approx(scores.reconstruction, abs=1e-3)
    place = scores.columns.index("balance")
    assert not scores.per_feature[:, place].any()
    assert not scores.surprise[:, place].any()


def test_gaps_are_filled_nearly_as_well_as_knowing_the_hidden_size(model, fresh):
    rows = fresh.dropna()[:400].reset_index(drop=True)
    filled = frame_of(model.impute(rows.assign(balance=np.nan, plan=None)))
    assert (filled.balance - rows.balance).std() < 400  # the noise alone is 250, the column 930
    assert np.mean(filled.plan == rows.plan) > 0.75
    untouched = [name for name in filled if name not in ("balance", "plan")]
    pd.testing.assert_frame_equal(filled[untouched], rows[untouched], check_dtype=False)
