"""A table's anomaly score, from a row and the terms of its ELBO.

The ELBO alone is a poor alarm, as it mostly says whether cells hit frequent values.
"""

import torch
from torch import Tensor, nn

from vaeserve_model.nn.alarms.base import CENTILES, FARTHEST, Alarm
from vaeserve_model.nn.alarms.neighbourhoods import Neighbourhoods
from vaeserve_model.nn.networks import Perceptron
from vaeserve_model.nn.row import RowLikelihood

# Floors on the spreads, for tables whose rows are mostly alike: in nats and standard deviations.
LEAST_COST_SPREAD, LEAST_DISTANCE_SPREAD = 0.5, 0.05
STEEP = 20  # how many times as fast the worst cell's part falls short of its far point


class GapScale(nn.Module):
    """Where each part lies on ordinary rows that have certain gaps: its median, and its spread."""

    def __init__(self, parts: Tensor, features: int) -> None:
        """It starts from the `parts` of complete rows."""
        super().__init__()
        usual, high = parts.quantile(torch.tensor(CENTILES), dim=0)
        least = [LEAST_COST_SPREAD, *[LEAST_DISTANCE_SPREAD] * (len(usual) - 2), LEAST_COST_SPREAD]
        self.least, self.gain = nn.Buffer(torch.tensor(least)), features**-0.5
        self.usual, self.spread = nn.Buffer(usual), nn.Buffer((high - usual).maximum(self.least))
        self.network = Perceptron(features, (32, 32), 2 * len(usual), skip=False)
        nn.init.zeros_(self.network.head.weight)
        nn.init.zeros_(self.network.head.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        shift, stretch = self.network.forward(self.gain * x.isnan().float()).split(
            len(self.least), 1
        )
        return self.usual + self.spread * shift, self.least.maximum(self.spread * stretch.exp())


class TableAlarm(Alarm):
    """The largest of its parts.

    They are how improbable a row is, how far from each kind of group, and how improbable its worst
    cell is. The first would lose one wrong cell among the other cells' ups and downs. But the last
    ranks all other rows badly, so it counts only from `far_cell` on, where it equals `far_row`.
    """

    for_gaps: GapScale

    def __init__(
        self, likelihood: RowLikelihood, neighbourhoods: Neighbourhoods, unseen_costs: Tensor
    ) -> None:
        """`unseen_costs` are, for each feature, the nats of a value outside its support."""
        super().__init__()
        self.likelihood, self.neighbourhoods = likelihood, neighbourhoods
        self.unseen_costs = nn.Buffer(unseen_costs)
        self.usual_costs = nn.Buffer(torch.zeros_like(unseen_costs))
        self.cell_spreads = nn.Buffer(torch.ones_like(unseen_costs))
        self.usual, self.spread = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.ones(1))
        self.far_cell, self.far_row = (
            nn.Buffer(torch.tensor(FARTHEST)),
            nn.Buffer(torch.tensor(1.0)),
        )

    @property
    def values_per_row(self) -> int:
        return sum(self.neighbourhoods.moments.shape)

    def costs(self, x: Tensor, per_feature: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's nats beyond its column's usual, and whether it is known to the model."""
        likelihood, seen = self.likelihood, self.likelihood.observe(x)
        assert seen.known is not None
        known = likelihood.in_feature_order(seen.known.float()) > 0
        return likelihood.log_bonus(seen) - per_feature - self.usual_costs, known

    def parts(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        costs, known = self.costs(x, per_feature)
        # A cell that fits better than usual does not make up for another that fits worse.
        costs = torch.where(known, costs.relu(), (1 - x.isnan().float()) * self.unseen_costs)
        improbability, worst_cell = costs.sum(1) + kl, (costs / self.cell_spreads).amax(1, True)
        return torch.cat(
            [improbability.unsqueeze(1), self.neighbourhoods.forward(x), worst_cell], 1
        )

    def despite_gaps(self, x: Tensor, parts: Tensor) -> Tensor:
        usual, spread = self.for_gaps.forward(x)
        return (parts - usual) / spread

    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor:
        parts = self.despite_gaps(x, self.parts(x, per_feature, kl))
        return self._combined((parts - self.usual) / self.spread)

    def _combined(self, parts: Tensor) -> Tensor:
        cell = parts[:, -1] / self.far_cell
        return parts[:, :-1].amax(1).maximum(self.far_row * cell.minimum(1 + STEEP * (cell - 1)))
