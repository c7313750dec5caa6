"""How far a row lies from the model's own samples."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.data.features import Feature
from vaeserve_model.nn.likelihoods.base import Scaling

NEIGHBOURS = 5
MOST_LABELS = 16  # of a column; its rarer ones are one place
FARTHEST = 1e9  # standard deviations, whose square float32 still holds


class Crowd(nn.Module):
    """Every feature has unit variance: a number as it is, and a label as a one-hot vector."""

    def __init__(self, samples: Tensor, features: Sequence[Feature]) -> None:
        super().__init__()
        axes = [
            (place, *axis)
            for place, feature in enumerate(features)
            for axis in _axes(samples[:, place], feature)
        ]
        owner, label, weight = zip(*axes, strict=True)
        self.owner = nn.Buffer(torch.tensor(owner))
        self.label = nn.Buffer(torch.tensor(label, dtype=samples.dtype))  # NaN for a number
        self.weight = nn.Buffer(torch.tensor(weight, dtype=torch.float32))
        self.scaling = Scaling(samples[:, self.owner])
        self.share = nn.Buffer((samples[:, self.owner] == self.label).float().mean(0))
        points = self._placed(samples[:, self.owner])
        self.table = nn.Buffer(torch.cat([-2 * points, points.square()], 1).T.contiguous())

    def forward(self, x: Tensor) -> Tensor:
        """The mean distance to the nearest few samples, over the features that are not gaps."""
        x = x.index_select(1, self.owner)
        point, known = torch.where(x.isnan(), 0.0, self._placed(x)), 1 - x.isnan().float()
        nearest = (torch.cat([point, known], 1) @ self.table).topk(NEIGHBOURS, largest=False).values
        squares = nearest + point.square().sum(1, keepdim=True)
        # The floor keeps a rounding error near zero from growing under the root.
        return (squares.clamp(min=0.0) + 0.1).sqrt().mean(1)

    def _placed(self, x: Tensor) -> Tensor:
        number = self.scaling.forward(x).clamp(-FARTHEST, FARTHEST)
        one_hot = ((x == self.label).float() - self.share) * self.weight
        return torch.where(self.label.isnan(), number, one_hot)


def _axes(values: Tensor, feature: Feature) -> list[tuple[float, float]]:
    """The label and the weight of each of a feature's axes."""
    if not feature.categories or feature.type == "ordinal":
        return [(torch.nan, 1.0)]
    labels, counts = values.unique(return_counts=True)
    variance = 1 - (counts / len(values)).square().sum() + 2 / len(values)
    commonest = labels[counts.argsort(descending=True, stable=True)[:MOST_LABELS]]
    return [(label, float(variance**-0.5)) for label in commonest.tolist()]
