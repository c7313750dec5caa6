"""A table's anomaly score, from a row and the terms of its ELBO.

The ELBO alone is a poor alarm, as it mostly says whether cells hit frequent values.
"""

import torch
from torch import Tensor, nn

from vaeserve_model.nn.crowd import FARTHEST, Crowd, softened
from vaeserve_model.nn.networks import Perceptron
from vaeserve_model.nn.row import RowLikelihood

CENTILES = (0.5, 0.95)  # of ordinary rows, at which each of a table's parts is 0 and 1
LEAST_SPREADS = (0.5, 0.05)  # of a table's two parts, for where most rows are alike


class GapScale(nn.Module):
    """Where each part lies on ordinary rows that have certain gaps: its median, and its spread."""

    def __init__(self, parts: Tensor, features: int) -> None:
        """It starts from the `parts` of complete rows."""
        super().__init__()
        usual, high = parts.quantile(torch.tensor(CENTILES), dim=0)
        self.least = nn.Buffer(torch.tensor(LEAST_SPREADS))
        self.usual, self.spread = nn.Buffer(usual), nn.Buffer((high - usual).maximum(self.least))
        self.network, self.gain = Perceptron(features, (32, 32), 4, skip=False), features**-0.5
        nn.init.zeros_(self.network.head.weight)
        nn.init.zeros_(self.network.head.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        shift, stretch = self.network.forward(self.gain * x.isnan().float()).split(2, 1)
        return self.usual + self.spread * shift, self.least.maximum(self.spread * stretch.exp())


class TableAlarm(nn.Module):
    """The larger of two parts: the cells do not go together, or the row lies far from the crowd."""

    for_gaps: GapScale

    def __init__(self, likelihood: RowLikelihood, crowd: Crowd, stray_costs: Tensor) -> None:
        super().__init__()
        self.likelihood, self.crowd = likelihood, crowd
        self.stray_costs = nn.Buffer(stray_costs)
        self.usual_costs = nn.Buffer(torch.zeros_like(stray_costs))
        self.usual, self.spread = nn.Buffer(torch.zeros(2)), nn.Buffer(torch.ones(2))

    def costs(self, x: Tensor, per_feature: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's share of the first part, and whether it is neither a gap nor a stray."""
        likelihood, seen = self.likelihood, self.likelihood.observe(x)
        assert seen.known is not None
        known = likelihood.in_feature_order(seen.known.float()) > 0
        return likelihood.log_bonus(seen) - per_feature - self.usual_costs, known

    def parts(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        costs, known = self.costs(x, per_feature)
        costs = torch.where(known, costs, (1 - x.isnan().float()) * self.stray_costs)
        return torch.stack([costs.sum(1) + kl, self.crowd.remoteness(x)], 1)

    def despite_gaps(self, x: Tensor, parts: Tensor) -> Tensor:
        usual, spread = self.for_gaps.forward(x)
        return (parts - usual) / spread

    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        parts = self.despite_gaps(x, self.parts(x, per_feature, kl))
        return self._larger((parts - self.usual) / self.spread)

    def _larger(self, parts: Tensor) -> Tensor:
        return parts.amax(1)


class SeriesAlarm(TableAlarm):
    """Far out, the distance decides. A level that has only wandered is very improbable too."""

    def _larger(self, parts: Tensor) -> Tensor:
        return softened(parts[:, 0].clamp(max=FARTHEST)).maximum(parts[:, 1])
