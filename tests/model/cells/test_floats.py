import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import vaeserve
from tests.release.observations import FIXTURES
from tests.support.fields import schema_of
from vaeserve._api.call import Call
from vaeserve_model.cells.floats import widened
from vaeserve_model.operations import Elbo

DECIMALS = [71.2833, 512.3292, 0.1, -7.925, 3e10, 1e-7, 0, np.nan]


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_float32_becomes_its_decimal_however_many_there_are(copies):
    decimals = np.tile(DECIMALS, (copies, 1)).T
    assert_array_equal(widened(decimals.astype(np.float32)), decimals)
    assert widened(np.float32([np.inf] * copies))[0] == np.inf


def test_any_float32_becomes_what_it_prints_as():
    random = np.random.default_rng(0)
    values = np.float32(random.normal(size=5000) * 10.0 ** random.integers(-8, 12, 5000))
    assert widened(values).tolist() == [float(str(value)) for value in values]


def test_training_reads_float32_as_its_decimals():
    narrow, wide = (schema_of({"v": np.array(DECIMALS, kind)}) for kind in ("f4", "f8"))
    assert narrow[0] == wide[0]
    assert_array_equal(narrow[1], wide[1])


def test_float32_is_read_as_its_decimals_in_every_form():
    runtime = vaeserve.load(FIXTURES / "format2/table")._runtime
    frame = pd.read_csv(FIXTURES / "table.csv")[:20]
    narrow = frame.astype({"balance": "float32", "spend": "float32"})
    rows = Call(Elbo(), frame).rows(runtime)
    dicts = [{name: narrow[name][row] for name in narrow} for row in narrow.index]
    for form in (narrow, dicts):
        assert_array_equal(Call(Elbo(), form).rows(runtime), rows)
    array = np.float32(rows)  # which cannot hold the last column, of dates
    for form in (array, np.ma.masked_invalid(array)):
        assert_array_equal(Call(Elbo(), form).rows(runtime)[:, :-1], rows[:, :-1])
