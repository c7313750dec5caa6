"""A picture's anomaly score. The ELBO is a poor one: a plain picture is likely under any model."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from vaeserve_model.kinds.picture.kind import PictureKind
from vaeserve_model.kinds.picture.nn.pyramid import PyramidDecoder
from vaeserve_model.nn.alarms.base import FARTHEST, Alarm
from vaeserve_model.nn.graphs import Graph, Outputs
from vaeserve_model.nn.vae import VAE

MOST_AXES, PICTURES_AN_AXIS = 64, 8
WINDOWS = (3, 6, 12)  # pixels a side
LEAST_SPREAD = 1 / 255


class BlemishScan(nn.Module):
    """How much brighter or darker each small window is than the rest of the picture suggests.

    A VAE fine enough to draw a small defect hardly minds it. So the suggestion comes from a model
    that cannot draw one: probabilistic PCA with few axes (Tipping and Bishop, 1999).
    """

    def __init__(self, shape: tuple[int, int, int], x: Tensor, others: Tensor) -> None:
        """The axes come from the ordinary pictures `x`, and the usual deviations from `others`."""
        super().__init__()
        self.shape, self.centre = shape, nn.Buffer(x.mean(0))
        count = max(1, min(MOST_AXES, min(x.shape) // PICTURES_AN_AXIS))
        _, strengths, axes = torch.pca_lowrank(x, count, niter=4)
        variances = strengths.square() / len(x)
        noise = (x.var(0, correction=0).sum() - variances.sum()) / max(1, x.shape[1] - count)
        kept = (1 - noise / variances.clamp(min=1e-12)).clamp(0, 1)
        self.axes = nn.Buffer(axes * kept.sqrt())
        spreads = torch.stack([means.std() for means in self._means(others)])
        self.spreads = nn.Buffer(spreads.clamp(LEAST_SPREAD))

    def forward(self, x: Tensor) -> Tensor:
        """For each value, the largest deviation of a window around it, in standard deviations."""
        deviations = torch.stack(self._means(x), 1).abs() / self.spreads[:, None]
        return deviations.amax(1)

    def _means(self, x: Tensor) -> list[Tensor]:
        centred = x - self.centre
        residual = centred - centred @ self.axes @ self.axes.T
        picture = residual.reshape(-1, *self.shape).permute(0, 3, 1, 2)
        means = (avg_pool2d(pad(picture, [n // 2, (n - 1) // 2] * 2), n, 1) for n in WINDOWS)
        return [mean.permute(0, 2, 3, 1).flatten(1) for mean in means]


class PictureAlarm(Alarm):
    """The larger of two parts: the picture is rare as a whole, or it has a blemish.

    The first is how rare a few of its statistics are together (Morningstar et al., 2021). Their
    density is a mixture of Gaussians, so too low a value counts as much as too high a one.
    """

    def __init__(self, schema: PictureKind, x: Tensor, others: Tensor) -> None:
        super().__init__()
        self.shape = schema.shape[0], schema.shape[1], schema.channels
        self.binary, self.scan = schema.traits.binary, BlemishScan(self.shape, x, others)
        self.usual, self.spread = nn.Buffer(torch.zeros(2)), nn.Buffer(torch.ones(2))

    def more_graphs(self, vae: VAE) -> dict[str, Graph]:
        return {"surprise": Surprise(vae)}

    def set_density(self, heights: Tensor, means: Tensor, whiteners: Tensor) -> None:
        """Each component's peak, its centre, and the matrix that makes it N(0, I)."""
        self.log_heights = nn.Buffer(heights.log().float())
        self.means, self.whiteners = nn.Buffer(means.float()), nn.Buffer(whiteners.float())

    def statistics(self, x: Tensor, per_feature: Tensor, kl: Tensor, blemish: Tensor) -> Tensor:
        """The ELBO's two terms, the strength and the code length of the edges, and the blemish."""
        picture = x.reshape(-1, *self.shape)
        pairs = (picture[:, 1:], picture[:, :-1]), (picture[:, :, 1:], picture[:, :, :-1])
        first, second = (
            torch.cat([side.flatten(1) for side in sides], 1) for sides in zip(*pairs, strict=True)
        )
        terms = [per_feature.sum(1), (1 + kl).log()]
        if self.binary:  # a grey pixel stands for its random binarisations
            return torch.stack([*terms, (first + second - 2 * first * second).sum(1)], 1)
        steps = (first - second).abs()
        edges = [steps.sum(1), (1 + 255 * steps).log().sum(1)]
        return torch.stack([*terms, *edges, (1 + blemish).log()], 1)

    def parts(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        blemish = self.scan.forward(x).amax(1)
        offsets = self.statistics(x, per_feature, kl, blemish).unsqueeze(1) - self.means
        white = (offsets.unsqueeze(3) * self.whiteners).sum(2).clamp(-FARTHEST, FARTHEST)
        rarity = -(self.log_heights - white.square().sum(2) / 2).logsumexp(1)
        return torch.stack([rarity, blemish], 1)

    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        return ((self.parts(x, per_feature, kl) - self.usual) / self.spread).amax(1)


class Surprise(Graph):
    """Where a picture is unusual, in nats for each value. It takes what `Score` gave."""

    def forward(self, x: Tensor, per_feature: Tensor) -> Outputs:
        vae = self.vae
        assert isinstance(vae.alarm, PictureAlarm)
        improbability = vae.alarm.scan.forward(x).square() / 2 - per_feature
        if isinstance(vae.decoder, PyramidDecoder):  # its grids draw a defect, and pay for it
            q = vae.encode(vae.likelihood.observe(x))
            improbability += vae.decoder.layout.over_pixels(q.mean.square() + q.variance()) / 2
        return {"improbability": improbability}
