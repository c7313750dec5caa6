"""The variance of a stretch's mean, and the tail of a series' scores, against exact answers."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from vaeserve_model.estimators.dependence import Steps, dependence_of
from vaeserve_model.estimators.drift import f_tail
from vaeserve_model.estimators.tail import with_tail


def autoregressive(random, shape, correlation):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=shape))


def exact_variance(correlation, length):
    steps = np.arange(length)
    return np.mean(correlation ** np.abs(steps[:, None] - steps))


def steps_of(series, rows):
    return Steps(np.arange(series).repeat(rows), np.tile(np.arange(rows, dtype=float), series))


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_mean_varies_as_an_autoregression_says(correlation):
    values = autoregressive(np.random.default_rng(0), 100_000, correlation)
    found = dependence_of([values], steps_of(1, len(values)))
    for length in (1, 5, 50, 300):
        exact = exact_variance(correlation, length)
        assert found.variance([length]) == pytest.approx(exact, rel=0.2)


@pytest.mark.parametrize("shared", [0, 0.5])
def test_machines_that_move_together_count_for_less(shared):
    random = np.random.default_rng(0)
    values = np.sqrt(1 - shared) * random.normal(size=(20, 2000))
    values += np.sqrt(shared) * random.normal(size=2000)
    found = dependence_of([values.ravel()], steps_of(20, 2000))
    assert found.variance([1] * 20) == pytest.approx(shared + (1 - shared) / 20, rel=0.1)


@pytest.mark.parametrize(("freedom", "of_variance"), [(1, 8), (1, 100), (10, 20)])
def test_the_tail_is_near_that_of_f(freedom, of_variance):
    statistic = freedom * stats.f.isf(0.002, freedom, of_variance)
    assert f_tail(statistic, freedom, of_variance) == pytest.approx(0.002, rel=0.25)


@pytest.mark.parametrize("bursts", [8, 30])
def test_few_bursts_of_scores_still_give_the_stated_share_of_alerts(bursts):
    random, raw, raised = np.random.default_rng(0), [], []
    for _ in range(1000):
        scores = random.gumbel(size=bursts).repeat(10)
        ranked = with_tail(scores, bursts)
        assert (np.diff(ranked) >= 0).all()
        raw.append(np.quantile(scores, 0.99))
        raised.append(ranked[-((len(ranked) + 1) // 100)])
    assert stats.gumbel_r.sf(raw).mean() > 0.03
    assert 0.005 < stats.gumbel_r.sf(raised).mean() < 0.02


def test_many_scores_keep_their_own_tail_and_equal_ones_have_none():
    scores = np.random.default_rng(0).normal(size=10_000)
    ranked = with_tail(scores, 5000)
    np.testing.assert_array_equal(ranked[:-50], np.sort(scores)[:-50])
    assert with_tail(np.ones(40), 4).tolist() == [1] * 199
