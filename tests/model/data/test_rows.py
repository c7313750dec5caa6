import numpy as np
import pytest

from vaeserve_model.data.rows import Numbers
from vaeserve_model.errors import InputError, RowError


@pytest.mark.parametrize("value", [None, np.nan, np.inf, 1e39, True, "1", [1]])
def test_a_latent_vector_holds_only_finite_numbers(value):
    with pytest.raises(RowError, match="row 1: value 1 is"):
        Numbers(2).from_records([[0, 0], [0, value]])


@pytest.mark.parametrize("array", [np.zeros(2), np.zeros((1, 2), complex), np.array([["a", "b"]])])
def test_an_array_must_be_rows_of_real_numbers(array):
    with pytest.raises(InputError, match="expected"):
        Numbers(2).from_array(array)


def test_empty_rows_are_refused_before_room_is_made_for_them():
    with pytest.raises(RowError, match="row 0"):
        Numbers(10**6, 10**6).from_records([[]] * 100_000)
