import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from sklearn.metrics import roc_auc_score

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.maps import as_shown, maps_of, overlaid, scale_of
from vaeserve_model.operations.detection import PixelRanking


def test_a_map_is_stretched_over_the_whole_picture_on_the_scale_given():
    surprise = np.array([[2.0, -9, 2, 2], [2, 2, 3, 99]])
    shown = np.asarray(overlaid(np.full((100, 400), 100, np.uint8), surprise, (2, 4)))
    assert shown.shape == (100, 400, 3)
    assert (shown[:, :150] == 100).all()
    np.testing.assert_allclose(shown[-1, -1], 40 + 0.6 * np.array([235, 0, 70]), atol=1)
    np.testing.assert_allclose(shown[-1, 249], 40 + 0.6 * np.array([245, 107, 35]), atol=2)


def test_half_of_ordinary_maps_stay_clear_though_some_pictures_are_defective():
    maps = np.random.default_rng(0).normal(size=(100, 8, 8))
    clear, full = scale_of(maps)
    assert (maps.max((1, 2)) <= clear).mean() == 0.5
    assert (maps.max((1, 2)) >= full).mean() < 0.05
    maps[:3, :2] = 1000
    assert scale_of(maps) == pytest.approx((clear, full), rel=0.1)


def test_a_slight_surprise_is_only_a_tint_though_ordinary_maps_are_blank():
    maps = np.zeros((10, 2, 2))
    maps[0, 0, 0] = 0.3
    assert scale_of(maps, 5) == (0, 5)


def test_a_pixels_channels_add_up():
    schema = PictureKind(shape=(1, 2, 3), likelihood="")
    assert maps_of(np.arange(6.0)[None], schema).tolist() == [[[3, 12]]]


@pytest.mark.parametrize(("resize", "size"), [("stretch", (30, 10)), ("cover", (20, 20))])
def test_a_file_is_shown_upright_and_as_far_as_the_model_sees(resize, size):
    stored, exif, file = np.zeros((20, 60), np.uint8), Image.Exif(), io.BytesIO()
    stored[:, :30], exif[ExifTags.Base.Orientation] = 255, 6  # its left half is the top
    Image.fromarray(stored).save(file, "PNG", exif=exif)
    shown = as_shown(file.getvalue(), PictureKind(shape=(8, 8), likelihood="", resize=resize), 30)
    assert shown.shape == (*size, 3)
    assert (shown[0].min(), shown[-1].max()) == (255, 0)


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (5000, 1), (-3, 1e-4), (0, 1e9)])
def test_the_pixel_auroc_is_scikit_learns_in_any_units(offset, spread):
    random, ranking = np.random.default_rng(0), PixelRanking()
    marked = random.random((6, 20, 30)) < 0.1
    maps = offset + spread * (random.normal(size=marked.shape) + marked)
    maps[:, :5] = offset  # ties
    for surprise, own in zip(maps, marked, strict=True):
        ranking.add(surprise, own)
    assert ranking.auroc() == pytest.approx(roc_auc_score(marked.ravel(), maps.ravel()), abs=1e-4)
