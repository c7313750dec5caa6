"""Fitting the anomaly score, and scoring each training picture as if it were new.

The pictures are dealt into folds, and each is measured against the looks of the other folds
(cross-conformal prediction; Vovk, 2015). So the same pictures both teach and calibrate.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.kinds.patches.nn.alarm import PatchAlarm, misfit_of, worst
from vaeserve_model.kinds.patches.nn.looks import NEAREST, Looks
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.recipes.patches.looks import fit_looks, some_patches
from vaeserve_training.recipes.patches.patches import Patches, Views

FOLDS = 5
SHARES = (4 / 9, 4 / 9, 1 / 9)  # of a patch's own distance, its surroundings', and its misfit
LEAST_SPREADS = (NEAREST, NEAREST, 1.0)  # for pictures so alike that these hardly vary
SCALING_PATCHES = 4096  # from which the misfit's usual value and spread are learnt
# A picture is far out if it passes the median by so many median deviations, and by so much.
FAR_DEVIATIONS, FAR_SCORE = 9, 2.0
MOST_FAR_OUT = 0.1  # of the pictures


class Folds:
    """A picture is known by its place in `kept`. They are in random order, and dealt in turn."""

    def __init__(self, kept: Patches) -> None:
        self._kept = kept
        self._looks: list[tuple[Looks, Looks]] = []
        self._distances = torch.empty(2, *kept.features.shape[:2])

    def fitted(self) -> Iterator[str]:
        """It yields how far it has come."""
        places = np.arange(len(self._kept.features))
        for fold in range(FOLDS):
            yield f"Comparing the pictures with each other: round {fold + 1} of {FOLDS}"
            self._looks.append(self._looks_of(places[places % FOLDS != fold]))
            for part, view, looks in zip(
                self._distances, self._kept.views, self._looks[fold], strict=True
            ):
                for place in places[fold::FOLDS]:
                    part[place] = looks(view[place])

    def oddness(self) -> Array:
        """Each picture's anomaly score, but for the misfit, as there is no VAE yet."""
        usual, weights = scales(*self._distances)
        return worst(((self._distances.movedim(0, 2) - usual) * weights).sum(2)).numpy()

    @torch.no_grad()
    def alarm(self, vae: VAE, learnt: Array, unseen: Array) -> PatchAlarm:
        """For new pictures. The looks come from those that the VAE has `learnt`."""
        return PatchAlarm(self._kept.grid, *self._looks_of(learnt), *self._scales(vae, unseen))

    @torch.no_grad()
    def scored(
        self, vae: VAE, learnt: Array, unseen: Array, places: Array, wholes: Iterable[Views]
    ) -> tuple[Array, Array]:
        """The scores and maps of the pictures at some `places`. `wholes` has all their patches.

        A VAE fits the pictures that it has learnt better, so their misfit has a scale of its own.
        """
        if_learnt, if_not = self._scales(vae, learnt), self._scales(vae, unseen)
        maps = torch.empty(len(places), *self._kept.grid)
        for place, (patches, surroundings), into in zip(places, wholes, maps, strict=True):
            own, around = self._looks[place % FOLDS]
            usual, weights = if_learnt if place in learnt else if_not
            alarm = PatchAlarm(self._kept.grid, own, around, usual, weights)
            into[:] = alarm(patches, surroundings, _misfit(vae, patches))[1][0]
        return worst(maps.flatten(1)).numpy(), maps.numpy()

    def _looks_of(self, pictures: Array) -> tuple[Looks, Looks]:
        own, around = (fit_looks(view, pictures) for view in self._kept.views)
        return own, around

    def _scales(self, vae: VAE, pictures: Array) -> tuple[Tensor, Tensor]:
        """With the misfit as it is in those pictures."""
        patches = some_patches(self._kept.views[0], pictures, SCALING_PATCHES)
        return scales(*self._distances, _misfit(vae, patches))


def scales(*parts: Tensor) -> tuple[Tensor, Tensor]:
    """The usual value and the weight of each part of a patch's surprise, from ordinary values."""
    usual, high = torch.stack([part.quantile(torch.tensor(CENTILES)) for part in parts], 1)
    shares, least = torch.tensor([SHARES, LEAST_SPREADS])[:, : len(parts)]
    return usual, shares / (high - usual).maximum(least)


def count_far_out(oddness: Array) -> int:
    """How many of the oddest pictures are plainly unlike the rest."""
    median = np.median(oddness)
    fence = median + max(FAR_DEVIATIONS * np.median(abs(oddness - median)), FAR_SCORE)
    return min(int((oddness > fence).sum()), int(MOST_FAR_OUT * len(oddness)))


def _misfit(vae: VAE, patches: Tensor) -> Tensor:
    seen = vae.likelihood.observe(patches)
    return misfit_of(vae, seen, vae.encode(seen))
