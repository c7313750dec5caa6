"""Random errors that hang together across a gap, and yet can be computed for any one cell.

Each draw is a sum of waves whose strengths follow from the seed and the gap, less the fill of that
sum from the anchors (Matheron's rule). What the waves are too slow for is white noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vaeserve_model.fields.shuffling import scrambled
from vaeserve_model.kinds.series.fills.kriging import Layout
from vaeserve_model.kinds.series.kernels import Kernel
from vaeserve_model.runtime.draws import noise_by_place
from vaeserve_model.types import Array

LOGISTIC = 1.702  # with this slope, the logistic function is within 0.01 of the normal's CDF
MOST_NOISE = 2**17  # values that are drawn at once


@dataclass(frozen=True)
class Dice:
    seed: int
    column: int
    turns: range = range(0)  # the numbers of the draws. With none, the one best fill is wanted

    def normals(self, names: Array, turns: Array, count: int) -> Array:
        """[names, turns, count], each of which depends on its name and turn alone."""
        places = scrambled(names, self.column)[..., None] + turns.astype(np.uint64)
        normals, _ = noise_by_place(self.seed, 7, places.ravel(), count, count, 0)
        return normals.reshape(*places.shape, count)


def uniform(normals: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-LOGISTIC * normals)))


def name_of(keys: Array, clock: Array) -> Array:
    return scrambled((keys + 0.0).view(np.uint64), 0) ^ (clock + 0.0).view(np.uint64)


def unit_errors(
    layout: Layout,
    kernels: tuple[Kernel, ...],
    chosen: Array,
    edges: Array,
    dice: Dice,
    names: tuple[Array, Array],
) -> Iterator[tuple[slice, Array]]:
    """Standard normal [G, T, some draws], under each gap's `chosen` kernel.

    `edges` bound the bands of frequencies, and `names` are those of the gaps and of their targets.
    """
    frequencies, each = np.sqrt(edges[1:] * edges[:-1]), np.arange(len(chosen))
    strengths = np.sqrt([own.spectrum(frequencies) * np.diff(edges) for own in kernels])[chosen]
    anchors, targets = (
        np.expm1(1j * t[..., None] * frequencies) for t in (layout.anchors, layout.targets)
    )
    weights = layout.weights[each, chosen]
    waves = (targets - weights @ anchors) * strengths[:, None]
    weights[..., 0] = 1 - weights.sum(2)  # the targets also share the noise of the anchors
    noise = np.sqrt([own.noise for own in kernels])[chosen, None, None]
    waves = np.dstack([waves.real, waves.imag, noise * weights])
    slow = np.square(waves).sum(2, keepdims=True)
    whole = np.maximum(layout.variance[each, chosen, :, None], slow + 1e-300)
    size = max(1, MOST_NOISE // (len(waves) * sum(waves.shape[1:])))
    for start in range(0, len(dice.turns), size):
        turns = np.array(dice.turns[start : start + size])
        shared = waves @ dice.normals(names[0], turns, waves.shape[2]).swapaxes(1, 2)
        white = np.sqrt(whole - slow) * dice.normals(names[1], turns, 1)[..., 0]
        yield slice(start, start + size), (shared + white) / np.sqrt(whole)
