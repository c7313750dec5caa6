"""How far a row lies from many others, in no column's units."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.data.features import Feature
from vaeserve_model.nn.likelihoods.base import Scaling

MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 1500, 100, 100_000
BLOCK_ROWS = 16  # to compare at once, so that their differences stay in a cache
FARTHEST = 1e9  # standard deviations, whose square float32 still holds


class Crowd(nn.Module):
    """A distance is a sum over the features that are not gaps.

    Two numbers add their difference in standard deviations, softened far out so that no one column
    decides. Two labels add a fixed amount if they differ: the more, the more seldom labels do.
    """

    def __init__(self, rows: Tensor, features: Sequence[Feature], neighbours: int) -> None:
        super().__init__()
        self.neighbours, self.scaling = min(neighbours, len(rows)), Scaling(rows)
        labels = torch.tensor([*map(_label_scale, rows.T, features)], dtype=torch.float64)
        self.stretch = nn.Buffer((labels[:, 0] * self.scaling.spread).float())  # NaN for a number
        self.most = nn.Buffer(labels[:, 1:].float())
        self.points = nn.Buffer(self._placed(rows).T.contiguous())

    @staticmethod
    def size_for(features: int) -> int:
        return min(MOST_ROWS, max(FEWEST_ROWS, MOST_VALUES // features))

    def forward(self, x: Tensor) -> Tensor:
        """Each row's distance to the farthest of its nearest `neighbours`."""
        apart = (self._placed(x).unsqueeze(2) - self.points).abs().minimum(self.most)
        distances = ((1 - x.isnan().float()).unsqueeze(1) @ apart)[:, 0]
        return distances.topk(self.neighbours, largest=False, sorted=False).values.amax(1)

    def _placed(self, x: Tensor) -> Tensor:
        standard = torch.where(x.isnan(), 0.0, self.scaling(x).clamp(-FARTHEST, FARTHEST))
        return torch.where(self.stretch.isnan(), _softened(standard), standard * self.stretch)


def _label_scale(values: Tensor, feature: Feature) -> tuple[float, float]:
    """A factor that puts any two categories at least their distance apart, and that distance."""
    if not feature.categories or feature.type == "ordinal":
        return torch.nan, 1e30
    shares = values[~values.isnan()].unique(return_counts=True)[1] / len(values)
    variance = shares.sum().square() - shares.square().sum() + 2 / len(values)
    distance = float(2 * _softened(variance**-0.5))
    spacings = torch.tensor(feature.categories, dtype=torch.float64).diff().tolist()
    return distance / min(spacings, default=abs(feature.categories[0]) or 1), distance


def _softened(x: Tensor) -> Tensor:
    """2 asinh(x / 2), in operators that every device has."""
    half = x.abs() / 2
    return 2 * x.sign() * (half + (1 + half.square()).sqrt()).log()
