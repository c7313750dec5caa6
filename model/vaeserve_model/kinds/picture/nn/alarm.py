"""A picture's anomaly score. The ELBO is a poor one: a plain picture is likely under any model."""

import torch
from torch import Tensor, nn

from vaeserve_model.kinds.picture.nn.blemishes import LEVEL, BlemishScan, Density, Surroundings
from vaeserve_model.nn.alarms.base import Alarm
from vaeserve_model.nn.graphs import Graph, Outputs
from vaeserve_model.nn.vae import VAE

VISIBLE = 4 * LEVEL  # a difference that begins to show


def statistics(surroundings: Surroundings, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
    """A few numbers for each picture, none of which a change too faint to see moves far.

    That rules out the likelihood of grey pixels, which stakes thousands of nats on exact levels.
    """
    steps = torch.cat([own.flatten(1) for own in surroundings.steps(x).values()], 1)
    found = [(1 + kl).log(), steps.mean(1)]
    if surroundings.binary:
        return torch.stack([*found, per_feature.mean(1)], 1)
    faint_edges, strong_edges = (VISIBLE + steps).log().mean(1), steps.square().mean(1).sqrt()
    lightness = (VISIBLE + x.abs()).log().mean(1)  # it shows a haze over what should be black
    return torch.stack([*found, faint_edges, strong_edges, lightness], 1)


class PictureAlarm(Alarm):
    """The largest of three parts: how rare the picture is, and the two measures of a blemish.

    The first is how rare a few of its statistics are together (Morningstar et al., 2021). Their
    density is a mixture of Gaussians, so too low a value counts as much as too high a one.
    """

    def __init__(self, scan: BlemishScan, density: Density) -> None:
        super().__init__()
        self.scan, self.density = scan, density
        self.usual, self.spread = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.ones(3))

    @property
    def values_per_row(self) -> int:
        return 3 * self.scan.pixels * len(self.scan.density.offsets)

    def more_graphs(self, vae: VAE) -> dict[str, Graph]:
        return {"surprise": Surprise(vae)}

    def parts(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        rarity = self.density.forward(statistics(self.scan.surroundings, x, per_feature, kl))
        return torch.stack([rarity, *(own.flatten(1).amax(1) for own in self.scan.forward(x))], 1)

    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        return ((self.parts(x, per_feature, kl) - self.usual) / self.spread).amax(1)


class Surprise(Graph):
    """Where a picture has blemishes: each pixel's nats beyond the ordinary, split among colours."""

    def forward(self, x: Tensor, per_feature: Tensor) -> Outputs:
        assert isinstance(self.vae.alarm, PictureAlarm)
        scan = self.vae.alarm.scan
        colours = scan.surroundings.shape[2]
        beyond = scan.heat(x) / colours
        return {"improbability": torch.stack([beyond] * colours, 2).flatten(1)}
