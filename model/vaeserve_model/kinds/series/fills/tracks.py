"""The known values of one column, and what they offer to a gap: anchors and hints."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.kinds.series.courses import Course, Fills
from vaeserve_model.kinds.series.fills.clock import moments
from vaeserve_model.types import Array


def known_cells(column: Field, cells: Array) -> Array:
    """A label that training never saw cannot be written, and so tells a fill nothing."""
    return np.where(cells < 0, np.nan, cells) if column.labels else cells


def picked(values: Array, places: Array) -> Array:
    """A place beyond either end gets the value at that end."""
    return np.asarray(values[places.clip(0, len(values) - 1)])


def beside(partners: Sequence[Array], rows: Array) -> Array:
    """The cells of some columns in some rows, with the columns as the last axis."""
    return np.stack([own[rows] for own in partners], -1) if partners else np.empty((*rows.shape, 0))


@dataclass(frozen=True)
class Gaps:
    anchors: Array  # [G, K] places in a track. The first is next to the gap
    exist: Array  # [G, K]
    keys: Array  # [G]
    since: Array  # [G], the last known time before it, or -inf
    until: Array  # [G], the first known time after it, or inf

    def only(self, usable: Array) -> "Gaps":
        """With just these of their anchors, which come first."""
        order = np.argsort(~(self.exist & usable), 1, kind="stable")
        anchors, exist = (
            np.take_along_axis(a, order, 1) for a in (self.anchors, self.exist & usable)
        )
        return replace(self, anchors=anchors, exist=exist)

    def __getitem__(self, some: Array) -> "Gaps":
        return Gaps(*(own[some] for own in vars(self).values()))


class Track:
    _looks_back = False

    def __init__(self, fills: Fills, course: Course, clock: Array, cells: Array) -> None:
        """From the `moments` of all rows, in rising order, and their cells."""
        self.fills, self.course, self.rows = fills, course, np.flatnonzero(~np.isnan(cells))
        self.at, values = clock[self.rows], cells[self.rows]
        self.values = values = values if course.label is None else 1.0 * (values == course.label)
        self.keys, self.clock = self.at.real, self.at.imag
        self._unusual = values - course.profile(self.clock) if course.periods else values
        # A total tells nothing across a restart, so each run of it has a number.
        total = course.total
        self._runs = total.restarts(np.roll(values, 1), values).cumsum() if total else np.zeros(1)

    def backwards(self) -> "Track":
        """The same, but a gap with a restart in it has its anchors after it, not before."""
        track = copy(self)
        track._looks_back = True
        return track

    def restarts(self, keys: Array, after: Array, skipped: Array | int = 0) -> Array:
        """Whether a total started again in each of those `gaps`."""
        sides = np.column_stack([after - 1 - skipped, after])
        earlier, later = picked(self._runs, sides).T
        return np.asarray(self.within(sides, keys).all(1) & (earlier != later))

    def gaps(self, keys: Array, after: Array, skipped: Array | int = 0) -> Gaps:
        """Those that end at the places `after`. One with a single side has all its anchors there.

        Training hides values, by having so many that come before those places `skipped`.
        """
        goes_on = ~self.restarts(keys, after, skipped)[:, None]
        before, after = (after - 1 - skipped)[:, None], after[:, None]
        has_past, has_future = self.within(before, keys), self.within(after, keys)
        runs, ranks = self._runs, np.array(self.fills.ranks)
        if self._looks_back:
            has_past &= goes_on
        else:
            has_future &= goes_on
        denser = np.union1d(ranks, np.setdiff1d(np.arange(1, ranks[-1]), ranks)[: len(ranks)])
        one_side = np.where(has_past, before + 1 - denser, after - 1 + denser)
        both = np.hstack([before + 1 - ranks, after - 1 + ranks])
        anchors = np.where(has_past & has_future, both, one_side)
        same_run = picked(runs, anchors) == picked(runs, anchors[:, :1])
        exist = self.within(anchors, keys) & same_run
        since = np.where(has_past, picked(self.clock, before), -np.inf)[:, 0]
        until = np.where(has_future, picked(self.clock, after), np.inf)[:, 0]
        return Gaps(anchors.clip(0, len(self.at) - 1), exist, keys, since, until)

    def shared(self, gaps: Gaps, partners: Sequence[Array]) -> tuple[Gaps, Array]:
        """With only the anchors whose rows have the partners too, and whether that is enough."""
        gaps = gaps.only(np.isnan(beside(partners, self.rows[gaps.anchors])).sum(2) == 0)
        return gaps, gaps.exist.sum(1) >= (self.fills.fewest_shared if partners else 1)

    def problem(
        self, gaps: Gaps, targets: Array, partners: Sequence[Array], rows: Array
    ) -> tuple[Array, Array, Array, Array]:
        """For [G, T] times in these `rows`, the arrays that `Layout` and then `conditioned` take.

        The hints are the time itself, the usual profile, each period's echoes, and the partners.
        """
        others = np.nan_to_num(beside(partners, np.hstack([self.rows[gaps.anchors], rows])))
        clock = np.hstack([self.clock[gaps.anchors], targets])
        hints = [clock, *[self.course.profile(clock)] * bool(self.course.profiles)]
        for period in self.course.periods:
            hints += self._echoes(gaps, clock, period)
        anchors, targets = np.hsplit(clock - clock[:, :1], [gaps.anchors.shape[1]])
        anchors = np.where(gaps.exist, anchors, np.nan)
        return anchors, targets, self.values[gaps.anchors], np.dstack([*hints, others])

    def _echoes(self, gaps: Gaps, clock: Array, period: float) -> list[Array]:
        """The value a cycle earlier, and the median of several. Later cycles may stand in."""
        since, until, count = gaps.since[:, None], gaps.until[:, None], self.fills.echoes
        echoes = []
        for way, edge in ((-1, since), (1, until)):
            next_to = clock + way * period
            is_blank = (since < next_to) & (next_to < until) & np.isfinite(edge)
            first = np.where(is_blank, np.ceil(np.abs(edge - clock) / period), 1)
            echoes += [clock + way * period * (first + more) for more in range(count)]
        times = np.stack(echoes)
        values = self._interpolated(gaps.keys[:, None], times)
        values[(since + self.fills.slack < times) & (times < until - self.fills.slack)] = np.nan
        # Each cycle is moved to the gap's own level, so that one can stand in for another.
        above = values[..., : gaps.exist.shape[1]] - self._unusual[gaps.anchors]
        heard = gaps.exist & ~np.isnan(above)
        with np.errstate(invalid="ignore"):
            values -= (above.sum(2, where=heard) / heard.sum(2))[..., None]
        turns = np.where(np.isnan(values), np.inf, (~np.isnan(values)).cumsum(0))
        last, usual = (_median(values, turns <= most, gaps.exist, clock) for most in (1, count))
        # A fault one cycle ago is not to be repeated, so the last cycle stays near the others.
        strays = np.square(last - usual)[:, : gaps.exist.shape[1]] * gaps.exist
        most = self.fills.stray * np.sqrt(strays.sum(1) / gaps.exist.sum(1))[:, None]
        return [last.clip(usual - most, usual + most), usual]

    def _interpolated(self, keys: Array, clock: Array) -> Array:
        after = self.at.searchsorted(moments(keys, clock))
        sides = np.stack([after - 1, after])
        apart = np.abs(picked(self.clock, sides) - clock)
        apart = np.where(picked(self.keys, sides) == keys, apart, np.inf)
        apart[(sides < 0) | (sides >= len(self.at))] = np.inf
        weights = ((apart.sum(0) <= self.fills.bridged) | (apart <= self.fills.slack)) / (
            apart + 1e-9
        )
        with np.errstate(invalid="ignore"):
            return np.asarray((weights * picked(self._unusual, sides)).sum(0) / weights.sum(0))

    def within(self, places: Array, keys: Array) -> Array:
        """Which of [G, N] places belong to each gap's own series."""
        is_own = picked(self.keys, places) == keys[:, None]
        return np.asarray(is_own & (places >= 0) & (places < len(self.at)))


def _median(values: Array, taken: Array, exist: Array, clock: Array) -> Array:
    """Over the first axis. A time with no echo gets those of the nearest anchors that have one."""
    counts, ordered = taken.sum(0), np.sort(np.where(taken, values, np.nan), 0)
    medians = np.take_along_axis(ordered, np.stack([counts // 2, (counts - 1) // 2]), 0).mean(0)
    anchors, medians = slice(exist.shape[1]), np.nan_to_num(medians)
    heard = exist & (counts[:, anchors] > 0)
    weights = heard[:, None] / (np.square(clock[..., None] - clock[:, None, anchors]) + 1e-6)
    nearby = (weights @ medians[:, anchors, None])[..., 0] / (weights.sum(2) + 1e-300)
    return np.asarray(np.where((counts > 0) & heard.any(1, keepdims=True), medians, nearby))
