"""A released checkpoint knows its data by how that release read it."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.release.observations import FIXTURES, RUNS
from vaeserve._api.training import read_for_training
from vaeserve_model.errors import DataWarning, TrainingError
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


def test_a_folder_is_read_whole_and_cropped(tmp_path):
    random, files = np.random.default_rng(0), [tmp_path / "bad/0.png", tmp_path / "good/1.jpg"]
    for file in files:
        file.parent.mkdir()
        Image.fromarray(random.integers(256, size=(200, 300), dtype=np.uint8)).save(file)
    with pytest.warns(DataWarning, match="training on 1 picture"):
        _, images = read_for_training(tmp_path, {"image_size": 16})
    then = as_read_then(images)
    assert then.resize == "cover"
    for file, pixels in zip(files, then.pixels, strict=True):
        with Image.open(file) as picture:
            fitted = ImageOps.fit(picture, (16, 16), Image.Resampling.LANCZOS)
        np.testing.assert_array_equal(pixels, fitted)
