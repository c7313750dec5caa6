"""How often each of a rule's amounts comes, so that samples can have them as often."""

from collections.abc import Iterable

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.rules import OneOf
from vaeserve_model.rules.base import Values
from vaeserve_model.types import Array

FEWEST_ROWS = 30  # with a category, for it to have shares of its own
PRIOR_ROWS = 5.0  # the overall shares count as so many more rows of each category


def with_shares(
    rule: OneOf, values: Values, guides: Iterable[tuple[Field, Array]], protect: int = 1
) -> OneOf:
    """Of the columns of categories in `guides`, the one that best predicts the amount is kept.

    A count below `protect` is taken for none.
    """
    amounts, kept = np.array(rule.amounts), rule.applies(values) & ~rule.breaks(values)
    with np.errstate(all="ignore"):
        nearest = rule.nearest(rule.expression.value(values)[kept])
    order = amounts.argsort()
    which = order[amounts[order].searchsorted(nearest)]
    totals = np.bincount(which, minlength=len(amounts))
    overall = totals * (totals >= protect) + 0.01
    overall /= overall.sum()
    best, most_gain = rule.changed(shares=_rounded(overall)), float(len(amounts))
    for field, cells in guides:
        keys, key_of = np.unique(cells[kept], return_inverse=True)
        counts = np.zeros((len(keys), len(amounts)))
        np.add.at(counts, (key_of, which), 1)
        counts *= counts >= protect
        is_common = (counts.sum(1) >= FEWEST_ROWS) & np.isin(keys, field.categories)
        keys, counts = keys[is_common], counts[is_common]
        weights, rows = counts + PRIOR_ROWS * overall, counts.sum(1, keepdims=True) + PRIOR_ROWS
        # Each row is predicted from the others, or the column with most categories would win.
        left_out = np.where(counts > 0, (weights - 1) / (rows - 1), overall)
        if (gain := np.sum(counts * np.log(left_out / overall))) > most_gain:
            guided = list(zip(keys.tolist(), map(_rounded, weights / rows), strict=True))
            best, most_gain = best.changed(guide=field.name, guided=guided), gain
    return best


def _rounded(shares: Array) -> list[float]:
    return [float(f"{share:.2g}") for share in shares]
