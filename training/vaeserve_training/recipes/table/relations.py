"""How strongly each pair of columns goes together, by one measure for numbers and labels alike."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.types import Array

QUARTILES = (0.25, 0.5, 0.75)
FEWEST_ROWS = 5  # in a group; a rarer one would seem tied to whatever its few rows have
STRONG = 0.5
RARE = 0.05  # of what chance would give, below which two groups clash


def groups_of(columns: Sequence[Field], rows: Array, real: Array) -> Array:
    """[columns, rows]: each cell's label or quarter, as a small number. The `real` rows set them.

    A gap, and a group that few real rows are in, is -1.
    """
    return np.array([_groups(*each) for each in zip(columns, rows.T, real.T, strict=False)])


def strengths(groups: Array) -> Array:
    """For each pair of columns, from 0 if they are unrelated to 1 if one settles the other."""
    found = np.full((len(groups), len(groups)), np.nan)
    for first, second in combinations(range(len(groups)), 2):
        counts = _crossed(groups[first], groups[second])
        found[first, second] = found[second, first] = max(_tau(counts), _tau(counts.T)) ** 0.5
    return found


def strong_pairs(found: Array) -> list[tuple[int, int]]:
    """The places of the columns whose strength is `STRONG`, the strongest pair first."""
    pairs = [pair for pair in combinations(range(len(found)), 2) if found[pair] >= STRONG]
    return sorted(pairs, key=lambda pair: -found[pair])


def clashes(first: Array, second: Array) -> Array:
    """For each group of one column and each of another, whether they almost never go together.

    Its last row and column are for group -1, which clashes with none.
    """
    counts = _crossed(first, second)
    by_chance = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    return np.pad(counts < RARE * by_chance, (0, 1))


def _crossed(first: Array, second: Array) -> Array:
    """How many rows have each group of one column together with each group of another."""
    height, width = first.max() + 2, second.max() + 2
    counts = np.bincount((first + 1) * width + second + 1, minlength=height * width)
    return counts.reshape(height, width)[1:, 1:]


def _groups(column: Field, values: Array, real: Array) -> Array:
    real, is_gap = real[~np.isnan(real)], np.isnan(values)
    if not column.categories and len(real):
        # A frequent value, such as a price of 0, is a quartile, and gets a group of its own.
        edges = np.quantile(real, QUARTILES, method="lower")
        values, real = (
            edges.searchsorted(own) + edges.searchsorted(own, "right") for own in (values, real)
        )
    levels, counts = np.unique(real, return_counts=True)
    levels = levels[counts >= FEWEST_ROWS]
    return np.where(np.isin(values, levels) & ~is_gap, levels.searchsorted(values), -1)


def _tau(counts: Array) -> float:
    """Goodman and Kruskal's tau, less what chance gives (Light and Margolin, 1971).

    It is the share of the second column's variety that goes once the first is known. Unlike
    Cramér's V, it weighs each label by its rows, so a rare one cannot rule it.
    """
    counts = counts[counts.any(1)]
    sizes, rows = counts.sum(1), counts.sum()
    if rows <= len(sizes) or not (variety := rows - np.square(counts.sum(0)).sum() / rows):
        return 0.0
    left = rows - (np.square(counts).sum(1) / sizes).sum()
    return max(0.0, float(1 - left / (rows - len(sizes)) / (variety / (rows - 1))))
