"""Whether some rows are spread over each column's bins as the training rows were."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pydantic

from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.fields.stretches import Course, Dependence, Lengths
from vaeserve_model.types import Array

Compared = Literal["values", "departures", "changes", "gaps and far dates", "gaps"]

MOST_EXCESS = 0.2  # about the most that too few rows in one bin add to the mean of G


@dataclass(frozen=True)
class Shift:
    shift: Annotated[float, pydantic.Field(description="The share of rows that changed bins.")]
    p_value: Annotated[float, pydantic.Field(description="Its chance, had nothing changed.")]
    drifted: bool
    change: Annotated[str, pydantic.Field(description="The largest part of the shift, in words.")]
    compared: Annotated[
        Compared, pydantic.Field(description="What was tested. Later dates are no drift.")
    ]


def counts_of(baseline: Baseline, places: Array) -> list[Array]:
    """For each of the baseline's parts. Those of several pieces of the rows may be added."""
    return [bins.count(own) for bins, own in zip(baseline.parts, places.T, strict=True)]


def shifts(
    columns: Sequence[Field],
    baseline: Baseline,
    counts: Sequence[Array],
    level: float,
    min_shift: float,
    is_corrected: bool,
    lengths: Lengths = (),
) -> list[Shift]:
    """Of each column, and then of the rows' p-values. `lengths` are of a batch's several series.

    The tests share `level` equally, so it bounds the chance that any raises a false alarm.
    """

    rows, stretches = int(counts[-1].sum()), baseline.stretches

    def judged(bins: Bins, now: Array, column: Field | None, course: Course | None) -> Shift:
        before, compared = np.array(bins.counts), _compared(bins, column, course)
        shares = np.array([before / max(1, before.sum()), now / max(1, now.sum())])
        if course and stretches:
            shares = _shares(before, now, stretches.rows if column else before.sum(), rows)
            p_value = _stretch_test(course, shares, lengths or [rows], now[:-1].sum() / rows)
            compared = compared if now[:-1].any() or now[-1] == rows else "gaps"
        else:
            p_value = g_test(before, now, is_corrected)
        shift = float(np.abs(shares[1] - shares[0]).sum() / 2)
        drifted = p_value <= level / len(counts) and shift >= min_shift
        change = _change(bins, shares, column, course, baseline.when) if shift else "none"
        return Shift(shift, p_value, drifted, change, compared)

    courses = stretches.parts if stretches else [None] * len(counts)
    return list(map(judged, baseline.parts, counts, [*columns, None], courses))


def _shares(before: Array, now: Array, earlier_rows: int, rows: int) -> Array:
    """[2, bins]. The cells of a series that were not counted are taken to be like the others."""
    values = np.array([before[:-1], now[:-1] if now[:-1].any() else before[:-1]])
    gaps = np.array([[before[-1] / earlier_rows], [now[-1] / rows]])
    return np.hstack([(1 - gaps) * values / values.sum(1, keepdims=True).clip(min=1), gaps])


def _stretch_test(course: Course, shares: Array, lengths: Lengths, counted: float) -> float:
    """The p-value of a series' gaps, level and shape together. `counted` is a share of the rows."""

    def of_bins(shares: Array, own: Dependence, lengths: Lengths) -> float:
        worth = np.array([[1 / own.earlier], [1 / own.variance(lengths)]])
        return f_tail(*_g(shares * worth, is_corrected=True), own.freedom_at(lengths))

    gaps = shares[:, -1:]
    p_values = [of_bins(np.hstack([gaps, 1 - gaps]), course.gaps, lengths)] if gaps.any() else []
    if course.shape and counted:
        values, lengths = shares[:, :-1] / (1 - gaps), np.multiply(lengths, counted)
        if course.usual and course.usual.keys:  # each series' level is known from its rows alone
            course = _of_fewer(course, len(course.usual.keys) / len(lengths))
        assert course.shape
        p_values.append(of_bins(values, course.shape, lengths))
        if course.new and (new := values[:, -1:]).any():
            p_values.append(of_bins(np.hstack([new, 1 - new]), course.new, lengths))
        if own := course.level:
            moved = (values[1] - values[0]) @ course.scores
            square = moved**2 / (own.variance(lengths) + own.earlier)
            p_values.append(f_tail(square, 1, own.freedom_at(lengths)))
    return min(1.0, len(p_values) * min(p_values)) if p_values else 1.0


def _of_fewer(course: Course, times: float) -> Course:
    """As if its baseline had so many times fewer series."""
    level, shape = (
        own and own.changed(earlier=min(1, own.earlier * max(1, times)))
        for own in (course.level, course.shape)
    )
    return course.changed(level=level, shape=shape)


def f_tail(statistic: float, freedom: int, of_variance: float) -> float:
    """Of a chi-square whose scale is itself an estimate: an F, by Bartlett's approximation."""
    if not freedom:
        return 1.0
    statistic = (of_variance + freedom / 2 - 1) * math.log1p(max(0, statistic) / of_variance)
    return _chi_square_tail(statistic, freedom)


def g_test(first: Array, second: Array, is_corrected: bool = True) -> float:
    """The p-value of two sets of counts having one distribution (Sokal and Rohlf, 1995)."""
    statistic, freedom = _g(np.array([first, second], float), is_corrected)
    return _chi_square_tail(statistic, freedom) if freedom else 1.0


def _g(table: Array, is_corrected: bool) -> tuple[float, int]:
    """The statistic, and its degrees of freedom."""
    table = table[:, table.sum(0) > 0]
    freedom = table.shape[1] - 1
    if not freedom:
        return 0.0, 0
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    seen = table > 0
    statistic = 2 * float(table[seen] @ np.log(table[seen] / expected[seen]))
    if is_corrected:
        statistic /= 1 + _excess(table) / freedom
    return statistic, freedom


def _excess(table: Array) -> float:
    """How far the mean of G is above its degrees of freedom, by Williams' formula (1976).

    That has no bound for a bin of almost no rows, which would then hide drift in all the others.
    """
    total, bins = table.sum(), table.sum(0)
    each = ((total / table.sum(1)).sum() - 1) * (1 / bins - 1 / (total * len(bins))) / 6
    return float(np.minimum(each, MOST_EXCESS).sum())


def _chi_square_tail(statistic: float, freedom: int) -> float:
    """The closed form for whole degrees of freedom, since serving has no SciPy."""
    half = max(statistic / 2, 1e-300)
    powers = np.arange(freedom % 2 / 2, freedom / 2).tolist()
    tail = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, tail + freedom % 2 * math.erfc(math.sqrt(half)))


def _compared(bins: Bins, column: Field | None, course: Course | None) -> Compared:
    if course and course.shape and (course.by_changes or course.usual):
        return "changes" if course.by_changes else "departures"
    if isinstance(column, DateField):
        return "gaps and far dates" if bins.edges else "gaps"
    return "values" if bins.edges or bins.categories or not column else "gaps"


def _change(
    bins: Bins, shares: Array, column: Field | None, course: Course | None, when: str
) -> str:
    """Of the gaps, each category, and the values up to each edge: the share that moved most."""
    events = {"gaps": shares[:, -1]}
    if column and bins.categories:
        names = list(map(column.shown, bins.categories))
        events |= dict(zip([*names, "rare or new values"], shares.T, strict=False))
    elif isinstance(column, DateField) and bins.edges:
        first, last = map(column.shown, bins.edges)
        events |= {f"dates before {first}": shares[:, 0], f"dates after {last}": shares[:, 2]}
    else:
        names = [_up_to(e, course) if column else f"p_value up to {e:.2g}" for e in bins.edges]
        events |= dict(zip(names, shares.cumsum(1).T, strict=False))
    # Where two have moved alike, as the sides of a flag do, the one that grew says more.
    name = max(events, key=lambda name: abs(np.diff(events[name])[0] + 1e-9))
    return f"{name}: {events[name][0]:.1%} {when}, {events[name][1]:.1%} now"


def _up_to(edge: float, course: Course | None) -> str:
    noun = "changes" if course and course.by_changes else "values"
    floor = course and course.floor
    if not (course and course.usual):
        edge = floor * math.sinh(edge) if floor else edge
        return f"{noun} up to {edge:.{6 if noun == 'values' else 3}g}"
    whose = ["series"] * bool(course.usual.keys) + ["time"] * bool(course.usual.period)
    size = f"{100 * abs(math.expm1(edge)):.3g}%" if floor else f"{abs(edge):.3g}"
    distance = f"up to {size} above" if edge > 0 else f"at least {size} below"
    return f"{noun} {distance} the usual for their {' and '.join(whose)}"
