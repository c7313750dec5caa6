"""Conditioning on the anchors of many gaps at once.

A column is a level, plus its *hints* times unknown gains, plus one of several Gaussian processes
at an unknown scale. Each gap weighs those processes by how well they explain its own anchors.
The axes are gaps G, kernels B, anchors K, targets T and hints H.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vaeserve_model.kinds.series.courses import Fills, Prior
from vaeserve_model.kinds.series.kernels import Kernel
from vaeserve_model.types import Array

JITTER = 1e-9  # keeps the covariance invertible where two anchors all but share a time


class Layout:
    """All that depends only on when the anchors and the targets are.

    Times count from the first anchor, as values will, which removes the unknown level.
    """

    def __init__(self, kernels: Sequence[Kernel], anchors: Array, targets: Array) -> None:
        """`anchors` is [G, K], with NaN for each that a gap lacks, and `targets` is [G, T]."""
        self.anchors, self.targets = np.nan_to_num(anchors), targets
        self.used = self.anchors != 0
        self.reach = np.abs(targets[:, :, None] - self.anchors[:, None]).min(2)  # to the nearest

        def variograms(apart: Array) -> Array:
            return np.stack([kernel.variogram(np.abs(apart)) for kernel in kernels], 1)

        def covariances(some: Array, others: Array) -> Array:
            """Of their differences from the first anchor."""
            some, others = some[:, :, None], others[:, None]
            return np.asarray(variograms(some) + variograms(others) - variograms(some - others))

        patterns, which = np.unique(self.anchors, axis=0, return_inverse=True)
        diagonals = np.where(patterns == 0, 1, JITTER)[:, None, None] * np.eye(anchors.shape[1])
        among = covariances(patterns, patterns) + diagonals
        self.precision = np.linalg.inv(among)[which.ravel()]  # [G, B, K, K]
        self.log_volume = np.linalg.slogdet(among)[1][which.ravel()]
        across = covariances(targets, self.anchors)
        self.weights = across @ self.precision  # [G, B, T, K]
        self.variance = (2 * variograms(targets) - (self.weights * across).sum(3)).clip(min=0)


@dataclass(frozen=True)
class Posterior:
    mean: Array  # [G, T]
    spread: Array  # [G, T], a standard deviation
    chances: Array  # [G, B]
    scales: Array  # [G, B]
    gains: Array  # [G, H]


def conditioned(
    layout: Layout, values: Array, hints: Array, prior: Prior, fills: Fills
) -> Posterior:
    """From the anchors' `values` [G, K], and the `hints` [G, K + T, H] of anchors and targets."""
    count, usual = values.shape[1], np.array(prior.gains)
    hints = hints - hints[:, :1]
    expected = values[:, :1] + hints @ usual
    known = np.dstack([values - expected[:, :count], hints[:, :count] * prior.leeways])
    known = np.where(layout.used[..., None], known, 0)[:, None]  # the residual, then the hints
    products = known.swapaxes(2, 3) @ layout.precision @ known
    squares, overlap, gram = products[..., 0, 0], products[..., 1:, :1], products[..., 1:, 1:]

    # The scale and the gains depend on each other, so they are found in turn.
    freedom = layout.used.sum(1)[:, None]
    belief = fills.belief / (1 + freedom) ** 2  # in the usual scale; it fades with more anchors
    left = squares
    for _ in range(3):
        scales = (left.clip(min=0) + belief * prior.scales) / (freedom + belief)
        ridged = gram + (scales[..., None, None] + JITTER * gram) * np.eye(len(usual))
        doubt = np.linalg.inv(ridged)
        moves = doubt @ overlap
        left = squares - (moves * overlap).sum((2, 3))
        left -= scales * np.square(moves).sum((2, 3))
    volume = layout.log_volume + np.linalg.slogdet(ridged)[1] - len(usual) * np.log(scales)
    misfit = (squares - (moves * overlap).sum((2, 3))) / scales
    log_chances = np.log(prior.chances) - fills.evidence / 2 * (
        volume + freedom * np.log(scales) + misfit
    )
    chances = np.exp(log_chances - log_chances.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)

    kriged = layout.weights @ known
    unforeseen = (hints[:, count:] * prior.leeways)[:, None] - kriged[..., 1:]
    means = kriged[..., 0] + (unforeseen @ moves)[..., 0]
    variances = scales[..., None] * (layout.variance + (unforeseen @ doubt * unforeseen).sum(3))
    mean = (chances[:, None] @ means)[:, 0]
    variance = (chances[:, None] @ (variances + np.square(means - mean[:, None])))[:, 0]
    gains = usual + (chances[:, None] @ moves[..., 0])[:, 0] * prior.leeways
    return Posterior(expected[:, count:] + mean, np.sqrt(variance), chances, scales, gains)


def hedged(
    layout: Layout, values: Array, hints: Array, found: Posterior, fills: Fills
) -> Posterior:
    """Moved towards the straight line through what the hints leave unexplained.

    A spike or a change of level among the far anchors would pull a fill towards it. So the fill
    leaves the line by no more than the anchors next to the gap differ among themselves.
    But it stays within the process's own uncertainty, which is slight for a smooth sensor.
    """
    count = values.shape[1]
    explained = ((hints - hints[:, :1]) @ found.gains[..., None])[..., 0]
    rest, exist = values - explained[:, :count], layout.used | (np.arange(count) == 0)
    edges, unrest, nearness = [], [], []
    for way in (-1, 1):
        apart = way * (layout.anchors - layout.targets[:, :1])
        apart = np.where(exist & (apart > 0), apart, np.inf)
        near = apart.argsort(1)[:, : fills.near]
        own, is_there = np.take_along_axis(rest, near, 1), np.sort(apart)[:, : fills.near] < np.inf
        differences = np.sort(np.where(is_there, np.abs(own - own[:, :1]), np.inf))
        median = np.take_along_axis(differences, is_there.sum(1, keepdims=True) // 2, 1)
        distance = np.abs(layout.targets - np.take_along_axis(layout.anchors, near[:, :1], 1))
        edges.append(own[:, :1])
        unrest.append(np.where(is_there[:, :1], median, 0))
        nearness.append(is_there[:, :1] / distance)
    shares = np.array(nearness) / np.sum(nearness, 0)
    line, most = explained[:, count:] + (shares * edges).sum(0), (shares * unrest).sum(0)
    # Sides that agree, with one of them calm, leave no reason to bend.
    calmest = np.min(unrest, 0) + np.abs(edges[0] - edges[1])
    most = np.where(shares.all(0), np.minimum(most, calmest), most)
    least, full = fills.trust
    trust = full - (full - least) * np.max(nearness, 0).clip(max=1)
    mean = line + trust * (found.mean - line).clip(-most, most)
    leeway = fills.hedge * found.spread
    return replace(found, mean=mean.clip(found.mean - leeway, found.mean + leeway))
