"""Numbers of any shape: a mixture of logistics over the column's normal scores.

The mixture is that of Salimans et al. (2017). The `Warp` under it holds the column's spikes, ends
and tails, so the decoder has only to say where among the column's values a row lies.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.formulas import bounded, bounded_exp, logistic_mass, logistic_quantile
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise, Scaling
from vaeserve_model.nn.warp import Warp

COMPONENTS = 6
LEAST_SCALE = 0.003  # of a component, in normal scores
LARGEST_LOGIT = 15.0  # of a component's weight, so that no weighted mass underflows
NARROWEST = 1e-9  # an interval of scores across which the density is as good as level
WIDEST = 3.0  # the widest interval of scores in a bonus; one at a column's end is far wider
NODES = 24  # of each component, over which means are taken


class Flexible(Likelihood, names=("flexible",)):
    """p(x | z) is the mixture's mass within half a step of x, divided by the step.

    That sums to 1 over whole numbers and integrates to 1 over real ones, so each type keeps its
    units. In a zero-inflated column, 0 alone gets the mass within half a step of it.
    """

    inputs = 2

    def __init__(
        self, x: Tensor, features: Sequence[Feature], components: int = COMPONENTS
    ) -> None:
        super().__init__(x, features)
        self.components, self.outputs = components, 3 * components
        grids = [feature.grid for feature in features if feature.grid]
        self.types = [feature.type for feature in features]
        self.warp = Warp(x, grids)
        self.step = nn.Buffer(torch.tensor([grid.step for grid in grids], dtype=x.dtype))
        self.whole = nn.Buffer(torch.tensor([kind in ("integer", "count") for kind in self.types]))
        self.hurdle = nn.Buffer(torch.tensor([kind == "zero-inflated" for kind in self.types]))
        self.scaling = Scaling(x.where((x >= self.warp.low) & (x <= self.warp.high), torch.nan))
        self.start = nn.Buffer(torch.linspace(-0.3, 0.3, self.components).unsqueeze(-1))
        # Closer together in the tails, where a skewed column has much of its mean.
        cuts = (1 - torch.linspace(0, torch.pi, NODES + 1).cos()) / 2
        self.nodes = nn.Buffer(logistic_quantile((cuts[1:] + cuts[:-1]) / 2)[:, None, None])
        self.node_weights = nn.Buffer(cuts.diff()[:, None, None])

    def split(self, raw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weight, centre and scale of each component, as [..., components, n]."""
        weight, centre, scale = map(self._by_component, self._components(raw))
        return weight / weight.sum(-2, keepdim=True), centre + self.start, scale

    def supports(self, x: Tensor) -> Tensor:
        return (x == x.round()) | ~self.whole

    def prepare(self, x: Tensor) -> Tensor:
        """[..., 4, n]: its interval of scores, the ln of its unit, and its standardised value."""
        log_unit = torch.where(self.hurdle & (x == 0), 0.0, self.step.log().float())
        return torch.stack([*self.warp.interval(x, self.step), log_unit, self.scaling(x)], -2)

    def features(self, x: Tensor) -> Tensor:
        lower, width, _, standard = x.split(1, -2)
        score = (lower.clamp(-3, 3) + (lower + width).clamp(-3, 3)) / 2
        return torch.cat([score, standard.clamp(-6, 6)], -2).flatten(-2)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        """The components are summed as probabilities, which takes one logarithm for each cell."""
        lower, width, log_unit, _ = x.split(1, -2)
        widened = width.clamp(min=NARROWEST)
        weight, centre, scale = self._components(raw)
        # Flat arrays, in which each component has a copy of the row, are the quickest to work on.
        lower = (lower - self.start).flatten(-2)
        widths = torch.cat([widened[..., 0, :]] * self.components, -1)
        masses = weight * logistic_mass(lower - centre, widths, scale)
        mass = self._by_component(masses).sum(-2) / self._by_component(weight).sum(-2)
        log_prob: Tensor = mass.log() + ((width / widened).log() - log_unit)[..., 0, :]
        return log_prob

    def log_bonus(self, x: Tensor) -> Tensor:
        """The ln of the warp's slope where that is above 1, so that rare values still cost more."""
        _, width, log_unit, _ = x.split(1, -2)
        standard_step = (self.step / self.scaling.spread).float()
        bonus: Tensor = width.clamp(max=WIDEST).maximum(standard_step).log() - log_unit
        return bonus[..., 0, :]

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        weight, centre, scale = self.split(raw)
        second_uniform = (1 + (noise.normal / 2**0.5).erf()) / 2
        passed = weight.cumsum(-2) < second_uniform.unsqueeze(-2)
        chosen = passed.float().sum(-2, keepdim=True).clamp(max=self.components - 1).long()
        scores = centre + scale * logistic_quantile(noise.uniform).unsqueeze(-2)
        return self.values(self.warp.folded(scores.gather(-2, chosen)[..., 0, :]))

    def values(self, scores: Tensor) -> Tensor:
        x = self.warp.restore(scores)
        return torch.where(self.whole, x.round(), x)

    def expectation(self, raw: Tensor) -> Tensor:
        values, weights = self._outcomes(raw)
        return _moments(values, weights)[0]

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        """The mean and the standard deviation, and a zero-inflated column's chance of zero."""
        mean, scale = _moments(*self._outcomes(raw))
        parameters = {"mean": mean, "scale": scale}
        if hurdles := self.owners("probability_of_zero"):
            zero = self.prepare(torch.zeros_like(self.step))
            parameters["probability_of_zero"] = self.log_prob(raw, zero).exp()[..., hurdles]
        return parameters

    def owners(self, parameter: str) -> Sequence[int]:
        if parameter == "probability_of_zero":
            return [place for place, kind in enumerate(self.types) if kind == "zero-inflated"]
        return super().owners(parameter)

    def _components(self, raw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Weights not yet normalised, centres less `start`, and scales: [..., components * n]."""
        logit, centre, spread = raw.split(self.components * len(self.types), -1)
        weight = bounded(logit, LARGEST_LOGIT).exp()
        # This is softplus, which onnxruntime does not vectorise.
        return weight, centre, LEAST_SCALE + (1 + bounded_exp(2 * spread - 0.5)).log()

    def _by_component(self, flat: Tensor) -> Tensor:
        return flat.reshape(*flat.shape[:-1], self.components, len(self.types))

    def _outcomes(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """A few values in the training range that stand for x, and their chances: [..., few, n]."""
        weight, centre, scale = (part.unsqueeze(-3) for part in self.split(raw))
        scores = self.warp.within((centre + scale * self.nodes).double())
        weights = (weight * self.node_weights).flatten(-3, -2)
        return self.values(scores.flatten(-3, -2)), weights.to(self.step.dtype)


def _moments(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation."""
    weights = weights / weights.sum(-2, keepdim=True)
    mean = (weights * values).sum(-2)
    return mean, (weights * (values - mean.unsqueeze(-2)).square()).sum(-2).sqrt()
