import numpy as np
import pytest

from vaeserve_training.fields.numbers import grid_of, inliers, usual_decimals

RANDOM = np.random.default_rng(0)
BELL = RANDOM.normal(70, 10, 2000)


@pytest.mark.parametrize("wild", [[999_999], [-1e30], [9999] * 5, [-9999, 1e6, 1e9]])
def test_a_few_cells_far_from_all_others_are_wild(wild):
    assert list(inliers(np.r_[BELL, wild])) == sorted(BELL)


@pytest.mark.parametrize(
    "values",
    [
        BELL,
        np.exp(BELL / 10),
        np.r_[np.zeros(1995), 3, 40, 41, 200, 900],
        np.r_[BELL, [9999] * 100],
    ],
    ids=["bell", "long tail", "mostly zero", "a second mode"],
)
def test_a_long_tail_or_a_second_mode_is_not_wild(values):
    assert len(inliers(values)) == len(values)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (BELL.round(), 1),
        (25 * BELL.round(), 25),
        (BELL.round() / 2, 0.5),
        (BELL.round(1).astype(np.float32).astype(float), 0.1),
    ],
)
def test_the_step_is_what_the_values_are_rounded_to(values, step):
    assert grid_of(values, usual_decimals(values, flexible=True)).step == pytest.approx(step)
