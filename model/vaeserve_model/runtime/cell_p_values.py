"""Where a cell's surprise stands among those of its column's held-out cells."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.manifest import Ladder
from vaeserve_model.types import Array

RUNGS = 32  # about the most that a column keeps
SLACK = 1e-3  # nats within which a cell ties with a held-out one, however each was rounded
STRAIGHT = 8  # nats beyond the last rung, after which the fall slows so that it never reaches 0


def ladder_of(surprise: Array) -> Ladder:
    """Some of a column's held-out values: each of the highest, and ever fewer of the lower ones."""
    ordered, count = np.sort(surprise), len(surprise)
    if not count:
        return Ladder(surprise=[0], p_values=[1])
    ranks = np.union1d(np.geomspace(1, count, RUNGS).round(), np.linspace(1, count, 10).round())
    rungs = np.unique(ordered[-ranks.astype(int)]).astype(float)
    at_least = count - ordered.searchsorted(rungs - SLACK)
    p_values = (1 + at_least) / (1 + count)
    return Ladder(surprise=(rungs + SLACK).round(4).tolist(), p_values=p_values.round(6).tolist())


def cell_p_values(ladders: Sequence[Ladder], surprise: Array) -> Array:
    """Conformal p-values, joined up between the rungs.

    Beyond the last, each nat makes a cell e times rarer, as it would if the model were right.
    """
    logs = np.empty(surprise.shape)
    for place, (ladder, own) in enumerate(zip(ladders, surprise.T.astype(float), strict=True)):
        beyond = np.maximum(own - ladder.surprise[-1], 0)
        logs[:, place] = np.interp(own, ladder.surprise, np.log(ladder.p_values))
        logs[:, place] -= STRAIGHT * np.arcsinh(beyond / STRAIGHT)
    p_values: Array = np.exp(logs)
    return p_values
