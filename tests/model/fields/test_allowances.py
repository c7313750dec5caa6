import numpy as np
import pytest

from vaeserve_model.fields import NumberField
from vaeserve_model.fields.allowances import Allowances, NewValues, WiderRange
from vaeserve_model.fields.features import Grid
from vaeserve_model.operations.calibration.allowing import _wider_range

PRICE = NumberField(name="price", type="real", grid=Grid(low=0, high=100, step=1))


def test_a_number_is_judged_by_how_far_it_lies_beyond_the_wider_range():
    allowances = Allowances(
        ranges=[WiderRange(place=0, trained=(0, 100), now=(-10, 120))],
        labels=[NewValues(place=1, values=[-1])],
    )
    x = np.array([[50, 0], [115, -1], [125, -1.5], [-13, 1], [np.nan, np.nan]])
    expected = [[50, 0], [100, np.nan], [105, -1.5], [-3, 1], [np.nan, np.nan]]
    np.testing.assert_array_equal(allowances.excused(x), expected)
    assert x[1].tolist() == [115, -1]


@pytest.mark.parametrize(("protect", "high"), [(1, 120), (5, 116)])
def test_a_range_widens_to_a_value_that_enough_rows_pass(protect, high):
    assert _wider_range(0, PRICE, np.arange(121.0), protect).now == (0, high)


def test_a_few_wrong_numbers_do_not_widen_a_range():
    assert _wider_range(0, PRICE, np.r_[np.linspace(0, 100, 1000), [300] * 30], 5) is None
