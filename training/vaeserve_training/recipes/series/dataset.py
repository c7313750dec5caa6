"""A series to train on: a row for each window, and a split that respects time."""

import hashlib

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.window_table import Part
from vaeserve_model.manifest import ROLES
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import MOST_TYPICAL_ROWS, Dataset
from vaeserve_training.data.split import Split, held_out_sizes
from vaeserve_training.parent import ParentModel
from vaeserve_training.reading.series import longest_window_in
from vaeserve_training.recipes.series.roles import Roles

LEAST_STEADY = 0.01  # of a feature's variance, the share taken not to come from wandering


class SeriesDataset(Dataset):
    """Its rows are those of the series' wider table."""

    has_gaps = True  # the first windows of a series are never whole

    def __init__(self, schema: SeriesKind, rows: Array, seed: int) -> None:
        super().__init__(table := schema.modelled, len(rows))
        self.windows, self.timeline = schema.windows, schema.windows.timeline(rows)
        self.fingerprint = hashlib.sha256(rows.data).hexdigest()
        self.may_reside = len(rows) <= self.chunk_rows
        self.split, cuts = split_in_time(self.timeline.order, schema.series.window, seed)
        self.timeline.cut(cuts)
        self._index, self._kind, self._seed = np.arange(len(rows)), schema, seed
        self._roles_before: Roles | None = None
        # A request's first rows lack history, and `explain` hides all the parts of one column.
        needed = np.array([self._history_needed(part) for part in table.parts])
        short = needed > np.unique(needed)[:-1, None]
        self.usual_gaps = np.concatenate([short, table.owners == np.unique(table.owners)[:, None]])
        if table.unjudged:  # every score has these gaps, and a new series has more
            hidden = np.isin(range(table.width), table.unjudged)
            key = schema.names.index(key) if (key := schema.series.key) else None
            unnamed = [part.of == "offsets" or part.column == key for part in table.parts]
            usual = np.resize([hidden, hidden | unnamed], (len(self.usual_gaps), table.width))
            self.usual_gaps = np.r_[self.usual_gaps, usual] | hidden

    def follow(self, parent: ParentModel) -> None:
        """The parent's held-out stretches stay so, and the new rows get stretches of their own."""
        if ROLES not in parent.bundle.files:
            return
        self._roles_before = Roles.read(parent.bundle.files[ROLES])
        timeline, window = self.windows.timeline(self.timeline.rows), self.windows.series.window
        is_held, is_new = self._roles_before.masks(self._kind, timeline)
        if window <= longest_window_in(is_new.sum()):
            own, _ = split_in_time(np.flatnonzero(is_new), window, self._seed)
            is_held[own.calibration] = is_held[own.validation] = True
        # If all rows are new they are split already, and if too few are left it must do without.
        if not is_new.all() and is_held.sum() >= max(4, sum(held_out_sizes(len(self))) / 2):
            split, cuts = split_around(is_held, timeline.order, window, self._seed)
            if len(split.training) >= len(self.split.training) / 2:
                timeline.cut(cuts)
                self.split, self.timeline = split, timeline

    def files(self) -> dict[str, bytes]:
        is_held = np.isin(self.timeline.order, np.r_[self.split.calibration, self.split.validation])
        protect = max(column.protect for column in self._kind.columns)
        roles = Roles.of(self._kind, self.timeline, is_held, protect - 1)
        return {ROLES: roles.file(self._roles_before)}

    def rows(self, index: Array | slice) -> Array:
        return self.windows.at(self.timeline, self._index[index])

    def typical_rows(self) -> Array:
        return random_part(self.timeline.rows, MOST_TYPICAL_ROWS)

    def first_features(self) -> Array:
        """One extreme reading is the highest of many windows, so their median could be it."""
        features, columns = super().first_features(), self._kind.columns
        judged = self.timeline.rows
        if self.windows.series.changes:
            judged = self.windows.judged(self.timeline, random_part(self._index, MOST_TYPICAL_ROWS))
        for values, part in zip(features.T, self.windows.table.parts, strict=True):
            if part.kind in ("highest", "lowest") and (protect := columns[part.column].protect) > 1:
                ends = shared_range(judged[:, part.column], protect)
                values.clip(*ends or (-np.inf, np.inf), out=values)
        return features

    def units(self) -> Array:
        """Each feature's unit of distance: its spread, larger if its level drifted in training.

        What wandered during training will go on doing so, and its spread so far is too small.
        """
        some = self.split.training[: self.chunk_rows]
        rows = np.ma.masked_invalid(self.rows(some[self.timeline.times[some].argsort()]))
        within = np.ma.stack([quarter.var(0) for quarter in np.array_split(rows, 4)]).mean(0)
        steady = (within / rows.var(0)).clip(LEAST_STEADY, 1)
        varies = rows.std(0) > 1e-12 * abs(rows).max(0)
        return np.where(varies.filled(False), (rows.std(0) / steady).filled(np.nan), np.nan)

    def _history_needed(self, part: Part) -> int:
        """The steps before a row without which this part of its window is a gap."""
        series, oldest = self.windows.series, part.steps[-self.windows.series.oldest_steps :][0]
        if part.of == "values":
            return oldest
        change = series.changes[self.windows.names[part.column]]
        return oldest + (bool(change.total) if part.of in ("readings", "offsets") else change.lag)


def split_in_time(order: Array, window: int, seed: int) -> tuple[Split, Array]:
    """For the rows of a series, and the places in `order` past which no window may reach.

    Held-out rows come in stretches, one at random in each equal part of the series, so that
    they see every hour. The first rows of a stretch are only the history of the others.
    """
    random, sizes = np.random.default_rng(seed), held_out_sizes(len(order))
    count = max(1, min(sizes[0] // window, sizes[1] // 2))
    history, calibrating, validating = window - 1, sizes[0] // count, sizes[1] // count
    length, room = history + calibrating + validating, len(order) // count
    # In a very short series, a stretch in the middle would leave no whole window to train on.
    play = room - length if room - length >= 2 * window else 0
    starts = np.arange(count) * room + random.integers(play + 1, size=count)
    held = starts[:, None] + np.arange(length)
    _, calibration, validation = np.split(held, [history, history + calibrating], 1)
    training = random.permutation(np.delete(order, held.ravel()))
    split = Split(training, np.sort(order[validation.ravel()]), np.sort(order[calibration.ravel()]))
    return split, np.r_[starts, starts + length]


def split_around(is_held: Array, order: Array, window: int, seed: int) -> tuple[Split, Array]:
    """As `split_in_time`, with held-out rows that are given, as a mask over `order`."""
    firsts, ends = np.flatnonzero(np.diff(is_held, prepend=False, append=False)).reshape(-1, 2).T
    starts = np.maximum(firsts - (window - 1), np.r_[0, ends[:-1]])
    trains, calibrates = np.ones(len(order), bool), np.zeros(len(order), bool)
    calibrating, validating = held_out_sizes(len(order))
    for start, first, end in zip(starts, firsts, ends, strict=True):
        trains[start:end] = False
        calibrates[first : first + (end - first) * calibrating // (calibrating + validating)] = True
    training = np.random.default_rng(seed).permutation(order[trains])
    split = Split(training, np.sort(order[is_held & ~calibrates]), np.sort(order[calibrates]))
    return split, np.setxor1d(starts, ends)
