"""The score goes by what can be seen, whatever the likelihood makes of exact grey levels."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import multivariate_normal

from vaeserve_model.data.sets import Images
from vaeserve_model.kinds.picture.nn.alarm import Surprise
from vaeserve_model.kinds.picture.nn.blemishes import Density, Surroundings
from vaeserve_training.fit.terms import terms_of
from vaeserve_training.recipes import recipe_for
from vaeserve_training.recipes.picture.alarm import picture_alarm
from vaeserve_training.settings import Settings


def cloths(count, seed):
    """Rough, light rectangles on a ground that is exactly black."""
    random, pictures = np.random.default_rng(seed), np.zeros((count, 20, 20))
    for picture in pictures:
        top, left, bottom, right = random.integers(2, 5, 4)
        cloth = picture[top:-bottom, left:-right]
        cloth[:] = random.normal(random.uniform(120, 235), random.uniform(6, 14), cloth.shape)
    return pictures.clip(0, 255).astype(np.uint8)


def rows(pictures):
    return (pictures.reshape(len(pictures), -1) / 255).astype(np.float32)


def as_jpeg(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.asarray(Image.open(file))


FRESH = cloths(100, 2)
PATCHED = FRESH.copy()
PATCHED[:, 7:13, 6:12] = 255


@pytest.fixture(scope="module")
def vae():
    """Untrained, as a pyramid starts out able to draw its pictures."""
    settings, seen = Settings(), cloths(400, 0)
    recipe = recipe_for(Images(seen), settings)
    vae = recipe.build(recipe.design(settings, len(seen))).requires_grad_(False)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        vae.alarm = picture_alarm(vae, recipe.schema, rows(seen), rows(cloths(150, 1)), 1)
    return vae


def scores(vae, pictures):
    x = torch.from_numpy(rows(pictures))
    return vae.alarm(x, *terms_of(vae, x, 1)).numpy()


@pytest.mark.parametrize(
    "changed",
    [np.maximum(FRESH, 1), np.minimum(FRESH, 253) + 2, np.stack([as_jpeg(p) for p in FRESH])],
    ids=["black raised", "brighter", "jpeg"],
)
def test_a_change_too_faint_to_see_is_ordinary(vae, changed):
    found = scores(vae, changed)
    assert np.mean(found > np.quantile(scores(vae, FRESH), 0.95)) < 0.2
    assert found.max() < scores(vae, np.full_like(FRESH[:1], 255))[0]


def test_a_flat_patch_is_flagged_and_lights_a_map_that_is_otherwise_dark(vae):
    assert np.mean(scores(vae, PATCHED) > np.quantile(scores(vae, FRESH), 0.95)) > 0.9
    usual, lit = (
        Surprise(vae)(torch.from_numpy(rows(pictures)), None)["improbability"].reshape(-1, 20, 20)
        for pictures in (FRESH, PATCHED)
    )
    assert (usual == 0).float().mean() > 0.9
    assert (lit[:, 7:13, 6:12].amax((1, 2)) == lit.amax((1, 2))).float().mean() > 0.9
    assert lit.amax((1, 2)).median() > usual.max()


@pytest.mark.parametrize("shape", [(7, 14, 3), (1, 9, 1), (2, 1, 2), (1, 1, 1)])
def test_each_pixel_is_described_by_the_windows_around_it(shape):
    pictures = np.random.default_rng(0).random((20, *shape), np.float32)
    x, colours = torch.from_numpy(pictures).flatten(1), shape[2]
    found = Surroundings(shape, False, x)(x[:1]).reshape(*shape[:2], 3, -1).numpy()
    for down, across, size in np.ndindex(*shape[:2], 3):
        side = (3, 6, 12)[size]
        top = max(0, min(down - side // 2, shape[0] - side))
        left = max(0, min(across - side // 2, shape[1] - side))
        window = pictures[0, top : top + side, left : left + side]
        steps = [abs(np.diff(window, axis=a)).mean() for a in (0, 1) if shape[a] > 1]
        own = found[down, across, size]
        np.testing.assert_allclose(own[:colours], window.mean((0, 1)), atol=1e-5)
        assert own[-1] == pytest.approx(np.log(1 / 255 + np.mean(steps or 0)), abs=1e-4)


def test_the_density_is_that_of_a_mixture_of_gaussians():
    random = np.random.default_rng(0)
    means = random.normal(size=(2, 3))
    roots = np.triu(random.normal(size=(2, 3, 3))) + 3 * np.eye(3)
    weights, points = np.array([0.3, 0.7]), random.normal(size=(5, 3))
    density = Density(*map(torch.tensor, (weights * np.linalg.det(roots), means, roots)))
    expected = sum(
        weight * multivariate_normal(mean, np.linalg.inv(root @ root.T)).pdf(points)
        for weight, mean, root in zip(weights, means, roots, strict=True)
    )
    found = density(torch.tensor(points).float()) + 1.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(found, -np.log(expected), rtol=1e-4)
