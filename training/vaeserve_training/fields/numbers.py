"""What a column of numbers is like: its type, its rounding, its range and its outliers."""

import re

import numpy as np

from vaeserve_model.cells.spelling import EXACT, spell
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import Field, LevelField, NumberField
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.fields.features import Grid
from vaeserve_model.fields.notation import DIGITS, Notation
from vaeserve_model.types import Array
from vaeserve_training.fields.bounds import bounded
from vaeserve_training.fields.column import AS_BEFORE, ASKED, MOST_CATEGORIES, Column, Decision
from vaeserve_training.fields.contents import FEW_VALUES
from vaeserve_training.fields.identifiers import doubt_about, why_identifier
from vaeserve_training.fields.types import CATEGORICAL, TYPES

OUTLIER_RATIO = 30  # an outlier is this many times as far out as the others reach
FINEST_STEP = 1e-4  # of an unrounded column, in its interquartile ranges
_FLEXIBLE_TYPES = ("real", "positive", "zero-inflated", "integer", "count")


def detect(column: Column) -> Decision | None:
    present = column.values[~np.isnan(column.values)]
    if not len(present):
        return None
    assert isinstance(column.plain, NumberField)
    levels, settings, notation = np.unique(present), column.settings, column.plain.notation
    if column.asked:
        kind, reason = column.asked, ASKED
    elif column.before:
        kind, reason = _continued_type(column.before, present, levels)
    elif column.cells.is_category and len(levels) <= MOST_CATEGORIES:
        kind, reason = "categorical", "a category in its source"
    elif _may_name_rows(notation) and (
        why := why_identifier(column.name, present, bool(settings.time))
    ):
        return column.left_out(f"{why}; --column NAME=integer keeps it")
    elif settings.likelihood not in ("auto", "simple"):
        kind, reason = settings.likelihood, "asked for with --likelihood"
    else:
        kind, reason = infer_type(present)
    usual = inliers(present)
    if not (field := _field(column, kind, present, levels, usual)):
        return column.too_sparse()
    field = bounded(field, column, usual).changed(notation=notation)
    if notation and notation.unit:
        reason += f", in {notation.unit}"
    has_grid = isinstance(field, NumberField) and field.grid
    is_sure = column.asked or column.before or notation or settings.time
    doubts = () if is_sure else filter(None, [doubt_about(column.name, present)])
    return column.modelled(field, column.values, reason, *doubts, usual=usual if has_grid else None)


def _continued_type(before: Field, values: Array, levels: Array) -> tuple[str, str]:
    """The type that it had in the model of --start-from, unless the new values rule that out."""
    if before.type in ("constant", "binary"):  # too few values had shown what they were
        fits = len(levels) <= 2
    elif before.categories:
        fits = len(levels) <= max(FEW_VALUES, 2 * len(before.categories))
    else:
        fits = bool(TYPES[before.type].admits(levels).all())
    return (before.type, AS_BEFORE) if fits else infer_type(values)


def _may_name_rows(notation: Notation | None) -> bool:
    """Plain numbers may, and so may those with a letter attached, such as 480001A."""
    return not notation or re.fullmatch(f"{DIGITS}[A-Z]", notation.positive) is not None


def _field(
    column: Column, kind: str, values: Array, levels: Array, usual: Array
) -> LevelField | NumberField | None:
    """None if it has too few values to hide any among others. The `usual` are no outliers."""
    own, name, flexible = TYPES[kind], column.name, column.settings.is_flexible
    if len(wrong := levels[~own.admits(levels)]):
        holds = f"column {quote(name)} holds {spell(float(wrong[0]))}"
        raise InputError(f"{holds}, but {kind} values are {own.needs}")
    held, protect = column.held(column.values), column.settings.protect
    if own.has_categories:
        return _level_field(column, kind, held)
    if not (ends := shared_range(held, protect)):
        return None
    field = NumberField(name=name, type=kind, traits=own.traits)
    if own.rounded:
        decimals = 0 if own.traits.binary else usual_decimals(values, flexible)
        field = field.changed(decimals=decimals, minimum=least_sample(levels, decimals, ends[0]))
        if decimals:
            field = field.changed(all_rounded=bool((levels.round(decimals) == levels).all()))
    if flexible and kind in _FLEXIBLE_TYPES:
        return field.changed(grid=protected(grid_of(usual, field.decimals), held, protect))
    return field


def _level_field(column: Column, kind: str, held: Array) -> LevelField | None:
    """A rare level is left off the list, and is then read as any unseen one."""
    levels, counts = np.unique(held, return_counts=True)
    column.category_type(len(levels))  # which refuses too many
    if not len(common := levels[counts >= column.settings.protect]):
        return None
    return LevelField(
        name=column.name,
        type=column.category_type(len(common)) if TYPES[kind] is CATEGORICAL else kind,
        levels=tuple(common),
        withheld=len(levels) - len(common),
        decimals=0 if is_whole(levels) else None,
    )


def infer_type(values: Array) -> tuple[str, str]:
    """The type, and the reason for it."""
    levels, counts = np.unique(values, return_counts=True)
    # With no rare value among a few, a new value is most unlikely, and a number between two is too.
    if len(levels) <= 2 or (len(levels) <= 6 and counts.min() >= 10):
        kind = "ordinal" if len(levels) > 2 else "categorical"
        return kind, f"{len(levels)} value{'s' * (len(levels) > 1)}"
    zeros = float(np.mean(values == 0))
    if is_whole(levels) and np.abs(levels).max() < 2**50:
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


def is_whole(values: Array) -> bool:
    return bool((values == values.round()).all())


def usual_decimals(values: Array, flexible: bool) -> int | None:
    """The places that most values are written with; a few 9.5666667s do not count.

    The flexible likelihood learns by itself which round values are frequent, so it excuses fewer.
    """
    written = values[values != 0] if values.any() else values
    most = 0.97 if flexible else 0.8
    narrow = flexible and (written.astype(np.float32) == written).all()
    for places in range(7):
        rounded = written.round(places)
        share = np.mean((rounded.astype(np.float32) if narrow else rounded) == written)
        if share == 1 or (share >= most and 10.0**-places < values.std() / 2):
            return places
    return None


def least_sample(values: Array, decimals: int | None, least: float) -> float | None:
    """What keeps samples on the column's side of zero. `least` is the lowest that may be told."""
    if values.min() <= 0:
        return 0.0 if values.min() == 0 else None
    return least / 2 if decimals is None else min(10.0**-decimals, least)


def inliers(values: Array) -> Array:
    """The values without their outliers: the few that lie far beyond all the others."""
    values = np.sort(values)
    if len(np.unique(values)) < 10:
        return values
    most = 1 + len(values) // 200
    core = values[most:-most]
    # Both ends are judged by the span of the distinct values, which a spike does not shrink.
    span = core[-1] - core[0] or np.median(np.diff(np.unique(values))) * 10
    first, last = most, len(values) - most - 1
    while first and values[first] - values[first - 1] <= OUTLIER_RATIO * span / 4:
        first -= 1
        span = max(span, values[last] - values[first])
    while last + 1 < len(values) and values[last + 1] - values[last] <= OUTLIER_RATIO * span / 4:
        last += 1
        span = max(span, values[last] - values[first])
    return values[first : last + 1]


def grid_of(values: Array, decimals: int | None) -> Grid:
    """`values` have no outliers. The step is their common divisor, such as 25 or 0.5, if any."""
    levels = np.unique(values)
    if decimals is None:
        step = FINEST_STEP * float(np.subtract(*np.quantile(levels, [0.75, 0.25])) or 1)
    else:
        units = (levels * 10**decimals).round()
        divisor = np.gcd.reduce(units.astype(np.int64)) if np.abs(units).max() < EXACT else 1
        step = float(divisor if len(levels) >= 5 else 1) / 10**decimals
    step = max(step, 1e-13 * float(np.abs(levels).max()))  # float64 must tell its two edges apart
    return Grid(low=levels[0], high=levels[-1], step=step)


def protected(grid: Grid, held: Array, protect: int) -> Grid:
    """Narrowed until `protect` of the `held` values, which are enough, share or pass each end."""
    ends = shared_range(held, protect)
    assert ends
    low, high = np.clip(ends, grid.low, grid.high).tolist()
    return grid.changed(low=low, high=high, protect=protect)


def _is_skewed(values: Array, logs: Array) -> bool:
    return _skewness(values) > 2 and abs(_skewness(logs)) < _skewness(values)


def _skewness(values: Array) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
