from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from tests.support.fields import field
from vaeserve_model.data.signature import Estimation
from vaeserve_model.estimators.drift import g_test
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.kinds import TableKind
from vaeserve_model.operations import Drift

COLUMNS = [
    *(field(name=name, type="real") for name in ("smooth", "spiked", "gappy")),
    field(name="town", type="categorical", labels=[f"town {n}" for n in range(500)]),
    field(name="rare", type="binary", levels=(0, 0.1)),
]


def table(rows, random):
    """Its last column stands for the p-values."""
    normal, uniform = random.normal(size=(3, rows)), random.random((4, rows))
    return np.column_stack(
        [
            normal[0],
            np.where(uniform[0] < 0.6, 0.1, normal[1].round(1)),
            np.where(uniform[1] < 0.1, np.nan, normal[2]),
            random.zipf(1.5, rows).clip(max=500) - 1,
            0.1 * (uniform[2] < 0.01),
            uniform[3],
        ]
    )


def judge_for(training, min_shift=0.05):
    schema = TableKind(columns=COLUMNS)
    baseline = Baseline(columns=schema.bins(training), overall=Bins.by_quantile(training[:, -1]))
    model = SimpleNamespace(schema=schema, baseline=baseline, estimation=Estimation())

    def judge(rows):
        counts = [b.count(b.place(v)) for b, v in zip(baseline.parts, rows.T, strict=True)]
        return Drift(level=0.05, min_shift=min_shift).report(model, counts)

    return judge


@pytest.mark.parametrize("bins", [2, 3, 8, 31])
def test_the_p_value_is_scipys(bins):
    counts = np.random.default_rng(bins).poisson([[30], [300]], (2, bins))
    counts[0, 0] *= 2
    plain = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
    assert g_test(*np.c_[counts, [0, 0]], False) == pytest.approx(plain.pvalue, rel=1e-9)
    rows, columns = (counts.sum() * (1 / counts.sum(axis)).sum() - 1 for axis in (1, 0))
    williams = 1 + rows * columns / (6 * counts.sum() * plain.dof)
    corrected = stats.chi2.sf(plain.statistic / williams, plain.dof)
    assert g_test(*np.c_[counts, [0, 0]]) == pytest.approx(corrected, rel=1e-9)


def test_false_alarms_stay_near_the_level_with_few_rows_in_a_bin():
    random, shares = np.random.default_rng(0), np.full(20, 0.05)
    pairs = zip(*(random.multinomial(rows, shares, 4000) for rows in (3000, 50)), strict=True)
    alarms = [[g_test(*pair, way) <= 0.05 for way in (True, False)] for pair in pairs]
    corrected, plain = np.mean(alarms, 0)
    assert 0.04 < corrected < 0.075 < 0.1 < plain


def test_a_bin_of_one_row_does_not_hide_drift():
    before, now = np.array([1500, 1500, 1]), np.array([28, 2, 0])
    assert g_test(before, now) < 1e-4


@pytest.mark.parametrize(("trained", "asked"), [(100, 5000), (3000, 5), (3000, 100), (3000, 3000)])
def test_false_alarms_over_all_columns_stay_near_the_level(trained, asked):
    random, alarms = np.random.default_rng(0), []
    for _ in range(200):
        report = judge_for(table(trained, random), min_shift=0)(table(asked, random))
        alarms.append(bool(report.drifted) or report.overall.drifted)
    assert np.mean(alarms) <= 0.05 + 2 * (0.05 * 0.95 / 200) ** 0.5


def test_a_tiny_shift_in_a_large_file_is_certain_and_is_no_drift():
    random = np.random.default_rng(0)
    judge, rows = judge_for(table(50_000, random)), table(300_000, random)
    rows[:, 0] += 0.08
    report = judge(rows)
    assert report.columns["smooth"].p_value < 1e-20
    assert report.drifted == []

    rows[:, 0] += 0.92
    shift = judge(rows).columns["smooth"]
    assert shift.drifted
    assert shift.shift == pytest.approx(2 * stats.norm.cdf(0.5) - 1, abs=0.01)


def test_a_trip_through_float32_moves_no_value():
    rows = table(3000, np.random.default_rng(0))
    report = judge_for(rows)(rows.astype(np.float32).astype(float))
    assert [shift.shift for shift in report.columns.values()] == [0] * 5


def test_the_change_is_said_in_words():
    rows = table(2000, np.random.default_rng(0))
    judge, share = judge_for(rows), np.mean(rows[:, 3] == 1)
    rows[:, 3] = 1
    assert judge(rows).columns["town"].change == f"'town 1': {share:.1%} in training, 100.0% now"
