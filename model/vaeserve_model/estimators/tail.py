"""The scale of a series' scores, whose held-out rows show few of the highest."""

import numpy as np

from vaeserve_model.types import Array

FEWEST_SCORES = 199  # so that every series has a p-value of 0.005, and one of 0.01
TAIL = 16  # the tail is of the highest scores, as many as are worth this many independent ones
LEAST_FREEDOM = 4
MOST_SKEW = 2.5  # a tail's mean over its median. That of an exponential one is 1.44


def with_tail(scores: Array, independent: float) -> Array:
    """Ascending scores, of which the k-th highest is outdone by k in len + 1 new ones, or fewer.

    The scores are worth so many `independent` ones. The highest of a few bursts is soon outdone,
    so their upper tail is taken to be exponential, and its scale to be an estimate. What it then
    predicts of a new score is a Lomax distribution. No score is lowered.
    """
    count = max(len(scores), FEWEST_SCORES)
    shares = np.arange(count, 0, -1) / (count + 1)
    ranked = np.sort(scores)[np.arange(count) * len(scores) // count]
    share = min(0.5, TAIL / independent)
    start = np.quantile(scores, 1 - share)
    if not len(excess := scores[scores > start] - start):
        return ranked
    scale = min(excess.mean(), MOST_SKEW * np.median(excess))  # one real fault would rule a mean
    freedom = max(LEAST_FREEDOM, 2 * share * independent)
    predicted = start + scale * freedom * ((share / shares) ** (1 / freedom) - 1)
    return np.where(shares < share, np.maximum(ranked, predicted), ranked)
