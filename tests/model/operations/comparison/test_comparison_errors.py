"""The errors of differences, against exact answers and against how often they hold the truth."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tests.release.observations import FIXTURES
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations.comparison.figures import Pairs

SERIES = read_bundle(FIXTURES / "format2/series").manifest.data
SERIES = SERIES.changed(series=SERIES.series.changed(window=24))


def pairs(old, new, labels=None, kind=None, **shared):
    """Each number is a row's fit, its score and its p-value."""
    shared = {"digest": np.arange(len(old), dtype=np.uint64)} | shared
    fields = [{"fit": own, "score": own, "p_value": own} | shared for own in (old, new)]
    return Pairs.of(*fields, np.full(len(old), np.nan) if labels is None else labels, kind)


def widening(freedom):
    return stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)


def test_the_error_of_an_auroc_is_delongs():
    random = np.random.default_rng(0)
    labels = (np.arange(900) < 300) * 1.0
    old = (random.normal(size=900) + labels).round(1)  # with ties
    new = (old + random.normal(size=900) + labels).round(1)
    wins = [np.sign(own[:300, None] - own[300:]) / 2 + 0.5 for own in (old, new)]
    covariance = sum(np.cov([own.mean(at) for own in wins]) / n for at, n in ((1, 300), (0, 600)))
    found = pairs(old, new, labels).auroc()
    assert (found.old, found.new) == pytest.approx([roc_auc_score(labels, s) for s in (old, new)])
    assert found.std_error == pytest.approx(np.sqrt([1, -1] @ covariance @ [1, -1]), rel=0.005)


@pytest.mark.parametrize("rows", [5, 30, 2000])
def test_independent_rows_get_the_error_of_a_paired_t_test(rows):
    old, new = np.random.default_rng(1).random((2, rows))
    found = pairs(old, new).alerting(np.ones(rows, bool), 0.5)
    exact = stats.sem(1.0 * (new <= 0.5) - (old <= 0.5)) * widening(rows - 1)
    assert found.std_error == pytest.approx(exact, rel=0.12 if rows == 5 else 0.005)
    assert found.std_error >= 0.98 * exact


def test_copies_add_no_certainty_but_rows_that_repeat_by_chance_do():
    old, new = np.random.default_rng(2).normal(size=(2, 200))
    once, tiled = pairs(old, new).fit(), np.tile([old, new], 25)
    digest = np.tile(np.arange(200, dtype=np.uint64), 25)
    copied = pairs(*tiled, digest=digest, chance=np.full(5000, -30.0)).fit()
    assert (copied.difference, copied.std_error) == pytest.approx((once.difference, once.std_error))
    common = pairs(*tiled, digest=digest, chance=np.full(5000, np.log(1 / 200))).fit()
    assert common.std_error == pytest.approx(once.std_error / 5, rel=0.02)


@pytest.mark.parametrize("machines", [1, 3])
def test_the_error_of_a_series_holds_the_truth(machines):
    """Neighbours share most of their windows, and the machines share half of their noise."""
    random, steps, held, naive = np.random.default_rng(3), 600, [], []
    places = {"step": np.arange(steps).repeat(machines) * 1.0}
    places["series"] = np.tile(np.arange(machines), steps)
    for _ in range(150):
        noise = random.normal(size=(steps + 24, machines)) + random.normal(size=(steps + 24, 1))
        new = (noise.cumsum(0)[24:] - noise.cumsum(0)[:-24]).ravel()
        fit = pairs(0 * new, new, kind=SERIES, **places).fit()
        held.append(abs(fit.difference) <= 2 * fit.std_error)
        naive.append(abs(fit.difference) <= 2 * stats.sem(new))
    assert 0.9 <= np.mean(held) < 1
    assert np.mean(naive) < 0.5


def test_too_few_rows_have_no_error():
    old, new = np.random.default_rng(4).normal(size=(2, 50))
    places = {"step": np.arange(50.0), "series": np.zeros(50)}
    assert pairs(old, new, kind=SERIES, **places).fit().std_error is None
    assert pairs(old, new, digest=np.zeros(50, np.uint64)).fit().std_error is None
    assert pairs(old, new, (np.arange(50) == 0) * 1.0).auroc().std_error is None


@pytest.mark.parametrize("extreme", [(-1e38, 0), (0, -1e38), (-1e38, -1e38)])
def test_an_extreme_row_neither_makes_a_difference_nor_hides_one(extreme):
    random = np.random.default_rng(5)
    old = random.normal(-20, 3, 400)
    new = old + random.normal(1, 1, 400)
    old[0], new[0] = extreme
    fit = pairs(old, new).fit()
    assert (fit.old, fit.new) == pytest.approx((-20, -19), abs=0.4)
    assert fit.new - fit.old == pytest.approx(fit.difference)
    assert fit.difference == pytest.approx(1, abs=0.15)
    assert fit.std_error < 0.06


def test_rows_whose_windows_hold_an_anomaly_are_not_ordinary():
    labels = np.isin(np.arange(200), [10, 95]) * 1.0
    places = {"step": np.tile(np.arange(100.0), 2), "series": np.arange(200) // 100}
    ordinary = pairs(labels, labels, labels, SERIES, **places).ordinary
    assert np.flatnonzero(~ordinary).tolist() == [*range(10, 34), *range(95, 100)]
