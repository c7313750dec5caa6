"""Whether something happens more often among new rows than it did among earlier ones."""

import math

import numpy as np


def chance_of_as_many(count: int, rows: int, before: int, earlier_rows: int) -> float:
    """The p-value of `count` in `rows`, after `before` in `earlier_rows`: Fisher's exact test.

    It is also the tail of a beta-binomial, and so allows for how little a few earlier rows say of
    the true rate. With none before, it is the chance that all the cases fall among the new rows.
    """
    cases = count + before
    # Each term is the chance that so many of the cases fall among the earlier rows.
    fewest = max(0, cases - rows)
    first = (
        _log_choices(earlier_rows, fewest)
        + _log_choices(rows, cases - fewest)
        - _log_choices(earlier_rows + rows, cases)
    )
    k = np.arange(fewest, before, dtype=float)
    steps = np.log((earlier_rows - k) * (cases - k) / ((k + 1) * (rows - cases + k + 1)))
    return min(1.0, float(np.exp(first + np.r_[0, steps.cumsum()]).sum()))


def _log_choices(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
