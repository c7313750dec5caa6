"""A histogram whose bins follow a column's own shape: Bayesian blocks (Scargle et al., 2013).

A bin ends only where the density changes by more than chance would explain. So a frequent value
gets a bin of its own, and a small smooth sample gets a few wide ones.
"""

from dataclasses import dataclass

import numpy as np

from vaeserve_model.types import Array

QUANTILES = 64  # places at which a bin may end, beside the edges of the frequent values
FREQUENT_VALUES = 120
BIN_COST = 5.0  # the nats that one more bin must gain over all the rows


@dataclass(frozen=True)
class Histogram:
    edges: Array  # [bins + 1]
    counts: Array  # [bins]


def adaptive_histogram(values: Array, step: float, protect: int = 1) -> Histogram:
    """Each value stands for an interval of width `step`, and no bin is narrower than that.

    A value that fewer than `protect` rows share never counts as frequent.
    """
    values = np.sort(values)
    levels, repeats = np.unique(values, return_counts=True)
    frequent = levels[np.argsort(-repeats, kind="stable")[:FREQUENT_VALUES]]
    frequent = frequent[np.isin(frequent, levels[repeats >= max(2, protect)])]
    tails = 3 ** np.arange(1, 20)  # quantiles alone would leave a long tail as one bin
    ranks = np.r_[np.linspace(0, len(values) - 1, QUANTILES, dtype=int), tails, len(values) - tails]
    tops = np.r_[frequent, values[ranks[(ranks > 0) & (ranks < len(values))]], values[-1]]
    edges = np.sort(np.r_[values[0] - step / 2, frequent - step / 2, tops + step / 2])
    edges = _apart(edges, 0.99 * step)
    below = values.searchsorted(edges)
    below[-1] = len(values)
    kept = _best_edges(edges, below)
    return Histogram(edges[kept], np.diff(below[kept]))


def _apart(edges: Array, least: float) -> Array:
    kept = [edges[0]]
    for edge in edges[1:]:
        if edge - kept[-1] >= least:
            kept.append(edge)
    return np.array(kept)


def _best_edges(edges: Array, below: Array) -> list[int]:
    """The edges of the likeliest histogram, by dynamic programming."""
    counts = (below - below[:, None]).clip(0)  # [first edge, last edge]
    widths = np.abs(edges - edges[:, None]) + np.eye(len(edges))
    gains = counts * np.log(counts.clip(1) / widths) - BIN_COST
    best, previous = np.zeros(len(edges)), np.zeros(len(edges), dtype=int)
    for last in range(1, len(edges)):
        totals = best[:last] + gains[:last, last]
        previous[last] = totals.argmax()
        best[last] = totals[previous[last]]
    kept = [len(edges) - 1]
    while kept[-1]:
        kept.append(int(previous[kept[-1]]))
    return kept[::-1]
