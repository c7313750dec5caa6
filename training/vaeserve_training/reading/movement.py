"""How a column of a series moves: whether it is a total, wanders, or differs between series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from vaeserve_model.kinds.series.change import Total
from vaeserve_model.types import Array

FEWEST_MOVES = 20  # that show a total
MOST_FAULTS, MOST_RESTARTS = 0.02, 0.25  # of a total's moves, the shares that may go back
REFILL = 5  # times a total's usual move
BLOCKS = 64  # into which a series is cut, to see whether its level wanders
FEWEST_VALUES = 20  # that can show it, each as a block of its own
# Of the variance of the blocks' means: the most that their successive differences may have, and the
# least that lies between quarters of the series. Nine random walks in ten pass both. To pass more
# would be to ignore the level of sensors that only swing slowly, whose faults are often long dips.
ROUGHEST, LEAST_BETWEEN = 0.25, 0.15
# A trend explains these shares of the variance of the blocks' means, and of the values' own.
CLEAR_TREND, LARGE_TREND = 0.5, 0.15
MOST_TESTED = 15  # series, the longest first
PHASES = 24  # of a cycle, each of which has its mean taken off
BANDS, CLEAR_GROWTH = 8, 0.85  # of a wanderer's levels, and how well its steps must follow them
SMALL_STEP = 0.1  # of the level
UNLIKE = 0.25  # the variance of the series' levels, over that within them, from which they differ


@dataclass(frozen=True)
class Track:
    """The known values of one column, by series and then by time."""

    values: Array
    times: Array
    series: Array  # a number for each, which rises
    positions: Array  # in steps

    def take(self, some: Array | slice) -> Self:
        return type(self)(
            self.values[some], self.times[some], self.series[some], self.positions[some]
        )

    @cached_property
    def pairs(self) -> Array:
        """The places of the values that another of their series follows."""
        return np.flatnonzero(self.series[1:] == self.series[:-1])

    @cached_property
    def waits(self) -> Array:
        """The steps between the two values of each pair."""
        return np.diff(self.positions)[self.pairs]

    @cached_property
    def members(self) -> Array:
        """For each value, the place of its series among those that have any."""
        return np.unique(self.series, return_inverse=True)[1]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.members)

    @cached_property
    def means(self) -> Array:
        return np.bincount(self.members, self.values) / self.counts

    @cached_property
    def variances(self) -> Array:
        squares = np.bincount(self.members, (self.values - self.means[self.members]) ** 2)
        variances: Array = squares / (self.counts - 1).clip(min=1)
        return variances


def total_of(track: Track, step: float) -> Total | None:
    before, after = track.values[track.pairs], track.values[track.pairs + 1]
    moves = (after - before)[after != before]
    if len(moves) < FEWEST_MOVES:
        return None
    direction: Literal[1, -1] = 1 if np.median(moves) > 0 else -1
    back, total = direction * (before - after), Total(direction=direction)
    refill = REFILL * float(np.median(abs(moves)))
    # What counts down has no level such as zero to go back to.
    if direction < 0 or np.sum((back >= refill) & ~total.restarts(before, after)) > 1:
        total = total.changed(refill=refill)
    restarts = total.restarts(before, after)
    if np.sum((back > 0) & ~restarts) > MOST_FAULTS * len(moves):
        return None
    if restarts.sum() > MOST_RESTARTS * len(moves):
        return None
    elapsed = np.diff(track.times)[track.pairs] / step
    by_row, elapsed = -back[~restarts], np.where(elapsed > 0, elapsed, track.waits)[~restarts]
    return total.changed(by_time=_unevenness(by_row / elapsed) <= 1.05 * _unevenness(by_row))


def wanders(track: Track, periods: Sequence[float]) -> bool | None:
    """Whether most of its longest series do. None if they are too short to be called steady."""
    is_long = track.counts.max(initial=0) >= BLOCKS
    ends, longest = track.counts.cumsum(), np.argsort(-track.counts, kind="stable")[:MOST_TESTED]
    votes = [
        _wanders(track.take(slice(ends[own] - track.counts[own], ends[own])), periods)
        for own in longest
        if track.counts[own] >= (BLOCKS if is_long else FEWEST_VALUES)
    ]
    if votes and 2 * sum(votes) >= len(votes):
        return True
    return False if is_long else None


def rests(track: Track) -> bool:
    """Whether it moves about as far over skipped steps as in one, as a price does on a weekend."""
    moves, skips = abs(np.diff(track.values)[track.pairs]), track.waits > 1
    if skips.all() or not skips.any():
        return False
    return bool(moves[skips].mean() < np.sqrt(track.waits[skips].mean()) * moves[~skips].mean())


def levels_differ(track: Track) -> bool:
    """Whether its series' means lie further apart than their own noise explains."""
    told = track.counts > 1
    if told.sum() < 2:
        return False
    within = track.variances[told]
    by_chance = 2 * np.mean(within / track.counts[told])
    return bool(track.means[told].var(ddof=1) > by_chance + UNLIKE * within.mean())


def ratio_floor(track: Track) -> float | None:
    """A small reading, if its series differ in size and the larger ones vary more to match."""
    told = (track.counts > 1) & (track.variances > 0) & (track.means != 0)
    return _floor(track, abs(track.means[told]), np.sqrt(track.variances[told]))


def growth_floor(track: Track) -> float | None:
    """The same for a wanderer whose steps grow with its level, as a price's do."""
    if len(track.pairs) < BLOCKS:
        return None
    levels, steps = abs(track.values[track.pairs]), abs(np.diff(track.values)[track.pairs])
    sizes, spreads = (_block_means(own[levels.argsort()], BANDS) for own in (levels, steps))
    # A large step also follows each spike, so only small steps are evidence.
    are_small = ((spreads > 0) & (spreads < SMALL_STEP * sizes)).all()
    if not (are_small and (floor := _floor(track, sizes, spreads))):
        return None
    return floor if np.corrcoef(np.log(sizes), np.log(spreads))[0, 1] > CLEAR_GROWTH else None


def _floor(track: Track, sizes: Array, spreads: Array) -> float | None:
    if len(sizes) < 2 or min(np.mean(track.values < 0), np.mean(track.values > 0)) > MOST_FAULTS:
        return None
    small, large = np.quantile(sizes, [0.05, 0.95])
    if large < 2 * small or np.polyfit(np.log(sizes), np.log(spreads), 1)[0] < 0.5:
        return None
    return float(f"{small / 10:.1g}")


def _wanders(track: Track, periods: Sequence[float]) -> bool:
    """By von Neumann's ratio, which Sargan and Bhargava (1983) made a test for a random walk.

    A slow rhythm passes that too, but comes back within each quarter of the series. A trend
    under much noise fails it, so that is looked for by itself.
    """
    values = track.values.clip(*np.quantile(track.values, [0.01, 0.99]))
    if not np.ptp(values):
        return False
    for period in periods:
        phases = np.nan_to_num(track.times % period / period * PHASES).astype(int)
        values = values - (np.bincount(phases, values) / np.bincount(phases).clip(min=1))[phases]
    means = _block_means(values, min(BLOCKS, len(values)))
    line = np.polyval(np.polyfit(range(len(means)), means, 1), range(len(means)))
    has_trend = line.var() > max(CLEAR_TREND * means.var(), LARGE_TREND * values.var())
    is_smooth = np.mean(np.diff(means) ** 2) < ROUGHEST * means.var()
    moves_on = _block_means(means, 4).var() > LEAST_BETWEEN * means.var()
    return bool((is_smooth and moves_on) or has_trend)


def _block_means(values: Array, count: int) -> Array:
    return np.array([block.mean() for block in np.array_split(values, count)])


def _unevenness(increments: Array) -> float:
    return float(np.abs(np.diff(increments)).mean() / np.abs(increments).mean())
