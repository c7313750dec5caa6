"""The measurements that verdicts rest on."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tests.support import data
from vaeserve_training.recipes.picture.examination import patched, textures
from vaeserve_training.report.detection import auroc, detection
from vaeserve_training.report.evidence import Share, expected_false_alerts


@pytest.mark.parametrize(("hits", "rows"), [(0, 40), (7, 200), (68, 68)])
def test_a_shares_interval_is_wilsons(hits, rows):
    share = Share.of(np.arange(rows) < hits)
    exact = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert (share.value, share.low, share.high) == pytest.approx((hits / rows, *exact), abs=1e-4)


@pytest.mark.parametrize(("rows", "level"), [(34, 0.05), (99, 0.01), (640, 0.01)])
def test_expected_false_alerts_are_those_of_many_calibrations(rows, level):
    scores = np.sort(np.random.default_rng(1).random((4000, rows)))  # low is unusual
    p_values = np.arange(1, rows + 2) / (rows + 1)
    rates = scores[:, (p_values <= level).sum() - 1]
    expected = expected_false_alerts(rows, level)
    assert expected.value == pytest.approx(rates.mean(), rel=0.05)
    assert np.mean((expected.low < rates) & (rates < expected.high)) == pytest.approx(
        0.95, abs=0.015
    )


def test_rows_that_come_in_runs_give_the_range_of_as_many_runs():
    runs, alone = expected_false_alerts(1999, 0.05, independent=99), expected_false_alerts(99, 0.05)
    assert (runs.value, runs.low, runs.high) == pytest.approx((0.05, alone.low, alone.high))


def test_auroc_is_scikit_learns_with_ties():
    real, sampled = np.random.default_rng(0).integers([[8], [6]], size=(2, 90))
    exact = roc_auc_score(np.repeat([1, 0], 90), np.r_[real, sampled])
    assert auroc(real, sampled).value == pytest.approx(exact)


def test_aurocs_interval_holds_the_truth_nineteen_times_in_twenty():
    random, truth = np.random.default_rng(0), stats.norm.cdf(0.5**0.5)
    found = [auroc(random.normal(1, size=70), random.normal(size=300)) for _ in range(1000)]
    assert np.mean([own.low < truth < own.high for own in found]) == pytest.approx(0.95, abs=0.025)


def addresses(rows, seed, wrong=0.0):
    """A street, the district that it lies in, and four related numbers."""
    random = np.random.default_rng(seed)
    street = random.integers(120, size=rows)
    district = np.where(random.random(rows) < wrong, random.integers(6, size=rows), street % 6)
    return np.c_[street, district, data.measurements(rows, 4, seed)]


def detected(sampled):
    return detection(addresses(2000, 1), addresses(600, 2), sampled, labels=(0, 1))


def test_perfect_samples_are_not_detected():
    found = detected(addresses(2500, 3))
    assert found.low < 0.5 < found.high


def test_streets_in_the_wrong_district_are_detected():
    assert detected(addresses(2500, 3, wrong=1.0)).value > 0.85  # one in six is right by luck


def test_numbers_that_have_lost_their_relations_are_detected():
    rows = addresses(2500, 3)
    rows[:, 2:] = np.random.default_rng(0).permuted(rows[:, 2:], axis=0)
    assert detected(rows).value > 0.85


def test_prices_that_are_on_no_price_list_are_detected():
    random = np.random.default_rng(0)
    prices = random.uniform(1, 100, 60).round(2)
    training, held_out = (random.choice(prices, (rows, 1)) for rows in (1000, 300))
    assert detection(training, held_out, random.uniform(1, 100, (1500, 1)).round(2)).value > 0.95


def test_too_few_held_out_rows_give_no_figure():
    assert detection(addresses(200, 1), addresses(29, 2), addresses(400, 3)) is None


def test_blurred_pictures_are_detected_and_true_ones_are_not():
    training, held_out, fresh = (data.blobs(n, seed=n) / 255 for n in (300, 200, 500))
    blurred = sum(np.roll(fresh, shift, 2) for shift in range(-2, 3)) / 5

    def found(sampled):
        features = textures(np.concatenate([training, held_out, sampled]), (10, 12, 1))
        return detection(*np.split(features, [300, 500])).value

    assert found(blurred) > 0.9
    assert found(fresh) == pytest.approx(0.5, abs=0.08)


def test_a_patch_is_a_sixteenth_of_its_picture():
    rows = np.random.default_rng(0).uniform(0.1, 0.4, (5, 8 * 12 * 3))
    changed = patched(rows, (8, 12, 3))
    assert (changed != rows).sum(1).tolist() == (changed == 1).sum(1).tolist() == [2 * 3 * 3] * 5
