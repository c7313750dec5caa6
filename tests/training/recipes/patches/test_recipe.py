"""Training with a backbone, up to the fit: what is read, held out, kept and refused."""

import threading
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import vaeserve
from tests.support import data
from tests.support.marks import long
from tests.support.photographs import DEPTH, STRIDE, cloth, saved, stained
from tests.support.runs import recipe_of
from vaeserve._api.training import read_for_training
from vaeserve_model.errors import InputError
from vaeserve_training import trainer
from vaeserve_training.backbones import NETWORKS, PIXELS, open_backbone
from vaeserve_training.fit.loop import Interrupted
from vaeserve_training.reading.photographs import lowest_p_value
from vaeserve_training.recipes.patches import recipe as patch_recipe
from vaeserve_training.recipes.patches.joining import size_of
from vaeserve_training.settings import BACKBONES


def prepared(pictures, backbone, **options):
    recipe = recipe_of(pictures, backbone=backbone, **{"image_size": 32} | options)
    list(recipe.prepared())
    recipe.dataset.split = recipe.split()
    return recipe


@pytest.mark.parametrize(
    ("count", "said"),
    [(19, "0.05; 100 pictures would allow 0.01"), (99, "0.01"), (50_000, "0.001")],
)
def test_the_lowest_p_value_is_said(count, said):
    assert lowest_p_value(count).endswith(f"never below {said}")


@pytest.mark.parametrize(("share", "left_out"), [(0, 1), (0.2, 4)])
def test_all_pictures_calibrate_but_a_plainly_defective_one_which_is_named(
    tmp_path, backbone_file, share, left_out
):
    pictures = cloth(20)
    pictures[7] = stained(pictures[7:8], 2, 2)[0]
    recipe = prepared(saved(pictures, tmp_path), backbone_file, contamination=share)
    training, validation, calibration = map(set, vars(recipe.division[1]).values())
    assert calibration == set(range(20)) - {7}
    assert (len(training - validation), len(validation)) == (18 - left_out, 2)
    assert training | validation <= calibration
    assert "may be defective: '007.png'" in " ".join(recipe.set_aside())


def test_pictures_calibrate_whole_even_if_few_patches_are_kept(backbone_file, monkeypatch):
    whole = prepared(cloth(20), backbone_file)
    monkeypatch.setattr(patch_recipe, "MOST_KEPT_PATCHES", 20 * 32)
    part, places = prepared(cloth(20), backbone_file), np.array([3, 11])
    assert 2 * len(part.dataset) == len(whole.dataset)
    np.testing.assert_array_equal(list(part._wholes(places)), list(whole._wholes(places)))


def test_a_folder_may_mix_shapes_and_grey_with_colour(tmp_path, backbone_file):
    saved(cloth(10, 90, 30), tmp_path / "tall")
    saved(cloth(10, 20, 200)[..., 0], tmp_path / "wide")
    recipe = prepared(tmp_path, backbone_file, image_size=(30, 41))
    assert recipe.schema.shape == (32, 40, 3)  # whole strides, so that no edge is lost
    assert recipe.schema.grid == (8, 10)
    assert recipe_of(tmp_path, backbone=backbone_file).schema.shape == (224, 224, 3)


def test_a_copy_of_a_training_picture_never_calibrates(backbone_file):
    recipe = prepared(np.tile(cloth(20), (3, 1, 1, 1)), backbone_file)
    assert sorted(recipe.division[1].calibration % 20) == list(range(20))
    assert "copies of others: 40 pictures" in " ".join(recipe.set_aside())


def test_unreadable_files_are_named_before_the_backbone_sees_any(tmp_path, backbone_file):
    saved(cloth(20), tmp_path)
    for name in ("003.png", "019.png"):  # their headers are whole
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-500])
    steps = recipe_of(tmp_path, backbone=backbone_file, image_size=32).prepared()
    assert next(steps).startswith("Checking")
    with pytest.raises(InputError, match=r"'003.png'.*'019.png'"):
        next(steps)


def test_memory_does_not_grow_with_the_pictures(backbone_file, monkeypatch):
    monkeypatch.setattr(patch_recipe, "MOST_KEPT_PATCHES", 4096)

    def peak(pictures):
        recipe = recipe_of(pictures, backbone=backbone_file, image_size=128)
        tracemalloc.start()
        try:
            list(recipe.prepared())
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few, many = peak(cloth(80, 8, 8)), peak(cloth(400, 8, 8))
    assert many - few < 320 * 1000  # a picture has 49,152 bytes, and its features 32,768


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"likelihood": "bernoulli"}, "--likelihood does not go with --backbone"),
        ({"posterior": "full"}, "--posterior does not go with --backbone"),
        ({"time": "when"}, "--time does not go with --backbone"),
        ({"architecture": "pyramid"}, "--architecture pyramid is for pixels"),
        ({"image_size": 1025}, "sides of 1 to 1024"),
        ({"backbone": "resnet19"}, "there is no backbone 'resnet19'"),
        ({"backbone": None, "image_size": 224}, "with --backbone, up to 1024"),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_unsuitable_options_are_refused_by_name(backbone_file, options, said, dry_run):
    with pytest.raises(InputError, match=said):
        vaeserve.train(cloth(20), dry_run=dry_run, **{"backbone": backbone_file} | options)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (data.measurements(), "--backbone is for pictures"),
        (cloth(9), "at least 10 pictures"),
        (cloth(1).repeat(30, 0), "at least 10 different pictures, and got 1"),
        (np.zeros((20, 9, 9, 4)), "grey or RGB"),
    ],
)
def test_unsuitable_data_is_refused(backbone_file, rows, said):
    with pytest.raises(InputError, match=said):
        vaeserve.train(rows, backbone=backbone_file, progress=False)


def test_the_named_backbones_are_those_that_can_be_opened():
    assert tuple(NETWORKS) == BACKBONES


@pytest.mark.parametrize(("width", "is_advised"), [(300, True), (60, False)])
def test_large_pictures_are_pointed_to_a_backbone(tmp_path, capsys, width, is_advised):
    vaeserve.train(saved(cloth(12, 20, width), tmp_path), dry_run=True)
    assert ("--backbone" in capsys.readouterr().out) == is_advised


def test_a_backbones_work_is_counted(backbone_file):
    products, widest = size_of(
        open_backbone(backbone_file, (32, 48)).model, {PIXELS: np.zeros((1, 3, 32, 48), np.float32)}
    )
    assert (products, widest) == (8 * 12 * DEPTH * 3 * STRIDE**2, 32 * 48 * 3)


@long
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, backbone_file, monkeypatch):
    folder, stop = saved(cloth(20), tmp_path / "good"), threading.Event()
    options = {"backbone": backbone_file, "image_size": 32, "epochs": 4, "device": "cpu"}
    whole = vaeserve.train(folder, progress=False, **options)

    settings, pictures = read_for_training(folder, options)
    monkeypatch.setattr(trainer.Display, "plan", lambda *_: stop.set())  # just before the fit
    with pytest.raises(Interrupted):
        trainer.train(pictures, tmp_path / "model", settings, stop=stop)

    first = (folder / "000.png").read_bytes()
    Image.fromarray(cloth(1, seed=9)[0]).save(folder / "000.png")
    with pytest.raises(vaeserve.TrainingError, match="the data is not what"):
        vaeserve.train(folder, tmp_path / "model", resume=True, progress=False, **options)
    (folder / "000.png").write_bytes(first)
    resumed = vaeserve.train(folder, tmp_path / "model", resume=True, progress=False, **options)
    np.testing.assert_array_equal(resumed.elbo(cloth(3)).elbo, whole.elbo(cloth(3)).elbo)
