"""Cells' p-values, against distributions whose tails are known."""

import numpy as np
import pytest

from vaeserve_model.runtime.cell_p_values import cell_p_values, ladder_of


def p_values(held_out, surprise):
    return cell_p_values([ladder_of(np.array(held_out))], np.array(surprise)[:, None])[:, 0]


def test_an_exponential_surprise_has_its_exact_tail_within_the_ladder_and_beyond():
    held_out = -np.log(np.arange(1, 2001) / 2001)
    within, beyond = np.array([0.3, 1, 3]), np.log(2001) + np.array([0.5, 2])
    np.testing.assert_allclose(p_values(held_out, within), np.exp(-within), rtol=0.02)
    # The highest held-out value ties with itself, which doubles its p-value.
    np.testing.assert_allclose(p_values(held_out, beyond), 2 * np.exp(-beyond), rtol=0.03)


def test_they_fall_without_end_and_never_reach_zero():
    found = p_values([0.0, 1, 2], [-1e38, 2, 3, 50, 1e4, 1e30, 1e38])
    assert found[:2] == pytest.approx([1, 2 / 4], abs=1e-3)
    assert (np.diff(found) < 0).all()
    assert found[-1] > 0


def test_a_cell_that_ties_with_most_held_out_ones_is_ordinary():
    assert p_values([0.0] * 97 + [5, 6], [0, 1e-4, 5]) == pytest.approx([1, 1, 0.03], abs=1e-3)
