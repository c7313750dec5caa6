"""How easily a classifier tells samples from real rows (Lopez-Paz and Oquab, 2017).

It is a small network, since scikit-learn takes longer to import than this takes to run.
"""

import math
from collections.abc import Collection
from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from vaeserve_model.types import Array
from vaeserve_training.fit.maximising import BATCH, maximise
from vaeserve_training.report.evidence import Share, Z

FEWEST_ROWS = 30  # held out; with fewer, the interval spans good and bad samples alike
HIDDEN, STEPS, RATE = 48, 120, 0.02
MOST_LABELS = 32  # of one feature, that get an indicator each
NOISE = 1e-4  # the least variance of ranks along an axis


def detection(
    training: Array, held_out: Array, sampled: Array, labels: Collection[int] = ()
) -> Share | None:
    """How often it picks the real one, given a held-out row and a sample. 0.5 is guessing.

    It learns from the `training` rows and as many samples, and is tested on the other samples.
    `labels` are the places of the features whose values have no order.
    """
    if len(held_out) < FEWEST_ROWS:
        return None
    count = len(training)
    x = _inputs(np.concatenate([training, sampled, held_out], dtype=np.float32), count, labels)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        network = nn.Sequential(nn.Linear(x.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))

        def likelihood() -> Tensor:
            batch = torch.randint(2 * count, (BATCH,))
            is_real = (batch < count).float()
            return -nn.functional.binary_cross_entropy_with_logits(network(x[batch])[:, 0], is_real)

        maximise(likelihood, network, STEPS, RATE)
    scores = network(x[2 * count :]).detach().numpy()[:, 0]
    return auroc(scores[-len(held_out) :], scores[: -len(held_out)])


def auroc(real: Array, sampled: Array) -> Share:
    """The chance that a real row scores above a sample, with DeLong's interval (1988)."""
    wins, losses = _shares_below(real, sampled), _shares_below(sampled, real)
    error = math.sqrt(wins.var(ddof=1) / len(wins) + losses.var(ddof=1) / len(losses))
    value = float(wins.mean())
    return Share(value, max(0.0, value - Z * error), min(1.0, value + Z * error))


def _inputs(rows: Array, count: int, labels: Collection[int]) -> Tensor:
    """What the network sees of each row. It learns from the first `count`, which are real."""
    gaps, numbers = np.isnan(rows), [place for place in range(rows.shape[1]) if place not in labels]
    codes = np.array([np.unique(values, return_inverse=True)[1] for values in rows.T])
    parts = [gaps[:, gaps.any(0)], *(_is_new(own, count) for own in codes)]
    for own in codes[list(labels)]:
        parts.append(own[:, None] == np.argsort(-np.bincount(own[: 2 * count]))[:MOST_LABELS])
    # A short fit cannot learn which of hundreds of labels go together, but it can be told.
    new_pairs = np.zeros((len(rows), rows.shape[1]))
    for first, second in combinations(labels, 2):
        paired = codes[first] * (codes[second].max() + 1) + codes[second]
        new_pairs[:, [first, second]] += _is_new(paired, count)[:, None]
    parts.append(np.log1p(new_pairs[:, list(labels)]))
    if numbers:
        ranks = np.column_stack([_shares_below(own, own[: 2 * count]) for own in codes[numbers]])
        ranks = np.where(gaps[:, numbers], 0, ranks - 0.5)
        parts += [2 * ranks, _offsets(ranks, count)]
    return torch.from_numpy(np.column_stack(parts).astype(np.float32))


def _is_new(codes: Array, count: int) -> Array:
    """Whether none of the first `count` rows has a row's code, other than that row itself."""
    seen = np.bincount(codes[:count], minlength=codes.max() + 1)[codes]
    is_new: Array = seen == (np.arange(len(codes)) < count)
    return is_new


def _offsets(ranks: Array, count: int) -> Array:
    """Distances along the real rows' principal axes, which show a tight relation that is broken."""
    centred = ranks - ranks[:count].mean(0)
    variances, axes = np.linalg.eigh(centred[:count].T @ centred[:count] / count)
    offsets = np.log1p(abs(centred @ axes) / np.sqrt(variances + NOISE))
    return np.asarray(2 * (offsets - offsets.mean(0)))


def _shares_below(scores: Array, others: Array) -> Array:
    """For each score, the share of the others that are lower. A tie counts as half."""
    others = np.sort(others)
    below: Array = others.searchsorted(scores) + others.searchsorted(scores, "right")
    return below / (2 * len(others))
