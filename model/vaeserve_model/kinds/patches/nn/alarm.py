"""From the patches of a picture to its map and its anomaly score."""

import math

import torch
from torch import Tensor, nn

from vaeserve_model.nn.vae import VAE, Terms

WORST_SHARE = 0.01  # of a picture's patches, whose mean is its score


class PatchAlarm(nn.Module):
    """A patch's surprise is how far its ELBO falls short of the usual one."""

    def __init__(self, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        self.usual, self.spread = nn.Buffer(torch.zeros(())), nn.Buffer(torch.ones(()))

    def forward(self, vae: VAE, patches: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
        """Each picture's score, and its map as [pictures, height, width].

        `patches` is [pictures × rows × columns, channels], and `terms` are the VAE's for them.
        """
        count = math.prod(self.grid)
        surprise = ((-terms.elbo() - self.usual) / self.spread).reshape(-1, count)
        worst = surprise.topk(math.ceil(WORST_SHARE * count), 1).values
        return worst.mean(1), surprise.reshape(-1, *self.grid)
