"""Deciding which columns of a series are judged by how they change, and learning what is usual."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vaeserve_model.cells.conventions import NumberCells
from vaeserve_model.data.rows import random_part
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import Field, NumberField
from vaeserve_model.kinds.series.change import Change, Movement
from vaeserve_model.kinds.series.timeline import PERIODS, Series, Timeline
from vaeserve_model.types import Array
from vaeserve_training.fields import numbers
from vaeserve_training.fields.column import Column
from vaeserve_training.reading.movement import (
    BLOCKS,
    Track,
    growth_floor,
    levels_differ,
    ratio_floor,
    rests,
    total_of,
    wanders,
)
from vaeserve_training.settings import Settings

MEMORIES = (0.0, 0.3, 0.5, 0.7, 0.85, 1.0)  # from a random walk's best to a steady level's
USUAL_WAITS = 0.95  # the share of training's steps that a change reaches over
MOST_VALUES = 500_000  # in the windows from which a column's changes are learnt
MOST_JUDGED_NAMES = 30  # series, each of whose habits the networks can learn
SPREADS = 2.5  # standard deviations from its series' mean, within which a sample lies


def with_changes(timeline: Timeline, columns: Sequence[Field], settings: Settings) -> Series:
    series = timeline.series
    changes, jitter = {}, dict(series.jitter)
    named = _named(columns, series)
    for place, column in enumerate(columns):
        if not isinstance(column, NumberField) or column.name not in series.jitter:
            continue
        if found := _Learner(timeline, column, place, named, settings).learnt():
            changes[column.name], jitter[column.name] = found
    # Short series end and new ones begin, so most later rows are of series that have no name.
    are_few_and_long = len(named) <= MOST_JUDGED_NAMES and timeline.longest >= BLOCKS
    return series.changed(changes=changes, jitter=jitter, judges_key=are_few_and_long)


def with_changes_as_before(
    timeline: Timeline, columns: Sequence[Field], settings: Settings
) -> Series:
    """Each column is judged as the timeline's series has it. What is usual is learnt anew."""
    series, named = timeline.series, _named(columns, timeline.series)
    changes = {
        column.name: _Learner(timeline, column, place, named, settings).relearnt()
        for place, column in enumerate(columns)
        if column.name in series.changes and isinstance(column, NumberField)
    }
    return series.changed(changes=changes)


def _named(columns: Sequence[Field], series: Series) -> Sequence[float]:
    """The keys of the series whose names the bundle keeps."""
    return next((column.categories for column in columns if column.name == series.key), ())


def how_judged(change: Change) -> str:
    """For a column's decision."""
    said = []
    if change.total:
        counting = "a running total" if change.total.direction > 0 else "it counts down"
        said.append(f"{counting}, so its increments are judged")
    if change.wanders:
        subject = "they wander, so each is" if change.total else "it wanders, so it is"
        said.append(f"{subject} judged against its recent past")
    elif change.memory is not None:
        said.append("each series is judged against its own level")
    return "; ".join(said)


class _Learner:
    """Of one column."""

    def __init__(
        self,
        timeline: Timeline,
        column: NumberField,
        place: int,
        named: Sequence[float],
        settings: Settings,
    ) -> None:
        self.series, self.column, self.named, self.settings = (
            timeline.series,
            column,
            named,
            settings,
        )
        order = timeline.order
        values = timeline.rows[order, place]
        whole = Track(values, timeline.times[order], timeline.keys[order], timeline.positions)
        self.track = whole.take(~np.isnan(values))

    def learnt(self) -> tuple[Change, float] | None:
        """Its change and the jitter of its readings, or None if it is judged by its level."""
        series, track = self.series, self.track
        if not len(track.pairs):
            return None
        reach = int(np.quantile(track.waits, USUAL_WAITS, method="lower"))
        total = total_of(track, series.step)
        change = Change(total=total, reach=reach, decimals=self.column.decimals)
        readings = self._increments(change) if total else track
        periods = [PERIODS[cycle] * (series.second or 1) for cycle in reversed(series.cycles)]
        is_wanderer = wanders(readings, periods)
        if series.window > change.lag + 1 and (is_wanderer or levels_differ(readings)):
            change = self._following(change, readings, is_wanderer)
        if not 0 < change.lag < series.window:
            return None
        movement = self._movement(change)
        if not (field := self._field_of(movement.changes[:, 0])):
            return None
        steps = np.abs(movement.readings[:, 0] - movement.readings[:, min(1, series.window - 1)])
        jitter = float(np.nanmean(steps)) if (steps > 0).any() else 1.0
        return change.changed(column=field, ranges=self._ranges()), jitter

    def relearnt(self) -> Change:
        change = self.series.changes[self.column.name]
        change = change.changed(decimals=None if change.floor else self.column.decimals)
        known = self._movement(change).changes[:, 0] if len(self.track.pairs) else np.empty(0)
        if not (field := self._field_of(known)):
            raise InputError(
                f"the model of --start-from judges column {quote(self.column.name)} by its "
                "changes, and it has no two readings in a row; train without it"
            )
        if change.usual:
            readings = self._increments(change) if change.total else self.track
            if change.floor:
                readings = replace(readings, values=np.arcsinh(readings.values / change.floor))
            change = change.changed(usual=self._of_named(readings, readings.means.tolist()))
        return change.changed(column=field, ranges=self._ranges())

    def _following(self, change: Change, readings: Track, is_wanderer: bool | None) -> Change:
        """With the memory that best foretells each reading."""
        change = change.changed(wanders=bool(is_wanderer))
        if floor := ratio_floor(readings) or (is_wanderer and growth_floor(readings)):
            change = change.changed(floor=floor, decimals=None)
            readings = replace(readings, values=np.arcsinh(readings.values / floor))
        if self.series.second and self.series.step >= PERIODS["day"] * self.series.second:
            change = change.changed(rests=rests(readings))
        if is_wanderer is False and self.named:
            change = change.changed(usual=self._of_named(readings, readings.means.tolist()))
        return min(
            (change.changed(memory=memory) for memory in MEMORIES),
            key=lambda own: np.nansum(np.abs(self._movement(own).changes[:, 0])),
        )

    def _increments(self, change: Change) -> Track:
        track = self.track
        pairs = track.pairs[track.waits <= change.reach]
        values, times = (np.c_[own[pairs + 1], own[pairs]] for own in (track.values, track.times))
        increments = change.of(values, times, self.series.step).readings[:, 0]
        return replace(track.take(pairs + 1), values=increments).take(~np.isnan(increments))

    def _movement(self, change: Change) -> Movement:
        return change.of(*self._windows, self.series.step)

    @cached_property
    def _windows(self) -> tuple[Array, Array]:
        """The values and the times in the windows of a random part of the rows."""
        track, window = self.track, self.series.window
        ends = random_part(track.positions, max(1000, MOST_VALUES // window))
        wanted = ends[:, None] - np.arange(window)
        found = track.positions.searchsorted(wanted)
        exists = track.positions[found] == wanted
        return np.where(exists, track.values[found], np.nan), track.times[found]

    def _field_of(self, changes: Array) -> Field | None:
        """As for any column of numbers. But a step that training never took is still a number."""
        known, name = changes[~np.isnan(changes)], self.column.name
        if not len(known):
            return None
        kind = "integer" if self.column.is_whole and numbers.is_whole(known) else "real"
        decision = numbers.detect(
            Column(Table({name: NumberCells(known)}), name, kind, self.settings)
        )
        return decision.column if decision else None

    def _ranges(self) -> list[Any]:
        means, reaches = self.track.means, SPREADS * np.sqrt(self.track.variances)
        return self._of_named(self.track, np.c_[means - reaches, means + reaches].tolist())

    def _of_named(self, track: Track, entries: Sequence[Any]) -> list[Any]:
        """From an entry for each series of a track. None if too few rows stand behind it."""
        each = zip(np.unique(track.series).tolist(), entries, track.counts, strict=True)
        shared = {key: entry for key, entry, count in each if count >= self.settings.protect}
        return [shared.get(key) for key in self.named]
