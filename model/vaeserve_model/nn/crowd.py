"""How far a row lies from many others, in no column's units."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.data.features import Feature
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.nn.likelihoods.base import Scaling

MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 1500, 100, 100_000
NEAREST = 0.3  # a distance below which rows are as good as equal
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
        self.has_labels = not self.stretch.isnan().all()
        self.points = nn.Buffer(self._placed(rows).T.contiguous())

    @staticmethod
    def size_for(features: int, most_values: int = MOST_VALUES) -> int:
        return min(MOST_ROWS, max(FEWEST_ROWS, most_values // features))

    def forward(self, x: Tensor) -> Tensor:
        """Each row's distance to the farthest of its nearest `neighbours`."""
        apart = (self._placed(x).unsqueeze(2) - self.points).abs()
        apart = apart.minimum(self.most) if self.has_labels else apart
        distances = self._summed(1 - x.isnan().float(), apart)
        return distances.topk(self.neighbours, largest=False, sorted=False).values.amax(1)

    def remoteness(self, x: Tensor) -> Tensor:
        """The distance as a part of the anomaly score."""
        return (self.forward(x) + NEAREST).log()

    def _summed(self, known: Tensor, apart: Tensor) -> Tensor:
        return (known.unsqueeze(1) @ apart).flatten(1)

    def _far_out(self, standard: Tensor) -> Tensor:
        return softened(standard)

    def _placed(self, x: Tensor) -> Tensor:
        standard = torch.where(x.isnan(), 0.0, self.scaling(x).clamp(-FARTHEST, FARTHEST))
        return torch.where(self.stretch.isnan(), self._far_out(standard), standard * self.stretch)


class WindowCrowd(Crowd):
    """For a series, whose faults mostly move one column a long way: the Euclidean distance.

    A column's whole steps are noisy, and together count as much as one of its summaries.
    """

    def __init__(self, rows: Tensor, schema: WindowSchema, neighbours: int, units: Tensor) -> None:
        """`units` are those in which numbers are compared, or NaN for their spread in `rows`."""
        super().__init__(rows, schema.features, neighbours)
        steps = Counter(part.column for part in schema.parts if part.kind == "cell")
        shares = [1 / steps[p.column] if p.kind == "cell" else 1.0 for p in schema.parts]
        to_units = torch.where(self.stretch.isnan(), self.scaling.spread / units, 1).nan_to_num(1)
        self.weights = nn.Buffer(torch.tensor(shares) * to_units.float().square())

    def remoteness(self, x: Tensor) -> Tensor:
        return self.forward(x).sqrt()

    def _summed(self, known: Tensor, apart: Tensor) -> Tensor:
        return super()._summed(known * self.weights, apart.square())

    def _far_out(self, standard: Tensor) -> Tensor:
        return standard


def _label_scale(values: Tensor, feature: Feature) -> tuple[float, float]:
    """A factor that puts any two categories at least their distance apart, and that distance."""
    if not feature.categories or feature.type == "ordinal":
        return torch.nan, 1e30
    shares = values[~values.isnan()].unique(return_counts=True)[1] / len(values)
    variance = shares.sum().square() - shares.square().sum() + 2 / len(values)
    distance = float(2 * softened(variance**-0.5))
    spacings = torch.tensor(feature.categories, dtype=torch.float64).diff().tolist()
    return distance / min(spacings, default=abs(feature.categories[0]) or 1), distance


def softened(x: Tensor) -> Tensor:
    """2 asinh(x / 2), in operators that every device has."""
    half = x.abs() / 2
    return 2 * x.sign() * (half + (1 + half.square()).sqrt()).log()
