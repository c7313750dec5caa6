"""A released checkpoint knows its data by how that release read it."""

import numpy as np
import pytest

from tests.release.observations import FIXTURES, RUNS
from vaeserve._api.training import read_for_training
from vaeserve_model.errors import TrainingError
from vaeserve_model.fields import NumberField
from vaeserve_training.older_checkpoints import as_read_then
from vaeserve_training.resuming import SavedRun


def test_flags_for_columns_may_be_added_if_the_data_then_reads_as_it_did():
    def planned(**flags):
        data, options = RUNS["format2/table"]
        settings, table = read_for_training(data, options | flags)
        saved = SavedRun.read(FIXTURES / "format2/table.checkpoint", settings)
        return saved.plan(saved.recipe(table, settings))

    assert planned(ignore=["id"], missing=["NA"], column={"age": "integer"})[0] == planned()[0]
    with pytest.raises(TrainingError, match="read otherwise"):
        planned(ignore=["age"])


def test_float32_keeps_its_binary_digits():
    _, table = read_for_training(np.float32([[0.1], [-9.9]]), {"missing": [-9.9]})
    values = as_read_then(table).read(NumberField(name="x0", type="real"))
    np.testing.assert_array_equal(values, [float(np.float32(0.1)), np.nan])
