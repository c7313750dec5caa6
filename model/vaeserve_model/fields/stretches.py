"""What a bundle records of how the stretches of a series differ from each other by chance."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array

Lengths = Sequence[float] | Array  # the rows that a batch has of each series
ENDLESS = 10**12  # rows, more than any batch has


class Dependence(Described):
    """How much the mean of some figure varies between stretches. That of one row has variance 1."""

    lengths: tuple[int, ...] = Field(description="Of stretches, ascending.")
    variances: tuple[float, ...] = Field(description="Of their means.")
    freedom: tuple[float, ...] = Field(description="The degrees of freedom of each variance.")
    shared: float = Field(0.0, description="The correlation of two series at the same time.")
    earlier: float = Field(description="The variance of the mean of all the baseline's rows.")

    @classmethod
    def of_runs(cls, run: int, rows: float) -> Self:
        """Of something that comes in independent runs of that length, after so many rows."""
        return cls(
            lengths=(run, ENDLESS),
            variances=(1, run / ENDLESS),
            freedom=(ENDLESS, ENDLESS),
            earlier=min(1, run / rows),
        )

    def with_runs(self, run: int, share: float = 1) -> Self:
        """As if at least that share of the figure came in runs of that length."""
        lengths = np.union1d(self.lengths, [run])
        own = np.array([self.variance([length]) for length in lengths])
        mixed = np.maximum(own, (1 - share) * own + share * np.minimum(1, run / lengths))
        freedom = np.interp(lengths, self.lengths, self.freedom)
        return self.changed(
            lengths=lengths.tolist(), variances=mixed.tolist(), freedom=freedom.tolist()
        )

    def after(self, lengths: Lengths) -> Self:
        """With a baseline that tells no more than stretches of these lengths do."""
        return self.changed(earlier=max(self.earlier, self.variance(lengths)))

    def variance(self, lengths: Lengths) -> float:
        """Of the mean of a batch. Its series are taken to cover the same time."""
        weights = np.divide(lengths, np.sum(lengths))
        each = np.exp(np.interp(np.log(lengths), np.log(self.lengths), np.log(self.variances)))
        together = (1 - weights @ weights) * min(self.shared, weights @ each)
        return float(weights**2 @ each + together)

    def freedom_at(self, lengths: Lengths) -> float:
        return float(np.interp(np.average(lengths, weights=lengths), self.lengths, self.freedom))


class Usual(Described):
    """What is taken off a column's values before they are counted."""

    period: float | None = Field(None, description="Of its cycle, in the units of the times.")
    cycle: tuple[float, ...] = Field((), description="At evenly spaced points in that period.")
    keys: tuple[float, ...] = Field((), description="The series that have a level, ascending.")
    levels: tuple[float, ...] = ()

    def at(self, times: Array, keys: Array) -> Array:
        """NaN where the time, or the level of the series, is needed and not known."""
        usual = np.zeros(len(times))
        if self.period:
            slots = slots_of(times, self.period, len(self.cycle))
            usual += np.where(np.isnan(times), np.nan, np.take(self.cycle, slots))
        if self.keys:
            places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            is_known = np.take(self.keys, places) == keys
            usual += np.where(is_known, np.take(self.levels, places), np.nan)
        return usual


class Course(Described):
    """How one column of a series, or the rows' `p_value`, moves by chance."""

    by_changes: bool = Field(False, description="Whether its changes are counted, not its values.")
    floor: float | None = Field(None, description="With it, each counts as asinh(figure / floor).")
    usual: Usual | None = None
    scores: tuple[float, ...] = Field((), description="How high each bin of numbers stands.")
    level: Dependence | None = Field(None, description="Of those scores.")
    shape: Dependence | None = Field(None, description="Of the bin whose share varies most.")
    new: Dependence | None = Field(None, description="Of rare and new labels.")
    gaps: Dependence

    def run(self, rows: int) -> float:
        """How many of a baseline's rows are worth one independent row."""
        return rows * max(own.earlier for own in (self.level, self.shape, self.gaps) if own)


class Stretches(Described):
    rows: int = Field(description="That the baseline was made from.")
    columns: tuple[Course, ...]
    overall: Course
    held_out: float = Field(description="The independent rows that the held-out ones are worth.")

    @property
    def parts(self) -> tuple[Course, ...]:
        return *self.columns, self.overall


def slots_of(times: Array, period: float, count: int) -> Array:
    """For each time, the nearest of `count` evenly spaced points in a cycle."""
    slots: Array = np.nan_to_num(times % period / period * count).round().astype(int)
    return slots % count
