"""The gaps of a timeline's rows, filled column by column with cells that each could hold."""

from collections.abc import Generator, Sequence
from functools import cached_property

import numpy as np

from vaeserve_model.fields import Field, NumberField
from vaeserve_model.kinds.series.courses import Course, Fills
from vaeserve_model.kinds.series.fills.clock import clock_of
from vaeserve_model.kinds.series.fills.estimates import estimated, estimated_total
from vaeserve_model.kinds.series.fills.paths import Dice, uniform
from vaeserve_model.kinds.series.fills.tracks import Track, beside, known_cells, picked
from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.types import Array

Values = Generator[None, None, Array]  # [cells, draws], with NaN where there is nothing to go by
MOST_DRAWS, MOST_VALUES = 256, 2**14  # of one column, that are worked on at once


class Filler:
    """Within it, a row is known by its rank in the timeline's order."""

    def __init__(self, columns: Sequence[Field], timeline: Timeline, lasts: bool = False) -> None:
        """One that `lasts` for many calls keeps what it has gathered of each column."""
        self._fills, self._lasts = timeline.series.fills or Fills(), lasts
        self._columns, self._timeline = columns, timeline
        self._names = [column.name for column in columns]
        self._tracks: dict[int, list[Track]] = {}
        self._known: dict[int, Array] = {}

    def fill(self, index: Array, x: Array, seed: int, draws: int) -> Generator[None, None, None]:
        """In `x`, [rows, draws or 1, columns]. A cell with no known neighbour stays NaN."""
        ranks, size = self._timeline.ranks[index], MOST_VALUES // min(x.shape[1], MOST_DRAWS)
        for place, column in enumerate(self._columns):
            courses = self._fills.courses.get(column.name)
            gappy = np.flatnonzero(np.isnan(x[:, 0, place]))
            if not courses or not len(gappy) or not self._gather(place, courses):
                continue
            method = self._numbers if courses[0].label is None else self._labels
            for some in np.split(gappy[ranks[gappy].argsort()], range(size, len(gappy), size)):
                for start in range(0, x.shape[1], MOST_DRAWS):
                    turns = slice(start, start + MOST_DRAWS)
                    dice = Dice(seed, place, range(draws)[turns])
                    x[some, turns, place] = yield from method(place, ranks[some], dice)
            if not self._lasts:
                self._tracks, self._known = {}, {}

    @cached_property
    def _clock(self) -> Array:
        return clock_of(self._timeline)

    def _gather(self, place: int, courses: Sequence[Course]) -> bool:
        """Whether the column has any known value."""
        if place not in self._tracks:
            cells = self._cells(place)
            self._tracks[place] = [Track(self._fills, own, self._clock, cells) for own in courses]
        return bool(len(self._tracks[place][0].at))

    def _cells(self, place: int) -> Array:
        if place not in self._known:
            cells = self._timeline.rows[self._timeline.order, place]
            self._known[place] = known_cells(self._columns[place], cells)
        return self._known[place]

    def _numbers(self, place: int, ranks: Array, dice: Dice) -> Values:
        track = self._tracks[place][0]
        if track.course.direction:
            at = self._clock[ranks]
            values = yield from estimated_total(track, track.course.priors[-1], at, dice)
        else:
            values, _ = yield from self._estimates(track, ranks, dice)
        return _tidied(self._columns[place], track.course, values, self._sides(place, ranks)[0])

    def _labels(self, place: int, ranks: Array, dice: Dice) -> Values:
        """Each common label has a chance. The rest is for the one label left, or the nearest."""
        column, chances = self._columns[place], []
        courses = self._fills.courses[column.name]
        for track in self._tracks[place]:
            own, _ = yield from self._estimates(track, ranks, Dice(0, place))
            chances.append(own.clip(0, 1))
        sides, distances = self._sides(place, ranks)
        nearest = np.take_along_axis(sides, distances.argmin(1)[:, None], 1)
        common = [course.label for course in courses]
        others = [label for label in column.categories if label not in common]
        last = np.full_like(nearest, others[0]) if len(others) == 1 else nearest
        labels = np.hstack([np.tile(np.array(common), (len(ranks), 1)), last])
        weights = np.hstack([*chances, (1 - np.sum(chances, 0)).clip(min=0)])
        picks = weights.argmax(1)[:, None]
        if dice.turns:
            _, scores = yield from self._estimates(self._tracks[place][0], ranks, dice)
            shares = weights.sum(1, keepdims=True) * uniform(scores)
            picks = sum(shares > edge[:, None] for edge in weights.cumsum(1).T[:-1])
        return np.where(np.isnan(nearest), np.nan, np.take_along_axis(labels, picks, 1))

    def _estimates(
        self, track: Track, ranks: Array, dice: Dice
    ) -> Generator[None, None, tuple[Array, Array]]:
        """The values and their normal scores, by the first prior whose partners each row has."""
        values = np.full((len(ranks), max(1, len(dice.turns))), np.nan)
        scores = np.zeros((len(ranks), len(dice.turns)))
        for prior in track.course.priors:
            partners = [self._cells(self._names.index(name)) for name in prior.partners]
            some = np.flatnonzero(
                np.isnan(values[:, 0]) & ~np.isnan(beside(partners, ranks)).any(1)
            )
            if len(some):
                estimate = yield from estimated(
                    track, prior, self._clock[ranks[some]], dice, partners, ranks[some]
                )
                values[some], scores[some] = estimate.values(track, prior), estimate.scores
        return values, scores

    def _sides(self, place: int, ranks: Array) -> tuple[Array, Array]:
        """[cells, 2]: the known cells before and after in the same series, and how far they are."""
        track, at = self._tracks[place][0], self._clock[ranks, None]
        places = track.at.searchsorted(at) + np.array([-1, 0])
        exist, rows = track.within(places, at.real[:, 0]), picked(track.rows, places)
        distances = np.where(exist, np.abs(self._clock.imag[rows] - at.imag), np.inf)
        return np.where(
            exist, self._timeline.rows[self._timeline.order[rows], place], np.nan
        ), distances


def _tidied(column: Field, course: Course, values: Array, sides: Array) -> Array:
    """With the column's precision, and within those of its bounds that the gap's `sides` keep."""
    low, high = np.fmin.reduce(sides, 1)[:, None], np.fmax.reduce(sides, 1)[:, None]
    if isinstance(column, NumberField) and column.decimals is not None:
        step = column.grid.step if column.grid else 10.0**-column.decimals
        values = (np.round(values / step) * step).round(column.decimals)
    if column.levels:
        levels = np.sort(column.levels)
        nearest = levels[((levels[1:] + levels[:-1]) / 2).searchsorted(values)]
        values = np.where(np.isin(low, levels) & np.isin(high, levels), nearest, values)
    least, most = course.bounds
    if least is not None:
        values = np.where((values < least) & (low >= least), least, values)
    if most is not None:
        values = np.where((values > most) & (high <= most), most, values)
    if course.direction:  # rounding must not take a total past either side
        rises = course.direction * np.diff(sides) >= 0
        values = np.where(rises, values.clip(low, high), values)
    return values + 0.0  # no negative zero
