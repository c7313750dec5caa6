"""How the training rows were spread, as counts in a few bins. Drift is measured against these."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from vaeserve_model.fields.extremes import without_extremes
from vaeserve_model.fields.features import Described
from vaeserve_model.fields.stretches import Stretches
from vaeserve_model.types import Array

MOST_CATEGORIES = 30
FEWEST_ROWS = 10  # that a bin is meant to hold


class Bins(Described):
    """A bin for each edge or category, then one for every other value, then one for gaps."""

    edges: tuple[float, ...] = Field((), description="Each bin's highest number.")
    categories: tuple[float, ...] = Field((), description="Each bin's level, or label's index.")
    counts: tuple[int, ...] = ()

    @classmethod
    def by_quantile(cls, values: Array, protect: int = 1) -> Self:
        """At least `protect` values share or pass each edge."""
        known = without_extremes(values, protect)
        known = np.sort(known[~np.isnan(known)])
        return cls(edges=_edges(known) if len(known) else ()).counting(values)

    @classmethod
    def by_category(cls, values: Array, listed: Sequence[float] | None = None) -> Self:
        """Only the `listed` categories may get a bin of their own."""
        known = values[~np.isnan(values) if listed is None else np.isin(values, listed)]
        return cls(categories=_common(known) if len(known) else ()).counting(values)

    @classmethod
    def within(cls, values: Array, low: float, high: float) -> Self:
        """Only whether a value is below a span, within it or above it is counted."""
        return cls(edges=(low, high)).counting(values)

    @classmethod
    def of_gaps(cls, values: Array) -> Self:
        """Only whether a value is a gap is counted."""
        return cls().counting(values)

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.categories) + 2

    def place(self, values: Array) -> Array:
        """Each value's bin."""
        places = np.searchsorted(self.edges, values)
        if self.categories:
            listed = np.array(self.categories)
            nearest = np.searchsorted((listed[1:] + listed[:-1]) / 2, values)
            equal = np.isclose(listed[nearest], values, rtol=2e-7, atol=0)  # as float32 sees them
            places = np.where(equal, nearest, len(listed))
        return np.where(np.isnan(values), self.size - 1, places).astype(np.int32)

    def count(self, places: Array) -> Array:
        """A place of -1 is not counted."""
        return np.bincount(places + 1, minlength=self.size + 1)[1:]

    def counting(self, values: Array) -> Self:
        return self.changed(counts=self.count(self.place(values)).tolist())


class Rates(Described):
    """How often the rows given to `calibrate` had each fault. They replace training's rates."""

    gaps: dict[str, float] = Field({}, description="By column, a share of the rows.")
    misfits: dict[str, float] = Field({}, description="The same, of text without its usual shape.")
    flaws: tuple[int, ...] = Field((), description="For each check, the rows that failed it.")


class Baseline(Described):
    columns: tuple[Bins, ...] = Field(description="Of each of a table's columns.")
    overall: Bins = Field(description="Of the held-out rows' `p_value`.")
    stretches: Stretches | None = Field(None, description="For a series: how rows go together.")
    rates: Rates | None = Field(None, description="Only after `calibrate`.")

    @property
    def when(self) -> str:
        """When its rows were counted, in the words of a message."""
        return "at calibration" if self.rates else "in training"

    @property
    def parts(self) -> tuple[Bins, ...]:
        return *self.columns, self.overall


def _common(values: Array) -> tuple[float, ...]:
    """Rare labels share a bin with unseen ones, since another training file might lack them."""
    levels, counts = np.unique(values, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    frequent = counts[commonest] >= min(FEWEST_ROWS, counts.max())
    return tuple(np.sort(levels[commonest[frequent]]).tolist())


def _edges(values: Array) -> tuple[float, ...]:
    """The deciles and the outer percentiles of sorted values, or fewer if the values are few."""
    shares = np.linspace(0, 1, min(10, max(2, len(values) // FEWEST_ROWS)) + 1)[1:-1]
    if len(values) >= 100 * FEWEST_ROWS:
        shares = np.r_[0.01, shares, 0.99]
    levels = np.unique(values)
    tops = levels.searchsorted(np.quantile(values, shares, method="lower"))
    tops = np.unique(tops.clip(max=len(levels) - 2))  # a frequent greatest value gets its own bin
    tops = tops[tops >= 0]
    # A little above the value, so that it stays in its bin after a trip through float32.
    room = np.minimum(2e-7 * np.abs(levels[tops]), (levels[tops + 1] - levels[tops]) / 2)
    return tuple((levels[tops] + room).tolist())
