"""Reading a table as a series: its time and key columns, its step and its rhythms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vaeserve_model.cells.spelling import is_number_like
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table, find_column
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import DateField, Field, LabelField, NumberField
from vaeserve_model.fields.category import Category
from vaeserve_model.kinds import SeriesKind, TableKind
from vaeserve_model.kinds.series.timeline import PERIODS, Series, Timeline
from vaeserve_model.kinds.table.clauses import duration
from vaeserve_model.types import Array
from vaeserve_training.data.split import require_enough
from vaeserve_training.fields.choosing import Detector, decide, detect, table_of
from vaeserve_training.fields.column import ASKED, MOST_CATEGORIES, Column, Decision
from vaeserve_training.fields.dates import holds_dates, spelling_of
from vaeserve_training.reading.changes import how_judged, with_changes, with_changes_as_before
from vaeserve_training.settings import FEWEST_ROWS, Settings

SHORT_WINDOW, LONG_WINDOW = 32, 64  # between which the default lies
ROWS_A_STEP = 8  # that a file needs for each step of a longer one
FEWEST_CYCLES = 3  # that the rows must span, for a rhythm to be learnt
LEEWAY = 1.1  # the factor by which most waits may differ from the step of --start-from
UNIX_TIMES = 5e8, 4e9  # seconds since 1970, from 1985 to 2096


def read_series(
    table: Table, time: str, settings: Settings, by_level: bool = False
) -> tuple[SeriesKind, Array, list[Decision]]:
    """Its schema, its rows, and the decision on each column. `by_level` judges no change."""
    names = list(table.columns)
    time = find_column(names, time, "--time")
    key = settings.series and find_column(names, settings.series, "--series")
    if time == key or {time, key} & {find_column(names, n, "--ignore") for n in settings.ignore}:
        raise InputError("--time, --series and --ignore must each name other columns")
    special: dict[str, Detector] = {time: _as_time} | ({key: _as_key} if key else {})
    decisions = decide(table, settings, special)
    columns = TableKind(**table_of(decisions, settings))
    rows = _without_outliers(columns.codec.from_data(table), decisions)
    series = _series_of(rows, columns, time, key, settings.window or SHORT_WINDOW)
    series = series.changed(start=_shared_start(rows[:, columns.names.index(time)], settings))
    timeline, shrinking = Timeline(rows, columns.names, series), []
    _refuse_mixed(timeline, columns)
    require_enough(len(rows))
    if settings.parent:
        timeline = Timeline(rows, columns.names, _as_before(timeline, columns, settings))
        series = with_changes_as_before(timeline, columns.fields, settings)
    else:
        wanted = settings.window or _default_window(timeline)
        if (window := min(wanted, _longest_window(timeline, settings))) < wanted:
            shrinking = [f"the window is {window:,}, as the series is too short for {wanted:,}"]
        timeline = Timeline(rows, columns.names, series := series.changed(window=window))
        series = series if by_level else with_changes(timeline, columns.fields, settings)
    decisions[names.index(time)] = _with_rhythm(decisions[names.index(time)], timeline, shrinking)
    for name, change in series.changes.items():
        own = decisions[names.index(name)]
        decisions[names.index(name)] = replace(own, reason=f"{own.reason}; {how_judged(change)}")
    return SeriesKind(**table_of(decisions, settings), series=series), rows, decisions


def _as_time(column: Column) -> Decision:
    if not (texts := list(column.texts)):
        raise InputError(f"--time names {quote(column.name)}, which has no values")
    name, reason = column.name, "the time of the series"
    is_date = column.asked == "date" or (not column.asked and holds_dates(column.contents))
    field: Field
    if is_date or not is_number_like(texts[len(texts) // 2]):
        field = DateField(name=name, calendar=spelling_of(column))
    else:
        field = NumberField(name=name, type="real")
    column.table.read(field)  # which refuses a bad cell
    return Decision(name, field, reason)


def _as_key(column: Column) -> Decision:
    """Of very many series, only the longest keep their names. The others are still told apart."""
    column, settings = replace(column, asked="categorical", is_key=True), column.settings
    rows = np.sort(np.unique(column.held(column.values), return_counts=True)[1])[::-1]
    fewest = max(settings.protect, 1 + int(rows[MOST_CATEGORIES:].max(initial=0)))
    if len(rows) and rows[0] < fewest:  # it has to know of at least one
        nameless = LabelField(name=column.name, type="constant", labels=["(rare)"], is_key=True)
        field = nameless.changed(has_pool=True, withheld=len(rows), protect=settings.protect)
        reason = f"tells {len(rows):,} series apart, none of them long enough to keep its name"
        return Decision(column.name, field, reason)
    decision = detect(replace(column, settings=settings.changed(protect=fewest)))
    if not isinstance(decision.column, Category):
        raise InputError(f"--series names {quote(column.name)}, but {decision.reason}")
    reason = decision.reason.replace(ASKED, f"tells {len(rows):,} series apart")
    return Decision(column.name, decision.column.changed(protect=settings.protect), reason)


def _with_rhythm(decision: Decision, timeline: Timeline, remarks: Sequence[str]) -> Decision:
    """The time column's decision, now that its step and cycles are known."""
    series = timeline.series
    rhythms = f", with its place in the {' and the '.join(series.cycles)}" * bool(series.cycles)
    reason = f"{decision.reason}, in steps of {_step_of(series)}{rhythms}"
    return replace(decision, reason=reason, remarks=(*remarks, *_remarks(timeline)))


def _step_of(series: Series) -> str:
    return duration(series.step / series.second) if series.second else f"{series.step:g}"


def _as_before(timeline: Timeline, columns: Kind, settings: Settings) -> Series:
    """For --start-from: the parent's window and all that it sees in one, if the rows suit them."""
    parent = settings.parent
    assert parent
    assert isinstance(parent.schema, SeriesKind)
    old, new = parent.schema.series, timeline.series
    if settings.window not in (old.window, parent.made.get("window")):
        raise InputError(
            f"--window cannot be {settings.window}, since the weights of --start-from were "
            f"trained with {old.window}; leave out one of the two flags"
        )
    short, long = np.quantile(timeline.waits[timeline.waits > 0], [0.25, 0.75])
    if new.second != old.second or not short / LEEWAY <= old.step <= long * LEEWAY:
        raise InputError(
            f"column {quote(new.time)} goes in steps of {_step_of(new)}, and the model of "
            f"--start-from in steps of {_step_of(old)}; resample the rows, or train without it"
        )
    if old.window > _longest_window(timeline, settings.changed(window=old.window)):
        raise InputError(
            f"the model of --start-from has windows of {old.window:,}, and the series is too short "
            "for those; add the rows that came before it"
        )
    # A column of another type, such as one that was constant, has no usual change to keep.
    pairs = zip(parent.schema.columns, columns.fields, strict=True)
    alike = {own.name for before, own in pairs if before.type == own.type} & old.jitter.keys()
    jitter = {name: (old if name in alike else new).jitter[name] for name in new.jitter}
    refitted = {name: getattr(new, name) for name in ("start", "least_known", "oldest_steps")}
    return old.changed(**refitted, hurried=new.hurried, jitter=jitter)


def _without_outliers(rows: Array, decisions: Sequence[Decision]) -> Array:
    """With gaps in place of outliers, each of which would spoil the summaries of a whole window."""
    for values, decision in zip(rows.T, (own for own in decisions if own.column), strict=True):
        values[list(decision.outliers)] = np.nan
    return rows


def _series_of(rows: Array, schema: Kind, time: str, key: str | None, window: int) -> Series:
    if schema.width == 1 + bool(key):
        raise InputError(
            f"no column but {quote(time)} can be modelled; --column NAME=TYPE keeps one"
        )
    place = schema.names.index(time)
    start, end = np.nanmin(rows[:, place]), np.nanmax(rows[:, place])
    second = 1.0 if isinstance(schema.fields[place], DateField) else _unix_second(start, end)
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
            for column, values in zip(schema.fields, rows.T, strict=True)
            if column.name not in (time, key) and not column.labels and column.type != "categorical"
        },
    )


def _shared_start(times: Array, settings: Settings) -> float:
    """The earliest time that `--protect` rows share or precede."""
    known = np.sort(times[~np.isnan(times)])
    return float(known[min(settings.protect - 1, len(known) // 2)])


def _unix_second(start: float, end: float) -> float | None:
    """Numbers that count seconds since 1970, or thousandths and so on, tell the time of day."""
    units = (1.0, 1e3, 1e6, 1e9)
    return next((u for u in units if UNIX_TIMES[0] * u <= start <= end <= UNIX_TIMES[1] * u), None)


def _jitter(values: Array, adjacent: Array) -> float:
    changes = np.abs(np.diff(values))[adjacent]
    changes = changes[~np.isnan(changes)]
    return float(changes.mean()) if changes.any() else 1.0


def _refuse_mixed(timeline: Timeline, schema: Kind) -> None:
    """Refuse a file of several series: its times often repeat, and some column tells them apart."""
    if timeline.series.key or np.mean(timeline.waits == 0) < 0.25:
        return
    for column, values in zip(schema.fields, timeline.rows.T, strict=True):
        pairs = timeline.times + 1j * values  # as complex numbers, which `unique` can count
        few = len(np.unique(values)) <= 2 * len(values) / len(np.unique(timeline.times))
        if few and len(np.unique(pairs)) >= 0.95 * len(pairs):
            raise InputError(
                f"each time stands on several rows, which column {quote(column.name)} tells "
                f"apart; pass --series {quote(column.name)}"
            )


def _default_window(timeline: Timeline) -> int:
    """As near to a day as its limits and the number of rows allow."""
    series = timeline.series
    day = round(PERIODS["day"] * (series.second or 0) / series.step)
    return max(SHORT_WINDOW, min(day, LONG_WINDOW, len(timeline.rows) // ROWS_A_STEP))


def _longest_window(timeline: Timeline, settings: Settings) -> int:
    """Unless a window is asked for, about half the rows fill it."""
    _, members, lengths = np.unique(timeline.keys, return_inverse=True, return_counts=True)
    steps = timeline.longest if settings.window else max(2, int(np.median(lengths[members])) // 2)
    return max(1, min(steps, longest_window_in(len(timeline.rows))))


def longest_window_in(rows: int) -> int:
    """That leaves room to hold some of so many rows out."""
    return 2 * (rows - FEWEST_ROWS) // 5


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
