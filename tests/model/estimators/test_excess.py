import pytest
from scipy import stats

from vaeserve_model.estimators.excess import chance_of_as_many


@pytest.mark.parametrize(
    ("count", "rows", "before", "earlier"),
    [
        (1, 1, 0, 99),
        (3, 1000, 0, 5000),
        (25, 1000, 5, 640),
        (9, 9, 90, 100),
        (2400, 10**5, 99, 9999),
    ],
)
def test_it_is_the_tail_of_a_beta_binomial(count, rows, before, earlier):
    exact = stats.betabinom(rows, before + 1, earlier - before).pmf(range(count, rows + 1)).sum()
    assert chance_of_as_many(count, rows, before, earlier) == pytest.approx(exact, rel=1e-6)


def test_an_endless_batch_is_judged_by_what_the_earlier_rows_leave_open():
    exact = stats.beta(6, 635).sf(0.02)
    assert chance_of_as_many(2 * 10**6, 10**8, 5, 640) == pytest.approx(exact, rel=1e-3)
