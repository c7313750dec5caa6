"""How far a row lies from groups of ordinary rows, in no column's units.

A row's mean squared distance to the members of a group follows from the group's mean and mean
square. So no member is kept, and one matrix product measures a row against every group. The least
of these is the witnessed k-distance of Guibas, Mérigot and Morozov (2011), which stands for the
distance to a row's k nearest neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.alarms.base import FARTHEST
from vaeserve_model.nn.likelihoods.base import Scaling

NEAREST = 0.3  # a distance below which rows are as good as equal


class Groups(NamedTuple):
    number: int
    members: int  # of each: a row, and the rows nearest to it


class Coordinates(nn.Module):
    """A point for each row. A number is one axis, and each label of a column is one.

    Two random rows are then about equally far apart in every column. A gap is at 0.
    """

    def __init__(self, rows: Tensor, features: Sequence[Feature]) -> None:
        super().__init__()
        self.scaling = Scaling(rows)
        axes = [
            (place, *axis)
            for place, feature in enumerate(features)
            for axis in _axes(rows[:, place], feature)
        ]
        owner, label, length = map(torch.tensor, zip(*axes, strict=True))
        self.owner, self.label = nn.Buffer(owner), nn.Buffer(label)
        self.length = nn.Buffer(length)
        self.has_labels = not label.isnan().all()

    @property
    def owners(self) -> Tensor:
        """The feature that each axis is of."""
        return self.owner

    def forward(self, x: Tensor) -> Tensor:
        point = softened(standardised(self.scaling, x))
        if self.has_labels:
            is_label = x.float().index_select(1, self.owner) == self.label
            point = torch.where(
                self.label.isnan(), point.index_select(1, self.owner), is_label.float()
            )
        return point * self.length


class Neighbourhoods(nn.Module):
    def __init__(self, coordinates: Coordinates, rows: Tensor, groups: Sequence[Groups]) -> None:
        """The `rows` are in random order."""
        super().__init__()
        self.coordinates, points = coordinates, coordinates.forward(rows)
        squares = torch.zeros(rows.shape).index_add_(1, coordinates.owners, points.square())
        membership = [_membership(points, *own) for own in groups]
        self.sizes = [len(own) for own in membership]
        self.moments = nn.Buffer(torch.cat(membership) @ torch.cat([-2 * points, squares], 1))

    def forward(self, x: Tensor) -> Tensor:
        """[rows, kinds of group]: the distance to the nearest group, over the known features."""
        point = self.coordinates.forward(x)
        apart = nn.functional.linear(torch.cat([point, 1 - x.isnan().float()], 1), self.moments)
        least = torch.stack([own.amin(1) for own in apart.split(self.sizes, 1)], 1)
        return ((least + point.square().sum(1, keepdim=True)).clamp(min=0.0) + NEAREST**2).sqrt()


def standardised(scaling: Scaling, x: Tensor) -> Tensor:
    return torch.where(x.isnan(), 0.0, scaling(x).clamp(-FARTHEST, FARTHEST))


def softened(x: Tensor) -> Tensor:
    """2 asinh(x / 2), in operators that every device has. It grows as a logarithm far from 0."""
    half = x.abs() / 2
    return 2 * x.sign() * (half + (1 + half.square()).sqrt()).log()


def has_label_axes(feature: Feature) -> bool:
    return bool(feature.categories) and feature.type != "ordinal"


def _axes(values: Tensor, feature: Feature) -> list[tuple[float, float]]:
    """The label and the length of each. The more seldom two rows' labels differ, the longer."""
    if not has_label_axes(feature):
        return [(torch.nan, 1.0)]
    shares = values[~values.isnan()].unique(return_counts=True)[1] / len(values)
    chance_to_differ = shares.sum().square() - shares.square().sum() + 2 / len(values)
    length = float(softened((2 / chance_to_differ).sqrt())) / 2**0.5
    return [(category, length) for category in feature.categories]


def _membership(points: Tensor, number: int, members: int) -> Tensor:
    """[groups, points]: each group's weights, which sum to 1."""
    distances, members = torch.cdist(points[:number], points), min(members, len(points))
    nearest = distances.topk(members, largest=False, sorted=False).indices
    return torch.zeros_like(distances).scatter_(1, nearest, 1 / members)
