"""Networks for pictures, with latents at several scales (Child, 2021; Vahdat and Kautz, 2020).

The decoder draws a thumbnail, and enlarges it level by level. Each level predicts the mean and the
spread of the details that the enlargement lacks, and its latents say by how many spreads the true
details differ. So z is one flat vector with the prior N(0, I): the global latents, then each grid.

Details reach the picture along fixed principal axes, as in a wavelet flow (Yu et al., 2020). The
networks would need hours to learn a path that is exact to one level in 255.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from vaeserve_model.kinds.picture.nn.convolutions import Residual
from vaeserve_model.kinds.picture.nn.levels import FREE_GLOBALS, Layout, Level
from vaeserve_model.kinds.picture.nn.scales import Enlargement, PatchAxes
from vaeserve_model.nn.likelihoods import Likelihood

GLOBAL_WIDTH = 256
LOG_SPREAD_RANGE = (-5.0, 3.0)
PIXEL_NOISE = 0.02  # in the likelihood's features: the error that the encoder first allows for
FIRST_RAW_SCALE = -2.5  # at which a likelihood that has a scale expects about that error


@dataclass(frozen=True)
class Sketch:
    """The decoder's work so far."""

    picture: Tensor  # [n, colours, *grid], in the likelihood's features
    state: Tensor  # [n, width, *grid]


@dataclass(frozen=True)
class Forecast:
    """What the decoder expects of a level's details, before it sees their latents."""

    sketch: Sketch
    mean: Tensor  # [n, details, *grid]
    log_spread: Tensor
    tail: Tensor

    def details(self, z: Tensor) -> Tensor:
        """Most details are small and a few are edges. Gaussian ones would make speckled samples."""
        return self.mean + self.log_spread.exp() * z * (1 + self.tail * z.abs())

    def latents(self, details: Tensor) -> tuple[Tensor, Tensor]:
        """The z that gives these details exactly, and the log of their slope in z there."""
        deviations = (details - self.mean) * (-self.log_spread).exp()
        slope = (1 + 4 * self.tail * deviations.abs()).sqrt()
        return 2 * deviations / (1 + slope), self.log_spread + slope.log()


class DecoderLevel(nn.Module):
    def __init__(
        self, level: Level, coarse: Tensor, fine: Tensor, width: int, outputs: int
    ) -> None:
        """`coarse` and `fine` are training pictures, as this level takes them and makes them."""
        super().__init__()
        self.level, self.width, self.outputs = level, width, outputs
        self.enlarge = Enlargement(level.grid, level.patch)
        lacking, noise = fine - self.enlarge(coarse), PIXEL_NOISE / level.stride
        self.axes = PatchAxes(lacking, level.patch, level.details, least_unit=noise)
        kernel, is_last = _kernel(level), level.stride == 1
        self.look = nn.Conv2d(coarse.shape[1], width, kernel, padding=kernel // 2)
        self.before = Residual(width, kernel)
        self.expect = _near_zero(nn.Conv2d(width, 3 * level.details, 1))
        self.learn = nn.Conv2d(2 * level.details, width, 1)
        self.after = Residual(width) if is_last else nn.Identity()
        self.grow = nn.ConvTranspose2d(width, outputs, level.patch, stride=level.patch)
        # torch would size these weights by the outputs, as if each summed a whole patch.
        nn.init.normal_(self.grow.weight, std=(0.05 if is_last else 0.5) / math.sqrt(width))

    def forecast(self, sketch: Sketch) -> Forecast:
        state = self.before(sketch.state + self.look(2 * sketch.picture))
        mean, log_spread, tail = self.expect(state).chunk(3, 1)
        log_spread = (log_spread - 1).clamp(*LOG_SPREAD_RANGE)
        return Forecast(Sketch(sketch.picture, state), mean, log_spread, softplus(tail))

    def forward(self, forecast: Forecast, z: Tensor) -> Sketch:
        sketch, details = forecast.sketch, forecast.details(z)
        state = sketch.state + self.learn(torch.cat([details, _log_size(details)], 1))
        picture = self.axes.picture(details) + self.enlarge(sketch.picture)
        return Sketch(self.level.cropped(picture), self.level.cropped(self.grow(self.after(state))))


class PyramidDecoder(nn.Module):
    def __init__(self, layout: Layout, width: int, likelihood: Likelihood, x: Tensor) -> None:
        """`x` are training rows, from which it takes the axes of each level's details."""
        super().__init__()
        self.layout, self.gain, self.per_value = layout, likelihood.gain, likelihood.outputs
        pictures, colours = layout.pictures(likelihood.features(x)), layout.shape[2]
        widths = [GLOBAL_WIDTH, *[width] * (len(layout.levels) - 1), self.per_value * colours]
        self.stem = nn.Conv2d(FREE_GLOBALS, GLOBAL_WIDTH, 1)
        self.levels = [
            DecoderLevel(level, *pair, *sizes)
            for level, pair, sizes in zip(layout.levels, pictures, pairwise(widths), strict=True)
        ]
        self.registered = nn.ModuleList(self.levels)
        bias = self.levels[-1].grow.bias
        assert bias is not None
        nn.init.zeros_(bias)
        nn.init.constant_(bias[colours : 2 * colours], FIRST_RAW_SCALE)

    def begin(self, free: Tensor) -> Sketch:
        blank = torch.zeros_like(free[:, : self.layout.shape[2]])
        return Sketch(blank, self.stem(free))

    @property
    def global_latents(self) -> int:
        return self.layout.global_latents

    def forward(self, z: Tensor) -> Tensor:
        free, *grids = self.layout.grids(z)
        sketch = self.begin(free)
        for level, grid in zip(self.levels, grids, strict=True):
            sketch = level.forward(level.forecast(sketch), grid)
        correction, *others = sketch.state.chunk(self.per_value, 1)
        return self.layout.flat([self.gain * sketch.picture + correction / 4, *others])


class EncoderLevel(nn.Module):
    def __init__(self, twin: DecoderLevel, colours: int) -> None:
        super().__init__()
        level, width = twin.level, twin.width
        self.padded = level.padded
        self.log_noise = nn.Buffer((PIXEL_NOISE / level.stride / twin.axes.units).log())
        self.look = nn.Conv2d(2 * level.details + colours, width, 1)
        self.shrink = (
            nn.Conv2d(twin.outputs, width, level.patch, level.patch) if level.stride > 1 else None
        )
        self.body = Residual(width, _kernel(level))
        self.compare = nn.Conv2d(level.details, width, 1)
        self.head = _near_zero(nn.Conv2d(width, 2 * level.details, 1))

    def forward(self, details: Tensor, coarse: Tensor, finer: Tensor | None) -> Tensor:
        """A summary of each cell, from its details and the summaries of the finer level."""
        seen = self.look(torch.cat([details, _log_size(details), 2 * coarse], 1))
        if self.shrink is not None and finer is not None:
            seen = seen + self.shrink(self.padded(finer))
        return _bounded(self.body(seen))

    def posterior(
        self, details: Tensor, summary: Tensor, forecast: Forecast
    ) -> tuple[Tensor, Tensor]:
        """q's mean and log scale: those of a detail that is seen through noise, corrected."""
        seen = summary + forecast.sketch.state + self.compare(details - forecast.mean)
        shift, log_noise = self.head(silu(_bounded(seen))).chunk(2, 1)
        exact, log_slope = forecast.latents(details)
        log_scale = -softplus(2 * (log_slope - log_noise - self.log_noise)) / 2
        return (1 - (2 * log_scale).exp()) * exact + shift * log_scale.exp(), log_scale


class PyramidEncoder(nn.Module):
    """It sums the picture up from fine to coarse, and then follows the decoder down again.

    On the way down it gives the decoder the means of q, not draws, so q is one diagonal Gaussian.
    """

    def __init__(self, decoder: PyramidDecoder) -> None:
        super().__init__()
        self.decoder, self.layout = decoder, decoder.layout
        self.levels = [EncoderLevel(twin, self.layout.shape[2]) for twin in decoder.levels]
        self.registered = nn.ModuleList(self.levels)
        self.head = nn.Conv2d(GLOBAL_WIDTH, 2 * FREE_GLOBALS, 1)

    def forward(self, x: Tensor) -> Tensor:
        pictures = self.layout.pictures(x)
        steps = list(zip(self.levels, self.decoder.levels, pictures, strict=True))
        found: list[tuple[Tensor, Tensor]] = []
        for level, twin, (coarse, fine) in steps[::-1]:
            details = twin.axes.coordinates(fine - twin.enlarge(coarse))
            found.insert(0, (details, level(details, coarse, found[0][1] if found else None)))

        mean, log_scale = self.head(silu(found[0][1])).chunk(2, 1)
        means, log_scales, sketch = [mean], [log_scale - 2], self.decoder.begin(mean)
        for (level, twin, _), (details, summary) in zip(steps, found, strict=True):
            forecast = twin.forecast(sketch)
            mean, log_scale = level.posterior(details, summary, forecast)
            means.append(mean)
            log_scales.append(log_scale)
            if level is not self.levels[-1]:
                sketch = twin.forward(forecast, mean)
        return self.layout.flat(means + log_scales)


def _kernel(level: Level) -> int:
    return 1 if level.grid == (1, 1) else 3


def _bounded(state: Tensor) -> Tensor:
    """Each cell's channels, shrunk to a mean square below 1.

    Details grow as z², so an encoder whose z followed its inputs without limit would square an
    error at every level, and overflow.
    """
    return state / (1 + state.square().mean(1, keepdim=True)).sqrt()


def _log_size(details: Tensor) -> Tensor:
    """An input for predicting spreads: a network would be slow to learn to take this logarithm."""
    return (details.square() + 0.1).log() / 2


def _near_zero(layer: nn.Conv2d) -> nn.Conv2d:
    """The layer, initialised so that its outputs start near zero."""
    with torch.no_grad():
        for weight in layer.parameters():
            weight.mul_(0.1)
    return layer
