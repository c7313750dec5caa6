"""Which likelihood suits each column of a table, and why."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vaeserve_model.data.schema import Column, TableSchema, fold
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.nn.likelihoods import LIKELIHOODS
from vaeserve_model.types import Array
from vaeserve_training.settings import Settings

MOST_CATEGORIES = 1000
MOST_NUMBERS_READ = 200_000  # of a longer column, evenly spaced values are judged
CATEGORICAL = ("categorical", "binary", "constant")
# What a type that the user asks for needs of a column of numbers.
NEEDS = {
    "positive": ("above zero", lambda v: v > 0),
    "zero-inflated": ("zero or more", lambda v: v >= 0),
    "integer": ("whole", lambda v: v == v.round()),
    "count": ("whole and not negative", lambda v: (v == v.round()) & (v >= 0)),
    "bernoulli": ("within [0, 1]", lambda v: (v >= 0) & (v <= 1)),
    "pixel": ("within [0, 1]", lambda v: (v >= 0) & (v <= 1)),
}
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Decision:
    name: str
    column: Column | None  # None if it is left out
    reason: str


def decide(table: Table, settings: Settings) -> list[Decision]:
    if settings.likelihood != "auto":
        check_type(settings.likelihood, "--likelihood")
    ignored = {_find(table, name, "--ignore") for name in settings.ignore}
    asked = {_find(table, name, "--column"): kind for name, kind in settings.column.items()}
    decisions = []
    for name, values in table.columns.items():
        if name in ignored:
            decisions.append(Decision(name, None, "asked for with --ignore"))
        elif name in table.unusable and name not in asked:
            decisions.append(Decision(name, None, table.unusable[name]))
        elif values.dtype == object:
            decisions.append(_for_text(name, values, asked.get(name)))
        else:
            decisions.append(_for_numbers(name, values, asked.get(name), settings.likelihood))
    return decisions


def schema_of(decisions: Iterable[Decision], settings: Settings) -> TableSchema:
    decisions = list(decisions)
    columns = tuple(decision.column for decision in decisions if decision.column)
    if not columns:
        reasons = "; ".join(f"{quote(d.name)}: {d.reason}" for d in decisions[:3])
        raise InputError(f"no column can be modelled ({reasons}); --column NAME=TYPE keeps one")
    ignored = tuple(decision.name for decision in decisions if not decision.column)
    return TableSchema(columns=columns, ignored=ignored, missing=settings.missing)


def check_type(kind: str, flag: str) -> None:
    if kind not in LIKELIHOODS:
        raise InputError(f"{flag} has no type {quote(kind)}; use {', '.join(sorted(LIKELIHOODS))}")


def _find(table: Table, name: str, flag: str) -> str:
    matches = [known for known in table.columns if fold(known) == fold(name)]
    if name not in table.columns and len(matches) != 1:
        known = ", ".join(map(quote, list(table.columns)[:20]))
        raise InputError(f"{flag} names {quote(name)}, which is not one of the columns: {known}")
    return name if name in table.columns else matches[0]


def _for_text(name: str, values: Array, asked: str | None) -> Decision:
    counts = Counter(values.tolist())
    counts.pop(None, None)
    if not counts:
        return Decision(name, None, "it has no values")
    if asked:
        check_type(asked, "--column")
        if asked not in CATEGORICAL:
            example = quote(next(iter(counts)))
            raise InputError(
                f"column {quote(name)} holds text such as {example}: it cannot be {asked}"
            )
        if len(counts) > MOST_CATEGORIES:
            raise InputError(f"column {quote(name)} has over {MOST_CATEGORIES} categories")
    # By Good and Turing's rule, this share of new rows would bring a label never seen before.
    novelty = sum(count == 1 for count in counts.values()) / counts.total()
    if not asked and (len(counts) > MOST_CATEGORIES or (novelty > 0.2 and len(counts) > 5)):
        reason = f"an identifier or free text: {len(counts)} values in {counts.total()} cells"
        return Decision(name, None, reason)
    column = Column(name=name, type=_categorical(len(counts)), labels=tuple(sorted(counts)))
    return Decision(
        name, column, "asked for with --column" if asked else _plural(len(counts), "label")
    )


def _for_numbers(name: str, values: Array, asked: str | None, likelihood: str) -> Decision:
    values = np.asarray(values[:: len(values) // MOST_NUMBERS_READ + 1], dtype=np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return Decision(name, None, "it has no values")
    levels, counts = np.unique(values, return_counts=True)
    if not asked and (reason := _identifier(name, values, levels)):
        return Decision(name, None, reason)
    if asked or likelihood != "auto":
        kind, flag = (asked, "--column") if asked else (likelihood, "--likelihood")
        check_type(kind, flag)
        reason = f"asked for with {flag}"
        _check_fit(name, kind, levels)
    else:
        kind, reason = _infer(values, levels, counts)

    if kind in (*CATEGORICAL, "ordinal"):
        kind = _categorical(len(levels)) if kind in CATEGORICAL else kind
        decimals = 0 if _is_whole(levels) else None
        column = Column(name=name, type=kind, levels=tuple(levels), decimals=decimals)
    elif kind in ("gaussian", "unit-gaussian", "pixel"):
        column = Column(name=name, type=kind)  # samples are exactly the model's
    else:
        decimals = 0 if kind == "bernoulli" else _usual_decimals(values)
        column = Column(name=name, type=kind, decimals=decimals, minimum=_minimum(levels, decimals))
    return Decision(name, column, reason)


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


def _check_fit(name: str, kind: str, levels: Array) -> None:
    if kind in (*CATEGORICAL, "ordinal") and len(levels) > MOST_CATEGORIES:
        raise InputError(f"column {quote(name)} has over {MOST_CATEGORIES} categories")
    if kind in NEEDS:
        need, holds = NEEDS[kind]
        wrong = levels[~holds(levels)]  # type: ignore[no-untyped-call]
        if len(wrong):
            raise InputError(
                f"column {quote(name)} holds {wrong[0]:g}, but {kind} values are {need}"
            )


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


def _categorical(count: int) -> str:
    return {1: "constant", 2: "binary"}.get(count, "categorical")


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
