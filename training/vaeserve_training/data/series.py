"""A table as a series to train on: its step and rhythms, and a split that respects time."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.series import PERIODS, Series, Timeline
from vaeserve_model.data.sets import Table
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.data.windows import Windows
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array
from vaeserve_training.data.columns import TIME, Decision
from vaeserve_training.data.dataset import CHUNK_VALUES, Dataset
from vaeserve_training.data.split import FEWEST_ROWS, Split
from vaeserve_training.settings import Settings

DEFAULT_WINDOW = 32
FEWEST_CYCLES = 3  # that the rows must span, for a rhythm to be learnt
LEAST_STEADY = 0.01  # of a feature's variance, the share taken not to come from wandering
UNIX_TIMES = 5e8, 4e9  # seconds since 1970, from 1985 to 2096


class SeriesDataset(Dataset):
    """Its rows are those of the series' wider table, made as they are asked for."""

    def __init__(
        self, data: Table, schema: TableSchema, decisions: Sequence[Decision], settings: Settings
    ) -> None:
        time = next(decision.name for decision in decisions if decision.reason == TIME)
        rows = _tamed(TableRows(schema).from_data(data), schema)
        series = _series_of(rows, schema, time, settings.window or DEFAULT_WINDOW)
        self.source = schema.changed(series=series)
        self.windows = Windows(self.source, series)
        self.timeline = self.windows.timeline(rows)
        _refuse_mixed(self.timeline, schema)
        _refuse_short(self.timeline)

        self.data, self.schema = data, self.windows.table
        self.feature_map = feature_map_of(self.schema)
        self.chunk_rows = max(1, CHUNK_VALUES // self.schema.width)
        self.binarised, self.has_gaps, self.distinct = False, True, np.arange(len(rows))
        self.fingerprint = hashlib.sha256(rows.data).hexdigest()
        self._lone_labels, self.may_reside = {}, len(rows) <= self.chunk_rows
        self.split, cuts = Split.in_time(self.timeline.order, series.window, settings.seed)
        self.timeline.cut(cuts)

    def rows(self, index: Array | slice) -> Array:
        return self.windows.at(self.timeline, self.distinct[index])

    @property
    def units(self) -> Array:
        """A feature's spread, widened by as much of it as came from slow wandering.

        What wandered during training will go on doing so, and its spread so far is too small.
        """
        some = self.split.training[: self.chunk_rows]
        rows = np.ma.masked_invalid(self.rows(some[self.timeline.times[some].argsort()]))
        within = np.ma.stack([quarter.var(0) for quarter in np.array_split(rows, 4)]).mean(0)
        steady = (within / rows.var(0)).clip(LEAST_STEADY, 1)
        varies = rows.std(0) > 1e-12 * abs(rows).max(0)
        return np.where(varies.filled(False), (rows.std(0) / steady).filled(np.nan), np.nan)

    def described(self, decision: Decision) -> Decision:
        """With what has since been found of the times, if it is their column's."""
        series = self.windows.series
        if decision.name != series.time:
            return decision
        step = f"{series.step / (series.second or 1):g}{' s' * bool(series.second)}"
        rhythms = f", with its place in the {' and the '.join(series.cycles)}" * bool(series.cycles)
        reason = f"{TIME}, in steps of {step}{rhythms}"
        return replace(decision, reason=reason, remarks=tuple(_remarks(self.timeline)))


def _tamed(rows: Array, schema: TableSchema) -> Array:
    """With gaps for wild cells, each of which would spoil the summaries of a whole window."""
    for values, column in zip(rows.T, schema.columns, strict=True):
        if column.grid:
            values[(values < column.grid.low) | (values > column.grid.high)] = np.nan
    return rows


def _series_of(rows: Array, schema: TableSchema, time: str, window: int) -> Series:
    key = next((column.name for column in schema.columns if column.is_key), None)
    if schema.width == 1 + bool(key):
        raise InputError(
            f"no column but {quote(time)} can be modelled; --column NAME=TYPE keeps one"
        )
    place = schema.names.index(time)
    start, end = np.nanmin(rows[:, place]), np.nanmax(rows[:, place])
    second = 1.0 if schema.columns[place].calendar else _unix_second(start, end)
    series = Series(time=time, key=key, window=window, step=1, second=second, start=start)

    waits = Timeline(rows, schema.names, series).waits
    if not (waits > 0).any():
        raise InputError(f"--time names {quote(time)}, which never changes within a series")
    series = series.changed(step=np.quantile(waits[waits > 0], 0.5, method="lower"))
    timeline = Timeline(rows, schema.names, series)
    return series.changed(
        cycles=[
            cycle
            for cycle, period in PERIODS.items()
            if second and 4 * series.step <= period * second <= (end - start) / FEWEST_CYCLES
        ],
        hurried=timeline.hurried,
        jitter={
            column.name: _jitter(values[timeline.order], np.diff(timeline.positions) == 1)
            for column, values in zip(schema.columns, rows.T, strict=True)
            if column.name not in (time, key) and not column.labels and column.type != "categorical"
        },
    )


def _unix_second(start: float, end: float) -> float | None:
    """Numbers that count seconds since 1970, or thousandths and so on, tell the time of day."""
    units = (1.0, 1e3, 1e6, 1e9)
    return next((u for u in units if UNIX_TIMES[0] * u <= start <= end <= UNIX_TIMES[1] * u), None)


def _jitter(values: Array, adjacent: Array) -> float:
    changes = np.abs(np.diff(values))[adjacent]
    changes = changes[~np.isnan(changes)]
    return float(changes.mean()) if changes.any() else 1.0


def _refuse_mixed(timeline: Timeline, schema: TableSchema) -> None:
    """Times that often repeat are several series, if some column is never the same twice at one."""
    if timeline.series.key or np.mean(timeline.waits == 0) < 0.25:
        return
    for column, values in zip(schema.columns, timeline.rows.T, strict=True):
        pairs = timeline.times + 1j * values  # as complex numbers, which `unique` can count
        few = len(np.unique(values)) <= 2 * len(values) / len(np.unique(timeline.times))
        if few and len(np.unique(pairs)) >= 0.95 * len(pairs):
            raise InputError(
                f"each time stands on several rows, which column {quote(column.name)} tells "
                f"apart; pass --series {quote(column.name)}"
            )


def _refuse_short(timeline: Timeline) -> None:
    window, rows = timeline.series.window, len(timeline.rows)
    if timeline.longest < window:
        raise InputError(
            f"the longest series has {timeline.longest:,} rows, which is shorter than the window "
            f"of {window:,}; lower --window"
        )
    if rows < (needed := 5 * window // 2 + FEWEST_ROWS):
        raise InputError(
            f"a window of {window:,} needs {needed:,} rows, so that some can be "
            f"held out, and there are {rows:,}; lower --window"
        )


def _remarks(timeline: Timeline) -> list[str]:
    """What its user may not have expected of the times."""
    repeated, late = timeline.waits == 0, timeline.waits >= 1.5 * timeline.series.step
    counts = {
        "have no time, and count as one step after the row above": np.isnan(timeline.times),
        "repeat a time, and count as one step later; if series are mixed, pass --series": repeated,
        "come after skipped steps, which count as gaps": late,
    }
    said = [f"{rows.sum():,} rows {text}" for text, rows in counts.items() if rows.any()]
    return said if timeline.was_sorted else ["the rows were put in time order", *said]
