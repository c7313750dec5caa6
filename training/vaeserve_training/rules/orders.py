"""One number or date that is never past another, and totals that are at least their parts."""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.rules import Comparison
from vaeserve_model.rules.expressions import Cell
from vaeserve_model.types import Array
from vaeserve_training.rules.evidence import allowance, is_confirmed
from vaeserve_training.rules.formulas import Formula
from vaeserve_training.rules.rounding import with_rounding
from vaeserve_training.rules.sample import Sample

TRIED_ROWS = 1000
# Shuffling must break an order in this share of rows, or it only restates two ranges.
LEAST_CHANCE = 0.03
LEAST_CHANCE_OF_PART = 0.01  # that shuffling one part breaks a total
MOST_PARTS = 8
MOST_UNEXPLAINED = 0.3  # of a total's spread, by the parts that the file lacks
WALL = 20  # how many times as many rows lie just inside a true limit as just beyond it


class Orders:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._cells = sample, sample.quantities()
        self._values = np.array([cell.value(sample.searched)[:TRIED_ROWS] for cell in self._cells])
        self._below = [self._cells_below(place) for place in range(len(self._cells))]

    def pairs(self) -> Iterator[tuple[Cell, Cell]]:
        """Lesser and greater. The closest come first, so that the others follow from them."""
        found = [
            (distance, low, high)
            for high, below in enumerate(self._below)
            for low, distance in below.items()
        ]
        found.sort(key=lambda own: (not self._cells[own[1]].is_date, own))
        return ((self._cells[low], self._cells[high]) for _, low, high in found)

    def totals(self) -> Iterator[Comparison]:
        """Suggestions such as `total >= fare + tip`, for when some part is not in the file."""
        is_amount = [
            not cell.is_date and np.mean(cells < 0) < 0.02
            for cell, cells in zip(self._cells, self._values, strict=True)
        ]
        for place, total in enumerate(self._cells):
            parts = self._parts(place, [at for at in self._below[place] if is_amount[at]])
            for count in range(len(parts), 1, -1):  # the last may be too rare to be confirmed
                terms = tuple((self._cells[at], 1) for at in sorted(parts[:count]))
                rule = Comparison(left=total, sign=">=", right=Formula(terms).expression)
                yield with_rounding(rule, self._sample.fields, self._sample.searched)

    def _cells_below(self, place: int) -> dict[int, float]:
        """The columns that are seldom above this one, each with its mean distance from it."""
        margins = self._values[place] - self._values
        compared = np.sum(~np.isnan(margins), 1)
        holds = (np.sum(margins < 0, 1) <= 2 * allowance(compared)) & np.any(margins > 0, 1)
        return {
            at: float(np.nanmean(margins[at].clip(min=0)))
            for at in np.flatnonzero(holds).tolist()
            if self._cells[at].is_date == self._cells[place].is_date
        }

    def _parts(self, place: int, candidates: Sequence[int]) -> list[int]:
        """Each part in turn is the one that leaves the steadiest rest, and none below zero."""
        rest, parts, candidates = self._values[place], list[int](), list(candidates)
        whole = spread = _spreads(rest[None])[0]
        while candidates and len(parts) < MOST_PARTS:
            rests = rest - self._values[candidates]
            compared = np.sum(~np.isnan(rests), 1)
            fits = (np.sum(rests < -1e-6 * whole, 1) <= 2 * allowance(compared)) & (compared > 1)
            candidates = [at for at, own in zip(candidates, fits, strict=True) if own]
            if not candidates or (spreads := _spreads(rests[fits])).min() > 0.95 * spread:
                break
            rest, spread = rests[fits][spreads.argmin()], spreads.min()
            parts.append(candidates.pop(spreads.argmin()))
        return parts if spread <= MOST_UNEXPLAINED * whole else []


def is_a_limit(rule: Comparison, sample: Sample) -> bool:
    """Whether it is confirmed, and the rows that break it look like errors and not like a tail.

    A tail thins out gradually, so about as many rows lie just inside the line as just beyond it.
    """
    broken, margins = rule.breaks(sample.rows), rule.margin(sample.rows)
    if broken.any():
        is_near = ~broken & (margins <= -np.median(margins[broken]))
        is_idle = rule.right.value(sample.rows) == 0  # 0 <= 0 says nothing of a limit
        if np.sum(is_near & ~is_idle) < WALL * broken.sum():
            return False
    if len(rule.columns) > 2:
        return is_confirmed(rule, sample, LEAST_CHANCE_OF_PART)
    return is_confirmed(rule, sample, LEAST_CHANCE + WALL * float(broken.mean()))


def _spreads(rests: Array) -> Array:
    """Each one's mean distance from its middle. The farthest few rows may be errors, so they go."""
    ordered, counts = np.sort(rests), np.sum(~np.isnan(rests), 1, keepdims=True)
    distances = np.sort(np.abs(ordered - np.take_along_axis(ordered, counts // 2, 1)))
    kept = np.arange(rests.shape[1]) < 0.985 * counts
    return np.asarray(np.where(kept, distances, 0).sum(1) / kept.sum(1).clip(min=1))
