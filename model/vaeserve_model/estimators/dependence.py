"""Measuring how much the mean of a figure varies between stretches of a series, by their length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vaeserve_model.fields.stretches import ENDLESS, Dependence
from vaeserve_model.types import Array

FEWEST_STRETCHES = 8  # that a series must hold, for their variance to be measured
MOST_STRETCHES = 4000  # of one length, that are looked at
OVERLAP = 1.5  # overlapping stretches tell this much more than separate ones (Meketon, 1984)
LAST = 5  # lengths, or two doublings, whose trend is carried on to longer stretches


@dataclass(frozen=True)
class Steps:
    """Some rows, by series and then by time."""

    keys: Array
    steps: Array  # each row's time, in whole steps

    def where(self, some: Array) -> Self:
        return type(self)(self.keys[some], self.steps[some])

    @cached_property
    def series(self) -> Array:
        """Each row's, counted from 0."""
        return np.r_[False, self.keys[1:] != self.keys[:-1]].cumsum()  # type: ignore[no-any-return]

    @cached_property
    def lengths(self) -> Array:
        return np.bincount(self.series)

    def starts(self, length: int) -> Array:
        """Of stretches that lie within one series."""
        starts = np.flatnonzero(self.series[length - 1 :] == self.series[: len(self) - length + 1])
        if len(starts) <= MOST_STRETCHES:
            return starts
        return np.random.default_rng(0).choice(starts, MOST_STRETCHES)

    def correlation(self, figure: Array) -> float:
        """Of a standardised figure, between two series at the same time."""
        if self._moments is None:
            return 0.0
        some, moments = self._moments
        pairs = np.square(np.bincount(moments)).sum() - len(some)
        products = np.square(np.bincount(moments, figure[some])).sum() - figure[some] @ figure[some]
        return float(np.clip(products / max(1, pairs), 0, 1))

    @cached_property
    def _moments(self) -> tuple[Array, Array] | None:
        """One row for each series and time, and that time's rank."""
        if len(self.lengths) == 1:
            return None
        is_new = np.r_[True, (np.diff(self.steps) != 0) | (np.diff(self.series) != 0)]
        some = np.flatnonzero(is_new & ~np.isnan(self.steps))
        return some, np.unique(self.steps[some], return_inverse=True)[1]

    def __len__(self) -> int:
        return len(self.keys)


def dependence_of(figures: list[Array], rows: Steps, has_tails: bool = False) -> Dependence:
    """At each length, that of the figure which varies most. Each figure must vary.

    With `has_tails`, rare stretches that lie far out lower the degrees of freedom, to those of a
    t distribution with their kurtosis.
    """
    typical = np.median(rows.lengths[rows.series])
    longest = max(typical / FEWEST_STRETCHES, min(typical, FEWEST_STRETCHES, len(rows) / 16), 1)
    lengths = np.unique(np.round(2 ** np.arange(0, np.log2(longest) + 0.1, 0.5)).astype(int))
    lengths = lengths[lengths <= typical]
    starts = [rows.starts(length) for length in lengths]
    variances, kurtosis, shared = 1 / lengths, np.zeros(len(lengths)), 0.0
    for figure in figures:
        standard = (figure - figure.mean()) / figure.std()
        sums = np.r_[0, standard.cumsum()]
        squares = [
            np.square((sums[at + n] - sums[at]) / n) for n, at in zip(lengths, starts, strict=True)
        ]
        own = np.array([square.mean() for square in squares]).clip(min=1e-12)
        kurtosis = np.array([np.mean(square**2) for square in squares]) / own**2 - 3
        # Each stretch is a part of the mean that it is compared with.
        variances = np.maximum(variances, own / (1 - (lengths - 1) / len(rows)))
        shared = max(shared, rows.correlation(standard))
    variances[0] = 1

    # A stretch of whole cycles varies very little, but one a little longer does again.
    variances = np.maximum.accumulate(variances[::-1])[::-1].clip(max=1)
    across, up = np.log(lengths[-LAST:]), np.log(variances[-LAST:])
    decay = np.clip(-np.polyfit(across, up, 1)[0], 0, 1) if len(lengths) > 1 else 1
    endless = (variances[-LAST:] * (lengths[-LAST:] / ENDLESS) ** decay).max()
    measured = Dependence(
        lengths=[*lengths, ENDLESS],
        variances=_rounded([*variances, endless]),
        freedom=(),
        shared=round(shared, 4),
        earlier=1,
    )
    earlier = measured.variance(rows.lengths)
    apart = len(rows) / (1 + (len(rows) / typical - 1) * shared)  # like series tell less
    freedom = (OVERLAP * (apart / lengths - 1)).clip(min=1)
    if has_tails:
        freedom = np.minimum(freedom, 4 + 6 / kurtosis.clip(min=1e-6))
    return measured.changed(freedom=_rounded([*freedom, freedom[-1]]), earlier=earlier)


def _rounded(figures: list[float]) -> list[float]:
    return [float(f"{figure:.3g}") for figure in figures]
