"""Dates written all at once."""

import numpy as np
import pytest

from vaeserve_model.fields.calendar import Calendar


@pytest.mark.parametrize(
    "spelling", ["", "%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%d/%m/%y"]
)
@pytest.mark.parametrize("zoned", [False, True])
def test_many_dates_are_written_as_each_would_be_alone(spelling, zoned):
    calendar = Calendar(spelling=spelling, zoned=zoned)
    seconds = [0, -61, 1_700_000_059, 1_700_000_059.25, np.nan, -4e10, 1e30, np.nan, 0]
    assert calendar.write_all(np.array(seconds)).tolist() == list(map(calendar.write, seconds))
    assert calendar.write_all(np.empty(0)).tolist() == []
