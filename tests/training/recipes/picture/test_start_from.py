"""Going on from a model of pictures, by their pixels or with a backbone."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from PIL import Image

import vaeserve
from tests.support import data
from tests.support.marks import long
from tests.support.photographs import cloth, saved, stained
from tests.support.runs import recipe_of
from vaeserve._files import ReadOptions, read_data
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.kinds import PictureKind
from vaeserve_model.manifest import WEIGHTS
from vaeserve_training.backbones import open_backbone
from vaeserve_training.recipes.patches.joining import backbone_of


def started(pictures, parent):
    """The recipe, and its VAE as the first step finds it."""
    recipe = recipe_of(pictures, start_from=parent)
    list(recipe.prepared())
    recipe.dataset.split = recipe.split()
    before = recipe.settings.parent
    vae = recipe.build(recipe.design(recipe.settings, len(recipe.dataset)).shaped_like(before.made))
    recipe.inherit(vae, before)
    return recipe, vae.requires_grad_(False)


def means(vae, rows):
    return vae.encode(vae.likelihood.observe(torch.from_numpy(rows))).mean.numpy()


@pytest.mark.parametrize(
    ("bundle", "pictures"),
    [
        ("image_bundle", 255 * (data.blobs(20, seed=1) > 99).astype(np.uint8)),
        ("image_bundle", data.blobs(20, seed=1).reshape(20, -1) / 256),
        ("pyramid_bundle", 255 - data.blobs(20, 14, 20, colour=True, seed=1)),
    ],
    ids=["black and white", "flat floats", "pyramid"],
)
def test_pixels_mean_what_they_meant_whatever_the_new_pictures(request, bundle, pictures):
    folder = request.getfixturevalue(bundle)
    recipe, vae = started(pictures, folder)
    assert recipe.schema == read_bundle(folder).manifest.data
    expected = vaeserve.load(folder).encode(pictures).mean
    np.testing.assert_allclose(means(vae, recipe.dataset.rows(slice(20))), expected, atol=2e-3)


def test_a_folder_is_read_in_the_parents_size_colours_and_grey_range(tmp_path):
    like = PictureKind(shape=(4, 6), likelihood="pixel", resize="stretch", grey_range=(1000, 1255))
    Image.fromarray(np.full((9, 9), 1100, np.uint16)).save(tmp_path / "a.png")
    Image.new("RGB", (50, 20), (255, 0, 0)).save(tmp_path / "b.png")
    pixels = read_data(tmp_path, ReadOptions(like=like)).pixels
    np.testing.assert_array_equal(pixels, [np.full((4, 6), 100), np.full((4, 6), 76)])


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("bundle", "pictures", "options", "said"),
    [
        ("image_bundle", data.blobs(20, 12, 10), {}, r"shape \(12, 10\), .* takes \(10, 12\)"),
        ("image_bundle", data.blobs(20, colour=True), {}, r"shape \(10, 12, 3\)"),
        ("image_bundle", data.blobs(20), {"backbone": "resnet18"}, "--backbone cannot be"),
        ("image_bundle", data.trips(), {}, "was given a table"),
        ("backbone_bundle", cloth(20), {"backbone": "resnet18"}, "trained with tiny.onnx"),
        ("backbone_bundle", cloth(20), {"image_size": 64}, "keeps its size, 32 × 48"),
    ],
)
def test_what_cannot_be_the_parents_is_refused(request, bundle, pictures, options, said, dry_run):
    with pytest.raises(vaeserve.InputError, match=said):
        vaeserve.train(
            pictures, start_from=request.getfixturevalue(bundle), dry_run=dry_run, **options
        )


def test_a_bundle_gives_its_backbone_back(backbone_bundle, backbone_file):
    given, taken = open_backbone(backbone_file, (32, 48)), backbone_of(read_bundle(backbone_bundle))
    assert (taken.size, taken.grid, taken.channels) == (given.size, given.grid, given.channels)
    first, second = (onnx.printer.to_text(own.model.graph) for own in (given, taken))
    assert first == second.replace('[""] ', "")  # a node's name may be empty, or absent


def test_the_pictures_that_validated_the_parent_validate_again(backbone_bundle, backbone_file):
    parent = recipe_of(cloth(60), backbone=backbone_file, image_size=(32, 48))
    list(parent.prepared())
    parent.dataset.split = parent.split()
    child, _ = started(cloth(60)[::-1], backbone_bundle)
    assert set(59 - child.division[1].validation) == set(parent.division[1].validation)


@pytest.mark.parametrize("is_folder", [False, True])
def test_patches_start_with_the_parents_embeddings(backbone_bundle, tmp_path, is_folder):
    pictures = cloth(12, 70, 50, seed=1)[..., 0]
    given = saved(pictures, tmp_path) if is_folder else pictures
    recipe, vae = started(given, backbone_bundle)
    found = means(vae, recipe.dataset.rows(slice(None))).reshape(12, -1, vae.latent).mean(1)
    expected = vaeserve.load(backbone_bundle).encode(given).mean[recipe._used]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@long
def test_a_backbone_with_a_branch_is_handed_down_without_its_file(backbone_file, tmp_path):
    model = onnx.load(backbone_file)
    made = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)
    branch = helper.make_graph([helper.make_node("Tanh", ["sums"], ["out"])], "branch", [], [made])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "always"))
    model.graph.node[1].CopyFrom(
        helper.make_node("If", ["always"], ["bent"], then_branch=branch, else_branch=branch)
    )
    model.graph.node.append(helper.make_node("Add", ["sums", "bent"], ["features"]))
    onnx.save(model, file := tmp_path / "branching.onnx")
    vaeserve.train(cloth(30), tmp_path / "0", backbone=file, image_size=32, progress=False)
    file.unlink()
    for age in (1, 2):
        options = {"start_from": tmp_path / str(age - 1), "progress": False}
        model = vaeserve.train(cloth(30, seed=age) + 20 * age, tmp_path / str(age), **options)
    good = cloth(40, seed=9) + 40
    assert np.mean(model.elbo(good).p_value <= 0.1) < 0.3
    assert (model.elbo(stained(good, 2, 3)).p_value <= 0.1).all()
    assert model.describe()["parent"]["embedding_correlation"] > 0.8
    assert len({(tmp_path / age / WEIGHTS).stat().st_size for age in "012"}) == 1
