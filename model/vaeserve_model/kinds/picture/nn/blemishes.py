"""Finding small defects. A VAE that is fine enough to draw one hardly minds it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from vaeserve_model.nn.alarms.base import FARTHEST

MOST_AXES, PICTURES_AN_AXIS = 64, 8
WINDOWS = (3, 6, 12)  # pixels a side
LEVEL = 1 / 255  # the least difference that counts
ORDINARY_PIXELS = 0.99  # the share of ordinary pictures' pixels that hold no surprise


class Density(nn.Module):
    """A mixture of Gaussians: each one's peak, its centre, and the matrix that makes it N(0, I)."""

    def __init__(self, heights: Tensor, means: Tensor, whiteners: Tensor) -> None:
        super().__init__()
        self.log_heights = nn.Buffer(heights.log().float())
        self.centre = nn.Buffer(means[0].float())  # taken off first, to spare float32's digits
        self.whiteners = nn.Buffer(whiteners.transpose(0, 1).flatten(1).float())
        offsets = (means - self.centre).unsqueeze(1) @ whiteners
        self.offsets = nn.Buffer(offsets.flatten().float())

    def forward(self, points: Tensor) -> Tensor:
        """[count, dimensions] -> [count]: minus the log density, but for a constant."""
        white = (points - self.centre).clamp(-FARTHEST, FARTHEST) @ self.whiteners - self.offsets
        squares = white.square().reshape(-1, len(self.log_heights), len(self.centre)).sum(2)
        return -(self.log_heights - squares / 2).logsumexp(1)


class Surroundings(nn.Module):
    """What small, middling and large windows around each pixel are like.

    A window is described by its colour, its roughness, and how far its colour is from what the rest
    of the picture suggests. The suggestion comes from a model that cannot draw a small defect:
    probabilistic PCA with few axes (Tipping and Bishop, 1999).
    """

    def __init__(self, shape: tuple[int, int, int], binary: bool, x: Tensor) -> None:
        """The axes come from the ordinary pictures `x`."""
        super().__init__()
        self.shape, self.binary, self.centre = shape, binary, nn.Buffer(x.mean(0))
        self.is_residual = torch.tensor([*[0] * shape[2], *[1] * shape[2], 0] * len(WINDOWS))
        self.size = len(self.is_residual)
        count = max(1, min(MOST_AXES, min(x.shape) // PICTURES_AN_AXIS))
        _, strengths, axes = torch.pca_lowrank(x, count, niter=4)
        variances = strengths.square() / len(x)
        noise = (x.var(0, correction=0).sum() - variances.sum()) / max(1, x.shape[1] - count)
        kept = (1 - noise / variances.clamp(min=1e-12)).clamp(0, 1)
        self.axes = nn.Buffer(axes * kept.sqrt())

    def forward(self, x: Tensor) -> Tensor:
        """[pictures, values] -> [pictures × pixels, size]"""
        centred = x - self.centre
        residual = centred - centred @ self.axes @ self.axes.T
        colours = torch.cat([self._planes(x), self._planes(residual)], 1)
        steps, found = self.steps(x), []
        for side in WINDOWS:
            roughness = torch.stack([self.means(own, side, axis) for axis, own in steps.items()])
            found += [self.means(colours, side), (LEVEL + roughness.mean(0)).log()]
        return torch.cat(found, 1).permute(0, 2, 3, 1).reshape(-1, self.size)

    def steps(self, x: Tensor) -> dict[int | None, Tensor]:
        """How much each pixel differs from the next, along each axis that has a next."""
        planes, steps = self._planes(x), dict[int | None, Tensor]()
        for axis, length in enumerate(self.shape[:2]):
            if length > 1:
                first, second = (planes.narrow(2 + axis, start, length - 1) for start in (0, 1))
                # To a binary model, a grey pixel stands for its random binarisations.
                step = first + second - 2 * first * second if self.binary else first - second
                steps[axis] = step.abs().mean(1, keepdim=True)
        return steps or {None: 0 * planes[:, :1]}

    def _planes(self, x: Tensor) -> Tensor:
        return x.reshape(-1, *self.shape).permute(0, 3, 1, 2)

    def means(self, planes: Tensor, side: int, between: int | None = None) -> Tensor:
        """Over each pixel's window, which is moved inwards where it would cross the edge.

        Steps lie `between` pixels along one axis, so a window holds one fewer of them that way.
        """
        down, across = (min(side, length) for length in self.shape[:2])
        means = avg_pool2d(planes, (down - (between == 0), 1), 1)
        means = avg_pool2d(means, (1, across - (between == 1)), 1)
        return pad(means, [across // 2, (across - 1) // 2, down // 2, (down - 1) // 2], "replicate")


class BlemishScan(nn.Module):
    """Two measures of how unusual each pixel's surroundings are.

    Their improbability judges the windows together, so a flat patch with sharp edges is rare even
    where flat areas and sharp edges are both common. Their deviation is how much brighter or darker
    a window is than the rest of the picture suggests, however rough it is.
    """

    def __init__(self, surroundings: Surroundings, density: Density, usual: Tensor) -> None:
        """`usual` are the surroundings of ordinary pixels, to which the density was fitted."""
        super().__init__()
        self.surroundings, self.density = surroundings, density
        self.pixels = surroundings.shape[0] * surroundings.shape[1]
        self.ordinary = nn.Buffer(density.forward(usual).quantile(ORDINARY_PIXELS))
        self.per_deviation = nn.Buffer(surroundings.is_residual / usual.std(0).clamp(min=LEVEL))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Nats beyond the ordinary, [pictures, pixels], and deviations, with an axis of windows."""
        described = self.surroundings.forward(x)
        improbability = self.density.forward(described) - self.ordinary
        deviations = described.abs() * self.per_deviation
        by_window = deviations.reshape(-1, len(WINDOWS), self.surroundings.size // len(WINDOWS))
        return (
            improbability.reshape(-1, self.pixels),
            by_window.amax(2).reshape(-1, self.pixels, len(WINDOWS)),
        )

    def heat(self, x: Tensor) -> Tensor:
        """[pictures, pixels]: about the geometric mean of the two, in nats, and 0 where ordinary.

        The improbability finds a blemish but spreads past it; the smallest window outlines it.
        """
        improbability, deviations = self.forward(x)
        planes = improbability.relu().reshape(-1, 1, *self.surroundings.shape[:2])
        smooth = self.surroundings.means(planes, WINDOWS[0]).flatten(1)
        return (1 + smooth * deviations[..., 0].square() / 2).sqrt() - 1
