"""From the patches of a picture to its map and its anomaly score."""

import math

import torch
from torch import Tensor, nn

from vaeserve_model.kinds.patches.nn.looks import Looks
from vaeserve_model.nn.posteriors import Posterior
from vaeserve_model.nn.row import Observation
from vaeserve_model.nn.vae import VAE

WORST_SHARE = 0.02  # of a picture's patches, whose mean is its score


class PatchAlarm(nn.Module):
    """A patch's surprise is a weighted sum of three parts, each less its usual value.

    Its own distance from ordinary looks finds small defects, and that of its surroundings finds
    wide and faint ones. Its misfit to the VAE also sees the length of its features.
    """

    def __init__(
        self, grid: tuple[int, int], own: Looks, around: Looks, usual: Tensor, weights: Tensor
    ) -> None:
        super().__init__()
        self.grid, self.own, self.around = grid, own, around
        self.usual, self.weights = nn.Buffer(usual), nn.Buffer(weights)

    def forward(
        self, patches: Tensor, surroundings: Tensor, misfit: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each picture's score, and its map as [pictures, *grid]. The inputs have a row a patch."""
        parts = torch.stack([self.own(patches), self.around(surroundings), misfit], 1)
        surprise = ((parts - self.usual) * self.weights).sum(1).reshape(-1, math.prod(self.grid))
        return worst(surprise), surprise.reshape(-1, *self.grid)


def misfit_of(vae: VAE, seen: Observation, q: Posterior) -> Tensor:
    """Minus the ELBO, with z at its posterior's mean: no request's draws can move an alert."""
    return -vae.terms(seen, q, torch.zeros(1, vae.latent)).elbo()


def worst(values: Tensor) -> Tensor:
    """[pictures, patches] -> [pictures]"""
    return values.topk(math.ceil(WORST_SHARE * int(values.shape[1])), 1).values.mean(1)
