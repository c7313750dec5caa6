"""Fitting the anomaly score to ordinary pictures, and finding the pictures that are not."""

import math

import numpy as np
import torch

from vaeserve_model.data.rows import random_part
from vaeserve_model.kinds.patches.nn.alarm import PatchAlarm, misfit_of, worst
from vaeserve_model.kinds.patches.nn.looks import NEAREST
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.recipes.patches.looks import fit_looks
from vaeserve_training.recipes.patches.patches import Patches

SHARES = (4 / 9, 4 / 9, 1 / 9)  # of a patch's own distance, its surroundings', and its misfit
LEAST_SPREADS = (NEAREST, NEAREST, 1.0)  # for pictures so alike that these hardly vary
SCALING_PATCHES = 4096  # from which each part's usual value and spread are learnt
# A score is far out if it passes the median by so many median deviations, and by so much.
FAR_DEVIATIONS, FAR_SCORE = 18, 3.0
MOST_FAR_OUT = 0.1  # of the calibrating pictures


@torch.no_grad()
def suspects(seen: Patches, share: float) -> Array:
    """The places of the `share` of pictures that lie farthest from the ordinary looks."""
    oddness = torch.zeros(len(seen.features))
    if count := int(share * len(oddness)):
        for pictures in map(torch.from_numpy, (seen.features, seen.surroundings)):
            looks = fit_looks(pictures)
            oddness += worst(torch.stack([looks.forward(own) for own in pictures])).log()
    return oddness.topk(count).indices.numpy()


@torch.no_grad()
def patch_alarm(vae: VAE, seen: Patches, unseen: Patches) -> PatchAlarm:
    """The looks come from `seen`, as the VAE did, and the scale of each part from `unseen`."""
    own, around = (fit_looks(torch.from_numpy(view)) for view in (seen.features, seen.surroundings))
    patches, surroundings = (
        torch.from_numpy(random_part(view.reshape(-1, view.shape[2]), SCALING_PATCHES))
        for view in (unseen.features, unseen.surroundings)
    )
    observed = vae.likelihood.observe(patches)
    parts = own(patches), around(surroundings), misfit_of(vae, observed, vae.encode(observed))
    usual, high = torch.stack(parts).quantile(torch.tensor(CENTILES), 1)
    weights = torch.tensor(SHARES) / (high - usual).maximum(torch.tensor(LEAST_SPREADS))
    return PatchAlarm(seen.grid, own, around, usual, weights)


def ordinary_scores(scores: Array) -> Array:
    """The calibrating pictures' scores, ascending, with those far out lowered to the next highest.

    A plainly defective picture among them would keep milder defects from the lowest p-value.
    Leaving it out would raise that p-value, so it keeps its place.
    """
    scores, median = np.sort(scores), np.median(scores)
    fence = median + max(FAR_DEVIATIONS * np.median(abs(scores - median)), FAR_SCORE)
    far_out = min(int((scores > fence).sum()), math.ceil(MOST_FAR_OUT * len(scores)))
    return scores.clip(max=scores[-1 - far_out])
