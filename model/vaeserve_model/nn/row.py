"""p(x | z) for a whole row: blocks of likelihoods side by side, with gaps left out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vaeserve_model.data.kind import Kind
from vaeserve_model.nn.likelihoods import LIKELIHOODS, Likelihood, Noise
from vaeserve_model.nn.likelihoods.flexible import COMPONENTS, Flexible

# The mass set aside for values outside a column's support, such as a new category or a negative
# count. An anomaly detector has to score these, and 1 - 1e-9 is 1 in float32.
LOG_UNSUPPORTED_MASS = math.log(1e-9)


@dataclass(frozen=True)
class Observation:
    """Rows made safe to compute with. Features stand in block order."""

    values: Sequence[Tensor]  # what each block has prepared, from values inside its support
    known: Tensor | None = None  # [rows, features]: no gap, and inside the support
    otherwise: Tensor | None = None  # [rows, features]: ln p of the cells that are not known


class RowLikelihood(nn.Module):
    def __init__(self, schema: Kind, x: Tensor, logistics: int = COMPONENTS) -> None:
        """Fit each block's scaling to the rows `x`.

        The flexible likelihood mixes so many `logistics`. With 0, each feature has the simple
        likelihood of its type instead.
        """
        super().__init__()
        self.allows_gaps = schema.allows_gaps
        self.blocks: list[Likelihood] = []
        self.members: list[list[int]] = []  # the features of each block
        for (kind, _), members in _group(schema, is_simple=not logistics).items():
            self.members.append(members)
            own = x[:, members], [schema.features[i] for i in members]
            self.blocks.append(Flexible(*own, logistics) if kind is Flexible else kind(*own))
        self.registered = nn.ModuleList(self.blocks)
        self.sizes = [len(members) for members in self.members]
        self.raw_sizes = [b.outputs * n for b, n in zip(self.blocks, self.sizes, strict=True)]
        self.inputs = sum(b.inputs * n for b, n in zip(self.blocks, self.sizes, strict=True))
        self.outputs = sum(self.raw_sizes)
        blank = self._each(torch.zeros(1, self.outputs))
        self.expectation_sizes = [block.expectation(part).shape[1] for block, part in blank]

        order = torch.tensor([index for members in self.members for index in members])
        self.order = nn.Buffer(order)
        self.inverse = nn.Buffer(order.argsort())
        self.ordinary = nn.Buffer(torch.cat([block.ordinary for block in self.blocks]))
        distance = (x[:, order] - self.ordinary).abs().nanmean(0).nan_to_num(1.0)
        self.stray_scale = nn.Buffer(distance.clamp(min=1.0))

    def observe(self, x: Tensor) -> Observation:
        if not self.allows_gaps:
            return Observation(self._prepared([x]))
        x = x.index_select(1, self.order) if len(self.blocks) > 1 else x
        gap = x.isnan()
        x = torch.where(gap, self.ordinary, x)
        parts = self._split(x, self.sizes)
        supported = [block.supports(part) for block, part in zip(self.blocks, parts, strict=True)]
        if all(inside is None for inside in supported):
            return Observation(self._prepared(parts), ~gap, torch.zeros((), device=x.device))
        flags = [p == p if s is None else s for p, s in zip(parts, supported, strict=True)]
        known = torch.cat(flags, 1) & ~gap
        laplace = -(x - self.ordinary).abs() / self.stray_scale - (2 * self.stray_scale).log()
        otherwise = torch.where(gap, 0.0, LOG_UNSUPPORTED_MASS + laplace.float())
        values = self._split(torch.where(known, x, self.ordinary), self.sizes)
        return Observation(self._prepared(values), known, otherwise.unsqueeze(1))

    def features(self, seen: Observation) -> Tensor:
        """[rows, inputs] for the encoder, zero where a cell is not known."""
        parts = [b.features(x) for b, x in zip(self.blocks, seen.values, strict=True)]
        if seen.known is not None:
            masks = self._split(seen.known.float(), self.sizes)
            parts = [
                part * (mask if block.inputs == 1 else mask.repeat(1, block.inputs))
                for block, part, mask in zip(self.blocks, parts, masks, strict=True)
            ]
        return _join(parts)

    def log_prob(self, raw: Tensor, seen: Observation) -> Tensor:
        """[rows, draws, outputs] -> [rows, draws, features], in block order."""
        pairs = zip(self._each(raw), seen.values, strict=True)
        cells = _join([block.log_prob(part, x.unsqueeze(1)) for (block, part), x in pairs])
        if seen.known is None or seen.otherwise is None:
            return cells
        return torch.where(seen.known.unsqueeze(1), cells, seen.otherwise)

    def log_bonus(self, seen: Observation) -> Tensor:
        """[rows, features], in the features' own order."""
        pairs = zip(self.blocks, seen.values, strict=True)
        return self.in_feature_order(_join([block.log_bonus(x) for block, x in pairs]))

    def expectation(self, raw: Tensor) -> Tensor:
        """What may be averaged over z: each mean, or each category's chance, in block order."""
        dtype = self.ordinary.dtype
        return _join([block.expectation(part).to(dtype) for block, part in self._each(raw)])

    def point(self, expectation: Tensor) -> Tensor:
        """The row that stands for an `expectation`, with the likeliest categories."""
        pairs = zip(self.blocks, self._split(expectation, self.expectation_sizes), strict=True)
        return self.in_feature_order(_join([block.point(part) for block, part in pairs]))

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        normal, uniform = (self._split(n, self.sizes) for n in (noise.normal, noise.uniform))
        pairs = zip(self._each(raw), map(Noise, normal, uniform), strict=True)
        return self.in_feature_order(_join([block.sample(part, n) for (block, part), n in pairs]))

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        """Each parameter, for all the features that have it, in block order."""
        parts = defaultdict(list)
        for block, part in self._each(raw):
            for name, value in block.describe(part).items():
                parts[name].append(value.to(self.ordinary.dtype))
        return {name: _join(values) for name, values in parts.items()}

    def in_feature_order(self, cells: Tensor) -> Tensor:
        return cells.index_select(1, self.inverse) if len(self.blocks) > 1 else cells

    def _prepared(self, parts: Sequence[Tensor]) -> list[Tensor]:
        return [block.prepare(part) for block, part in zip(self.blocks, parts, strict=True)]

    def _each(self, raw: Tensor) -> Iterator[tuple[Likelihood, Tensor]]:
        return zip(self.blocks, self._split(raw, self.raw_sizes), strict=True)

    @staticmethod
    def _split(joined: Tensor, sizes: list[int]) -> Sequence[Tensor]:
        return joined.split(sizes, -1) if len(sizes) > 1 else [joined]


def _join(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts), -1) if len(parts) > 1 else parts[0]


def _group(schema: Kind, is_simple: bool) -> dict[tuple[type[Likelihood], int], list[int]]:
    """Features of one kind and number of categories are computed together."""
    groups = defaultdict(list)
    for index, feature in enumerate(schema.features):
        name = feature.type if is_simple else feature.likelihood
        groups[LIKELIHOODS[name], len(feature.categories)].append(index)
    return groups
