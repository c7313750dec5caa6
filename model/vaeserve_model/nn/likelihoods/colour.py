"""8-bit colour, in which green and blue follow the colours before them (Salimans et al., 2017).

A decoder mostly errs in brightness, so the errors of a pixel's colours are nearly the same.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.likelihoods.base import Noise
from vaeserve_model.nn.likelihoods.pixel import TOP, Pixel, drawn, log_mass, mean

Colours = tuple[Tensor, ...]  # red, green and blue, each [..., pixels]


class Colour(Pixel, names=("colour",)):
    """p(red) p(green | red) p(blue | red, green), for features that come in that order."""

    outputs, suits_pixels = 3, False  # a schema asks for it by `coupled`, and not by name
    least_scale = 0.1 / TOP  # in a grey picture, red says exactly what green and blue are

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.is_red = nn.Buffer((torch.arange(len(features)) % 3 == 0).float())

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        # Moving whole rows along by one and two is much quicker than taking the colours apart.
        (location, scale), coupling = self.split(raw), self._coupling(raw)
        error = (x.float() * TOP).round() / TOP - location
        on_previous = (1 - self.is_red) * coupling * pad(error, (1, -1))
        blue_on_red = pad(self.is_red * coupling * error, (2, -2))
        return log_mass(location + on_previous + blue_on_red, scale, x)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self._in_turn(raw, drawn, _apart(noise.uniform))

    def expectation(self, raw: Tensor) -> Tensor:
        """Each colour's mean, where the colours before it are at theirs."""
        return self._in_turn(raw, mean)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        return super().describe(raw) | {"coupling": self._coupling(raw)}

    def _coupling(self, raw: Tensor) -> Tensor:
        """How far blue follows red's error, green follows red's, and blue follows green's."""
        return raw.chunk(self.outputs, -1)[2] / 2 + 0.9 * (1 - self.is_red)

    def _in_turn(self, raw: Tensor, value: Callable[..., Tensor], *noise: Colours) -> Tensor:
        """The `value` of each colour's location, scale and noise, given the colours before."""
        reds, greens, blues = zip(*map(_apart, self.split(raw)), *noise, strict=True)
        blue_on_red, green_on_red, blue_on_green = _apart(self._coupling(raw))
        red = value(*reds)
        green = value(greens[0] + green_on_red * (red - reds[0]), *greens[1:])
        shift = blue_on_red * (red - reds[0]) + blue_on_green * (green - greens[0])
        blue = value(blues[0] + shift, *blues[1:])
        return torch.stack([red, green, blue], -1).flatten(-2).to(self.ordinary.dtype)


def _apart(values: Tensor) -> Colours:
    pixels = int(values.shape[-1]) // 3
    return values.reshape(*values.shape[:-1], pixels, 3).unbind(-1)
