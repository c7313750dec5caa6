"""The score of a patch, against distances and densities that are worked out another way."""

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.patches.nn.alarm import misfit_of
from vaeserve_model.kinds.patches.nn.looks import ACROSS, Looks, rows_of, surroundings_of
from vaeserve_training.recipes.patches import looks as fitting
from vaeserve_training.recipes.patches.alarm import Folds, count_far_out
from vaeserve_training.recipes.patches.design import LIKELIHOOD, patch_design, patch_vae
from vaeserve_training.recipes.patches.looks import farthest_first, fit_looks, shared_means
from vaeserve_training.recipes.patches.patches import Patches
from vaeserve_training.settings import Settings

DEPTH, GRID = 12, (10, 15)
SURFACE, CORNER, DEFECT = torch.eye(DEPTH)[:3, :, None, None]


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_LOOKS", 256)  # for speed
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def maps(count):
    """Of one surface, with a corner of another look."""
    clean = SURFACE.repeat(count, 1, *GRID)
    clean[:, :, :1, :1] = CORNER
    return clean + 0.03 * torch.randn(clean.shape)


def patches_of(maps):
    views = (view(maps).reshape(len(maps), -1, DEPTH) for view in (rows_of, surroundings_of))
    return Patches(*(view.numpy() for view in views), GRID)


def untrained_vae():
    schema, settings = PictureKind(shape=(1, 1, DEPTH), likelihood=LIKELIHOOD), Settings()
    rows = rows_of(maps(4)).numpy()
    return patch_vae(schema, rows, patch_design(DEPTH, settings, len(rows)), settings)


def folds_of(pictures):
    list((folds := Folds(patches_of(pictures))).fitted())
    return folds


def scored(training, pictures):
    """The last four training pictures only validate."""
    vae = untrained_vae()
    alarm = folds_of(training).alarm(vae, *np.split(np.arange(len(training)), [-4]))
    seen = vae.likelihood.observe(rows := rows_of(pictures))
    return alarm(rows, surroundings_of(pictures), misfit_of(vae, seen, vae.encode(seen)))


def test_the_distance_is_to_the_nearest_look_whatever_a_patchs_length():
    axes = torch.linalg.qr(torch.randn(DEPTH, 4)).Q.T
    centre, points, patches = 0.1 * torch.randn(DEPTH), 0.3 * torch.randn(9, 4), torch.randn(50, 12)
    unit = (patches / patches.norm(dim=1, keepdim=True)).numpy()
    metric = axes.T @ axes + ACROSS * (torch.eye(DEPTH) - axes.T @ axes)
    expected = cdist(unit, centre + points @ axes, "mahalanobis", VI=metric).min(1)
    for light in (1e-3, 1, 1e4):
        np.testing.assert_allclose(Looks(centre, axes, points)(light * patches), expected, 1e-4)


def test_surroundings_are_the_mean_of_the_neighbours_that_exist():
    own = torch.randn(2, 3, 4, 5)
    sums, counts = (
        ndimage.uniform_filter(x, (1, 1, 3, 3), mode="constant") for x in (own, 0 * own + 1)
    )
    expected = (sums / counts).transpose(0, 2, 3, 1).reshape(-1, 3)
    np.testing.assert_allclose(surroundings_of(own), expected, atol=1e-6)


def test_the_axes_are_the_principal_ones(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_AXES", 3)
    rows = 5 + torch.randn(200, DEPTH) @ torch.randn(DEPTH, DEPTH)
    (centre, axes), exact = fitting.principal_axes(rows), PCA(3).fit(rows.double())
    np.testing.assert_allclose(centre, exact.mean_, 1e-5)
    np.testing.assert_allclose(axes.T @ axes, exact.components_.T @ exact.components_, atol=1e-4)


def test_seeds_cover_the_points_about_as_well_as_exact_greedy_choice():
    points = torch.randn(3000, 3) * torch.rand(3000, 1) ** 3
    exact, gaps = [], np.full(len(points), np.inf)
    for _ in range(150):
        exact.append(gaps.argmax())
        gaps = np.minimum(gaps, cdist(points, points[exact[-1], None])[:, 0])
    chosen = points[farthest_first(points, 150)]
    assert len(chosen) == 150
    assert pdist(chosen).min() > 0
    assert cdist(points, chosen).min(1).max() < 1.1 * gaps.max()


def test_a_look_takes_one_patch_from_each_of_two_pictures():
    points = torch.tensor([[0, 0.1], [9, 1], [2, 9], [3, 3.5], [50, 60], [4, 9]])[..., None]
    assert shared_means(points, torch.zeros(1, 1)).item() == (0 + 1) / 2


def test_no_look_is_a_training_patch():
    pictures = torch.randn(8, 30, DEPTH)
    looks = fit_looks(pictures, np.arange(8))
    points = looks.centre + (looks.slopes / -2) @ looks.axes
    assert cdist(points, pictures.flatten(0, 1), "cosine").min() > 0.01


def test_the_misfit_is_minus_the_elbo_at_the_posteriors_mean():
    vae, rows = untrained_vae(), rows_of(maps(1))
    q = vae.encode(seen := vae.likelihood.observe(rows))
    normal = vae.likelihood.describe(vae.decode(q.mean))
    density = stats.norm.logpdf(rows, normal["mean"], normal["scale"]).sum(1)
    kl = (q.variance() + q.mean**2 - 1 - q.variance().log()).sum(1).numpy() / 2
    np.testing.assert_allclose(misfit_of(vae, seen, q), kl - density, atol=1e-3, rtol=1e-4)


def test_the_map_is_near_zero_but_at_a_defect_and_the_score_is_its_worst_patches():
    pictures = maps(3)
    pictures[2, :, 6:7, 9:10] = DEFECT
    score, surprise = scored(maps(16), pictures)
    assert abs(surprise[:2].median()) < 0.2
    assert surprise[2].argmax() == 6 * GRID[1] + 9
    assert score[2] > 3 * score[:2].max()
    np.testing.assert_allclose(score, np.sort(surprise.flatten(1))[:, -3:].mean(1), 1e-5)


def test_a_defect_in_a_training_picture_is_still_found_and_can_be_left_out():
    training, pictures = maps(20), maps(1)
    pictures[:, :, 4:7, 4:7] = DEFECT
    clean, _ = scored(training, pictures)
    assert count_far_out(folds_of(training).oddness()) == 0
    training[7, :, 4:7, 4:7] = DEFECT
    assert scored(training, pictures)[0] > 0.4 * clean
    oddness = folds_of(training).oddness()
    assert (count_far_out(oddness), oddness.argmax()) == (1, 7)


def test_a_training_picture_scores_as_a_new_one_would_and_never_vouches_for_itself():
    def marked(count):
        """Each picture has a mark that is a little its own."""
        pictures = maps(count)
        pictures[:, :, 4:6, 4:6] += 0.2 * torch.randn(count, DEPTH, 1, 1)
        return pictures

    training, places = marked(40), np.arange(40)
    wholes = map(patches_of(training).of, places)
    own, _ = folds_of(training).scored(untrained_vae(), places[:-4], places[-4:], places, wholes)
    new, again = scored(training, torch.cat([marked(100), training[:-4]]))[0].split(100)
    assert stats.ks_2samp(own, new).pvalue > 0.05
    assert stats.ks_2samp(own, again).pvalue < 0.001


@pytest.mark.parametrize("value", [0, 1])
def test_pictures_that_never_vary_give_finite_scores(value):
    flat = torch.full((10, DEPTH, *GRID), float(value))
    assert scored(flat, torch.cat([flat[:1], maps(1)]))[1].isfinite().all()


@pytest.mark.parametrize(
    ("highest", "expected"),
    [([3, 2.5], 0), ([40, 2.5], 1), ([30, 40], 2), ([40, 30, 20], 2)],
)
def test_only_a_few_plainly_odd_pictures_are_far_out(highest, expected):
    assert count_far_out(np.r_[highest, np.linspace(1, 2, 18)]) == expected
