"""How strongly each pair of columns goes together, by one measure for numbers and labels alike."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.types import Array

GROUPS = 4  # of a column's values; more would need more rows


def strengths(columns: Sequence[Field], rows: Array, real: Array) -> Array:
    """Cramér's V, less what chance gives (Bergsma, 2013). The `real` rows settle the groups."""
    groups = [_groups(*each) for each in zip(columns, rows.T, real.T, strict=False)]
    found = np.full((len(columns), len(columns)), np.nan)
    for first, second in combinations(range(len(columns)), 2):
        known = (groups[first] >= 0) & (groups[second] >= 0)
        counts = np.zeros((GROUPS, GROUPS))
        np.add.at(counts, (groups[first][known], groups[second][known]), 1)
        found[first, second] = found[second, first] = _cramer(
            counts[counts.any(1)][:, counts.any(0)]
        )
    return found


def _groups(column: Field, values: Array, real: Array) -> Array:
    """Quartiles, or the commonest labels and then all others. -1 for a gap."""
    real = real[~np.isnan(real)]
    if not column.is_ordered:
        levels, counts = np.unique(real, return_counts=True)
        commonest = levels[np.argsort(-counts, kind="stable")[: GROUPS - 1]]
        group = np.c_[values[:, None] == commonest, np.ones(len(values), bool)].argmax(1)
    else:
        edges = np.quantile(real, np.arange(1, GROUPS) / GROUPS) if len(real) else real
        group = np.searchsorted(edges, values)
    return np.where(np.isnan(values), -1, group)


def _cramer(counts: Array) -> float:
    if min(counts.shape) < 2:
        return 0.0
    rows, expected = counts.sum(), np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    excess = ((counts - expected) ** 2 / expected).sum() - np.prod(np.subtract(counts.shape, 1))
    return float(np.sqrt(max(0, excess) / rows / (min(counts.shape) - 1)))
