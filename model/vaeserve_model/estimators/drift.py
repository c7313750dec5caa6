"""Whether some rows are spread over each column's bins as the training rows were."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pydantic

from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.types import Array

Compared = Literal["values", "gaps and far dates", "gaps"]

MOST_EXCESS = 0.2  # about the most that too few rows in one bin add to the mean of G


@dataclass(frozen=True)
class Shift:
    shift: Annotated[float, pydantic.Field(description="The share of rows that changed bins.")]
    p_value: Annotated[float, pydantic.Field(description="Its chance, had nothing changed.")]
    drifted: bool
    change: Annotated[str, pydantic.Field(description="The largest part of the shift, in words.")]
    compared: Annotated[
        Compared, pydantic.Field(description="What was tested. Later dates are no drift.")
    ]


def counts_of(baseline: Baseline, places: Array) -> list[Array]:
    """For each of the baseline's parts. Those of several pieces of the rows may be added."""
    return [bins.count(own) for bins, own in zip(baseline.parts, places.T, strict=True)]


def shifts(
    columns: Sequence[Field],
    baseline: Baseline,
    counts: Sequence[Array],
    level: float,
    min_shift: float,
    is_corrected: bool,
) -> list[Shift]:
    """Of each column, and then of the rows' p-values.

    The tests share `level` equally, so it bounds the chance that any raises a false alarm.
    """

    def judged(bins: Bins, now: Array, column: Field | None) -> Shift:
        before = np.array(bins.counts)
        shift = float(np.abs(now / now.sum() - before / before.sum()).sum() / 2)
        p_value = g_test(before, now, is_corrected)
        drifted = p_value <= level / len(counts) and shift >= min_shift
        change = _change(bins, now, column) if shift else "none"
        return Shift(shift, p_value, drifted, change, _compared(bins, column))

    return list(map(judged, baseline.parts, counts, [*columns, None]))


def g_test(first: Array, second: Array, is_corrected: bool = True) -> float:
    """The p-value of two sets of counts having one distribution (Sokal and Rohlf, 1995)."""
    table = np.array([first, second], float)[:, first + second > 0]
    freedom = table.shape[1] - 1
    if not freedom:
        return 1.0
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    seen = table > 0
    statistic = 2 * float(table[seen] @ np.log(table[seen] / expected[seen]))
    if is_corrected:
        statistic /= 1 + _excess(table) / freedom
    return _chi_square_tail(statistic, freedom)


def _excess(table: Array) -> float:
    """How far the mean of G is above its degrees of freedom, by Williams' formula (1976).

    That has no bound for a bin of almost no rows, which would then hide drift in all the others.
    """
    total, bins = table.sum(), table.sum(0)
    each = ((total / table.sum(1)).sum() - 1) * (1 / bins - 1 / (total * len(bins))) / 6
    return float(np.minimum(each, MOST_EXCESS).sum())


def _chi_square_tail(statistic: float, freedom: int) -> float:
    """The closed form for whole degrees of freedom, since serving has no SciPy."""
    half = max(statistic / 2, 1e-300)
    powers = np.arange(freedom % 2 / 2, freedom / 2).tolist()
    tail = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, tail + freedom % 2 * math.erfc(math.sqrt(half)))


def _compared(bins: Bins, column: Field | None) -> Compared:
    if isinstance(column, DateField):
        return "gaps and far dates" if bins.edges else "gaps"
    return "values" if bins.edges or bins.categories or not column else "gaps"


def _change(bins: Bins, counts: Array, column: Field | None) -> str:
    """Of the gaps, each category, and the values up to each edge: the share that moved most."""
    shares = np.array([np.divide(bins.counts, sum(bins.counts)), counts / counts.sum()])
    events = {"gaps": shares[:, -1]}
    if column and bins.categories:
        names = list(map(column.shown, bins.categories))
        events |= dict(zip([*names, "rare or new values"], shares.T, strict=False))
    elif isinstance(column, DateField) and bins.edges:
        first, last = map(column.shown, bins.edges)
        events |= {f"dates before {first}": shares[:, 0], f"dates after {last}": shares[:, 2]}
    else:
        names = [
            f"values up to {e:.6g}" if column else f"p_value up to {e:.2g}" for e in bins.edges
        ]
        events |= dict(zip(names, shares.cumsum(1).T, strict=False))
    # Where two have moved alike, as the sides of a flag do, the one that grew says more.
    name = max(events, key=lambda name: abs(np.diff(events[name])[0] + 1e-9))
    return f"{name}: {events[name][0]:.1%} in training, {events[name][1]:.1%} now"
