import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import vaeserve
from tests.support import data
from vaeserve_training.recipes.picture.map_section import map_section, oval
from vaeserve_training.report.evidence import RealRows


@pytest.fixture(scope="module")
def runtime(image_bundle):
    return vaeserve.load(image_bundle)._runtime


def section_of(runtime, pictures, protect):
    """Its words, and the shades of its pictures at the model's size."""
    rows = pictures.reshape(len(pictures), -1).astype(np.float32) / 255
    html = map_section(runtime, RealRows(rows[::2], rows[1::2], rows[:0]), protect)
    files = map(base64.b64decode, re.findall('base64,([^"]+)', html))
    shown = (Image.open(io.BytesIO(file)).convert("L") for file in files)
    return html, [np.asarray(own.resize((12, 10), Image.Resampling.BOX), float) for own in shown]


def test_by_default_only_the_median_of_the_pictures_is_shown(runtime):
    pictures = data.blobs(20, seed=1)
    html, shown = section_of(runtime, pictures, protect=5)
    assert "the median of 20" in html
    median = np.median(pictures, 0)
    planted = np.where(oval(10, 12), 255, median)
    assert planted.max() > median.max()
    np.testing.assert_allclose(shown[0], planted, atol=4)


def test_a_median_of_too_few_different_pictures_is_not_shown(runtime):
    assert section_of(runtime, data.blobs(4).repeat(5, 0), protect=5) == ("", [])


def test_without_protection_the_most_unusual_picture_comes_first(runtime):
    pictures = data.blobs(20, seed=1)
    pictures[7] = 255
    html, shown = section_of(runtime, pictures, protect=1)
    assert "They are real" in html
    assert shown[0].min() > 100 > shown[1].mean()
