"""Which likelihood suits each column of a table, and why."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from vaeserve_model.data.column import Column, count_cells
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.sets import Table, find_column
from vaeserve_model.data.spelling import is_number_like, spell
from vaeserve_model.errors import CellError, InputError, quote, warn
from vaeserve_model.nn.likelihoods import LIKELIHOODS, Likelihood
from vaeserve_model.nn.likelihoods.categorical import Categorical
from vaeserve_model.types import Array
from vaeserve_training.data import date_columns, number_columns
from vaeserve_training.data.number_columns import is_whole
from vaeserve_training.data.text_columns import DATES, MOST_CATEGORIES, remarks, why_unusable
from vaeserve_training.settings import Settings

TIME = "the time of the series"
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$")
_FLEXIBLE_TYPES = ("real", "positive", "zero-inflated", "integer", "count")
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas' words for an index


@dataclass(frozen=True)
class Decision:
    name: str
    column: Column | None  # None if it is left out
    reason: str
    remarks: tuple[str, ...] = ()  # what its user should be warned of


def decide(table: Table, settings: Settings) -> list[Decision]:
    if settings.likelihood not in ("auto", "simple"):
        likelihood_named(settings.likelihood, "--likelihood")
    names = list(table.columns)
    ignored = {find_column(names, name, "--ignore") for name in settings.ignore}
    asked = {find_column(names, name, "--column"): kind for name, kind in settings.column.items()}
    time = settings.time and find_column(names, settings.time, "--time")
    key = settings.series and find_column(names, settings.series, "--series")
    if time and (time == key or {time, key} & ignored):
        raise InputError("--time, --series and --ignore must each name other columns")
    decisions: list[Decision] = []
    for name in names:
        if name == time:
            decisions.append(_for_time(table, name, asked.get(name), settings))
        elif name == key:
            decisions.append(_for_key(table, name, settings))
        elif name in ignored:
            decisions.append(Decision(name, None, "asked for with --ignore"))
        elif _UNNAMED.fullmatch(name) and name not in asked:
            decisions.append(Decision(name, None, "no name, so probably a row index"))
        elif asked.get(name) == "date" and time:
            decisions.append(Decision(name, None, "a series has no dates but its --time"))
        elif asked.get(name) == "date":
            decisions.append(_for_dates(table, name, settings, decisions))
        else:
            decision = _decision(table, name, asked.get(name), settings)
            if decision.reason == DATES and settings.is_flexible and not time:
                try:
                    decision = _for_dates(table, name, settings, decisions)
                except InputError as error:  # nobody asked for dates, so they must not stop a run
                    decision = Decision(name, None, f"dates that cannot be read: {error}")
                    warn(f"{error}; until then, the column is left out")
            decisions.append(decision)
    return decisions


def schema_of(decisions: Iterable[Decision], settings: Settings) -> TableSchema:
    decisions = list(decisions)
    columns = tuple(decision.column for decision in decisions if decision.column)
    if not columns:
        reasons = "; ".join(f"{quote(d.name)}: {d.reason}" for d in decisions[:3])
        raise InputError(f"no column can be modelled ({reasons}); --column NAME=TYPE keeps one")
    ignored = tuple(decision.name for decision in decisions if not decision.column)
    return TableSchema(
        columns=columns, ignored=ignored, missing=settings.missing, keep=settings.keep
    )


def likelihood_named(kind: str, flag: str) -> type[Likelihood]:
    named = sorted(LIKELIHOODS.keys() - {"flexible", "colour"})  # only `auto` chooses these
    if kind not in named:
        raise InputError(f"{flag} has no type {quote(kind)}; use {', '.join(named)}")
    return LIKELIHOODS[kind]


def _decision(table: Table, name: str, asked: str | None, settings: Settings) -> Decision:
    cells, wanted = table.columns[name], asked and likelihood_named(asked, "--column")
    if wanted and wanted is not Categorical:
        column = Column(name=name, type=asked, traits=wanted.traits)
    else:
        column = Column.learn(name, cells, table.conventions, bool(asked) or cells.is_category)
    try:
        values = table.read(column)
    except CellError as error:
        remedy = f"or use --ignore, or --column {quote(name + '=categorical')}"
        raise InputError(f"{error} ({remedy})") from None
    present = values[~np.isnan(values)]
    if not len(present):
        return Decision(name, None, "it has no values")
    column = column.changed(gaps=1 - len(present) / len(values))
    if column.labels:
        return _for_text(table, column, present, bool(asked))
    levels = np.unique(present)
    if asked:
        kind, reason = asked, "asked for with --column"
    elif cells.is_category and len(levels) <= MOST_CATEGORIES:
        kind, reason = "categorical", "a category in its source"
    elif why_not := _identifier(name, present, levels):
        return Decision(name, None, why_not)
    elif settings.likelihood not in ("auto", "simple"):
        kind, reason = settings.likelihood, "asked for with --likelihood"
    else:
        kind, reason = number_columns.infer_type(present)
    column = _for_numbers(column, present, kind, settings.is_flexible)
    return Decision(name, column, reason, _wild_cells(table, column, values))


def _for_dates(table: Table, name: str, settings: Settings, before: list[Decision]) -> Decision:
    texts = list(count_cells(table.columns[name], table.conventions.label))
    if not texts:
        return Decision(name, None, "it has no values")
    calendar = date_columns.spelling_of(name, texts, settings.date_order)
    column = Column(name=name, type="date", calendar=calendar)
    seconds = table.read(column)
    dated = [d.column for d in before if d.column and d.column.calendar]
    earlier = ((c.name, table.read(c)) for c in dated if c.calendar and not c.calendar.after)
    column = date_columns.with_parts(column, seconds, earlier)
    column = column.changed(gaps=np.isnan(seconds).mean())
    assert column.calendar
    after, parts = column.calendar.after, ", ".join(column.calendar.parts)
    reason = f"as the time since {quote(after)}" if after else f"as {parts}"
    return Decision(name, column, reason, _wild_cells(table, column, seconds))


def _for_time(table: Table, name: str, asked: str | None, settings: Settings) -> Decision:
    texts = list(count_cells(table.columns[name], table.conventions.label))
    if not texts:
        raise InputError(f"--time names {quote(name)}, which has no values")
    if asked != "date" and is_number_like(texts[len(texts) // 2]):
        return Decision(name, Column(name=name, type="real"), TIME)
    calendar = date_columns.spelling_of(name, texts, settings.date_order)
    return Decision(name, Column(name=name, type="date", calendar=calendar), TIME)


def _for_key(table: Table, name: str, settings: Settings) -> Decision:
    column = _decision(table, name, "categorical", settings).column
    if not column:
        raise InputError(f"--series names {quote(name)}, which has no values")
    return Decision(
        name, column.changed(is_key=True), f"tells {len(column.categories)} series apart"
    )


def _wild_cells(table: Table, column: Column, values: Array) -> tuple[str, ...]:
    if not column.grid:
        return ()
    rows = np.flatnonzero((values < column.grid.low) | (values > column.grid.high))
    if not len(rows):
        return ()
    [first] = column.write(values[rows[:1]]).tolist()
    others = f", as are {len(rows) - 1:,} more cells" * (len(rows) > 1)
    return (
        f"{quote(spell(first))} in {table.place_of(rows[0])} is far from all the others{others}, "
        "so it is left out of the column's range; if it marks a gap, name it with --missing",
    )


def _for_text(table: Table, column: Column, codes: Array, asked: bool) -> Decision:
    counts = Counter(dict(zip(column.labels, np.bincount(codes.astype(int)).tolist(), strict=True)))
    if not asked and (reason := why_unusable(counts)):
        return Decision(column.name, None, reason)
    column = column.changed(type=_categorical(column.name, len(counts)))
    labels = f"{len(counts)} label{'s' * (len(counts) != 1)}"
    reason = "asked for with --column" if asked else labels
    return Decision(column.name, column, reason, tuple(remarks(table, column, counts)))


def _for_numbers(column: Column, values: Array, kind: str, flexible: bool) -> Column:
    likelihood, levels = LIKELIHOODS[kind], np.unique(values)
    if len(wrong := levels[~likelihood.admits(torch.from_numpy(levels)).numpy()]):
        raise InputError(
            f"column {quote(column.name)} holds {wrong[0]:g}, "
            f"but {kind} values are {likelihood.needs}"
        )
    column = column.changed(type=kind, traits=likelihood.traits)
    if likelihood.has_categories:
        by_count = _categorical(column.name, len(levels))
        column = column.changed(
            type=by_count if likelihood is Categorical else kind,
            levels=tuple(levels),
            decimals=0 if is_whole(levels) else None,
        )
    elif likelihood.rounded:
        decimals = (
            0 if likelihood.traits.binary else number_columns.usual_decimals(values, flexible)
        )
        column = column.changed(
            decimals=decimals, minimum=number_columns.least_sample(levels, decimals)
        )
    if flexible and kind in _FLEXIBLE_TYPES:
        return column.changed(
            grid=number_columns.grid_of(number_columns.tame(values), column.decimals)
        )
    return column


def _identifier(name: str, values: Array, levels: Array) -> str | None:
    if not is_whole(levels) or len(levels) < 10:
        return None
    if _IDENTIFIER.search(name) and len(levels) > len(values) / 2:
        return "an identifier, by its name"
    steps = np.diff(values)
    counts_rows = (steps == steps[0]).all() and steps[0] > 0
    if len(levels) == len(values) and (counts_rows or levels[-1] - levels[0] == len(levels) - 1):
        return "an identifier: it numbers the rows"
    return None


def _categorical(name: str, count: int) -> str:
    if count > MOST_CATEGORIES:
        raise InputError(f"column {quote(name)} has over {MOST_CATEGORIES} categories")
    return {1: "constant", 2: "binary"}.get(count, "categorical")
