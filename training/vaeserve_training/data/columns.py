"""Which likelihood suits each column of a table, and why."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.sets import Table
from vaeserve_model.data.spelling import Lookup, loose_name
from vaeserve_model.errors import CellError, InputError, quote
from vaeserve_model.nn.likelihoods import LIKELIHOODS, Likelihood
from vaeserve_model.nn.likelihoods.categorical import Categorical
from vaeserve_model.types import Array
from vaeserve_training.data.text_columns import MOST_CATEGORIES, remarks, why_unusable
from vaeserve_training.settings import Settings

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$")
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas' words for an index


@dataclass(frozen=True)
class Decision:
    name: str
    column: Column | None  # None if it is left out
    reason: str
    remarks: tuple[str, ...] = ()  # what its user should be warned of


def decide(table: Table, settings: Settings) -> list[Decision]:
    if settings.likelihood != "auto":
        likelihood_named(settings.likelihood, "--likelihood")
    ignored = {_find(table, name, "--ignore") for name in settings.ignore}
    asked = {_find(table, name, "--column"): kind for name, kind in settings.column.items()}
    decisions = []
    for name in table.columns:
        if name in ignored:
            decisions.append(Decision(name, None, "asked for with --ignore"))
        elif _UNNAMED.fullmatch(name) and name not in asked:
            decisions.append(Decision(name, None, "no name, so probably a row index"))
        else:
            decisions.append(_decision(table, name, asked.get(name), settings.likelihood))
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
    if kind not in LIKELIHOODS:
        raise InputError(f"{flag} has no type {quote(kind)}; use {', '.join(sorted(LIKELIHOODS))}")
    return LIKELIHOODS[kind]


def _find(table: Table, name: str, flag: str) -> str:
    names = list(table.columns)
    matches = Lookup(names, loose_name).find(name)
    if len(matches) != 1:
        known = ", ".join(map(quote, names[:20]))
        raise InputError(f"{flag} names {quote(name)}, which is not one of the columns: {known}")
    return names[matches[0]]


def _decision(table: Table, name: str, asked: str | None, likelihood: str) -> Decision:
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
    if asked:
        return _for_numbers(column, present, asked, "asked for with --column")
    if cells.is_category and len(np.unique(present)) <= MOST_CATEGORIES:
        return _for_numbers(column, present, "categorical", "a category in its source")
    levels, counts = np.unique(present, return_counts=True)
    if reason := _identifier(name, present, levels):
        return Decision(name, None, reason)
    if likelihood != "auto":
        return _for_numbers(column, present, likelihood, "asked for with --likelihood")
    return _for_numbers(column, present, *_infer(present, levels, counts))


def _for_text(table: Table, column: Column, codes: Array, asked: bool) -> Decision:
    counts = Counter(dict(zip(column.labels, np.bincount(codes.astype(int)).tolist(), strict=True)))
    if not asked and (reason := why_unusable(counts)):
        return Decision(column.name, None, reason)
    column = column.changed(type=_categorical(column.name, len(counts)))
    reason = "asked for with --column" if asked else _plural(len(counts), "label")
    return Decision(column.name, column, reason, tuple(remarks(table, column, counts)))


def _for_numbers(column: Column, values: Array, kind: str, reason: str) -> Decision:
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
            decimals=0 if _is_whole(levels) else None,
        )
    elif likelihood.rounded:
        decimals = 0 if likelihood.traits.binary else _usual_decimals(values)
        column = column.changed(decimals=decimals, minimum=_minimum(levels, decimals))
    return Decision(column.name, column, reason)


def _infer(values: Array, levels: Array, counts: Array) -> tuple[str, str]:
    # With no rare value among a few, a new value is most unlikely, and a number between two is too.
    if len(levels) <= 2 or (len(levels) <= 6 and counts.min() >= 10):
        return "ordinal" if len(levels) > 2 else "categorical", _plural(len(levels), "value")
    zeros = float(np.mean(values == 0))
    if _is_whole(levels) and np.abs(levels).max() < 2**50:
        if levels[0] >= 0 and _is_skewed(values, np.log1p(values)):
            return "count", "whole numbers from zero up, skewed"
        if levels[0] == 0 and zeros >= 0.5:
            return "count", f"whole numbers, {zeros:.0%} of them zero"
        return "integer", "whole numbers"
    if levels[0] == 0 and zeros >= 0.2:
        return "zero-inflated", f"amounts, {zeros:.0%} of them exactly zero"
    if levels[0] > 0 and _is_skewed(values, np.log(values)):
        return "positive", "above zero and skewed"
    return "real", "real numbers"


def _identifier(name: str, values: Array, levels: Array) -> str | None:
    if not _is_whole(levels) or len(levels) < 10:
        return None
    if _IDENTIFIER.search(name) and len(levels) > len(values) / 2:
        return "an identifier, by its name"
    steps = np.diff(values)
    counts_rows = (steps == steps[0]).all() and steps[0] > 0
    if len(levels) == len(values) and (counts_rows or levels[-1] - levels[0] == len(levels) - 1):
        return "an identifier: it numbers the rows"
    return None


def _is_skewed(values: Array, logs: Array) -> bool:
    return _skewness(values) > 2 and abs(_skewness(logs)) < _skewness(values)


def _skewness(values: Array) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


def _is_whole(levels: Array) -> bool:
    return bool((levels == levels.round()).all())


def _usual_decimals(values: Array) -> int | None:
    """The places that four in five values are written with; a few 9.5666667s do not count."""
    written = values[values != 0] if values.any() else values
    for places in range(7):
        share = np.mean(written.round(places) == written)
        if share == 1 or (share >= 0.8 and 10.0**-places < values.std() / 2):
            return places
    return None


def _minimum(levels: Array, decimals: int | None) -> float | None:
    if levels[0] <= 0:
        return 0.0 if levels[0] == 0 else None
    return float(levels[0]) / 2 if decimals is None else min(10.0**-decimals, float(levels[0]))


def _categorical(name: str, count: int) -> str:
    if count > MOST_CATEGORIES:
        raise InputError(f"column {quote(name)} has over {MOST_CATEGORIES} categories")
    return {1: "constant", 2: "binary"}.get(count, "categorical")


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
