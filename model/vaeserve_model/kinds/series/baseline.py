"""What drift is measured against in a series, and which of a batch's figures are counted."""

from statistics import NormalDist

import numpy as np

from vaeserve_model.estimators.dependence import Steps, dependence_of
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.fields.stretches import Course, Dependence, Stretches
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.kind import SeriesKind
from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.kinds.series.usual import usual_of
from vaeserve_model.types import Array

UNCOUNTED = np.inf  # stands for a cell that is no gap, but has nothing to be compared with
BEYOND = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])  # more edges, in widths of the training range
RANGE = 5  # about the standard deviations that such a range spans


def counted(stretches: Stretches, batch: SeriesBatch, some: slice | Array) -> Array:
    """Some rows, with the figure that is counted in place of each cell."""
    timeline, index, cells = batch.timeline, batch.index[some], batch.rows[some]
    figures = batch.windows.compared(timeline, index)
    for values, course in zip(figures.T, stretches.columns, strict=True):
        if course.usual:
            values -= course.usual.at(timeline.times[index], timeline.keys[index])
    return np.where(np.isnan(figures) & ~np.isnan(cells), UNCOUNTED, figures)


def baseline_of(
    schema: SeriesKind, rows: Array, p_values: Array, scored: Array, is_held_out: Array
) -> Baseline:
    """From ordinary rows, and the `p_values` of those at the places `scored`, in time order.

    `is_held_out` marks the scored rows that the model did not learn from.
    """
    windows, series = schema.windows, schema.series
    timeline = windows.timeline(rows)
    order = timeline.order
    times, keys = timeline.times[order], timeline.keys[order]
    steps = _steps(timeline, order)
    figures, columns, courses = windows.compared(timeline, order), [], []
    for place, column in enumerate(schema.columns):
        values, usual, is_gap = figures[:, place], None, np.isnan(rows[order, place])
        change = series.changes.get(column.name, Change())
        by_changes = bool(change.total or change.wanders)
        floor = None if change.wanders else change.floor
        is_derived = by_changes or bool(floor)
        if column.name in (series.time, series.key):
            bins = Bins()
        elif (bins := column.bins(values)).edges or is_derived:
            usual, values = usual_of(values, times, keys, series, column.protect)
            bins = _of_numbers(values, column, is_exact=not (usual or is_derived))
        bins = bins.counting(values[is_gap | ~np.isnan(values)])
        course = _course(bins, values, is_gap, steps, series.window, column)
        courses.append(course.changed(by_changes=by_changes, floor=floor, usual=usual))
        columns.append(bins)
    overall, course = _overall(p_values, is_held_out, _steps(timeline, scored), series.window)
    held_out = min(
        1 / (course.level or course.gaps).earlier, schema.independent_rows(is_held_out.sum())
    )
    stretches = Stretches(rows=len(rows), columns=courses, overall=course, held_out=held_out)
    return Baseline(columns=columns, overall=overall, stretches=stretches)


def _steps(timeline: Timeline, index: Array) -> Steps:
    return Steps(timeline.keys[index], (timeline.times[index] / timeline.series.step).round())


def _of_numbers(values: Array, column: Field, is_exact: bool) -> Bins:
    """A short stretch may well lie at one end of the range, so edges beyond it tell how far."""
    edges = np.array(Bins.by_quantile(values, column.protect).edges)
    if not len(edges) or not (ends := shared_range(values, column.protect)):
        return Bins()
    width = ends[1] - ends[0]
    if not is_exact:  # equal differences of other numbers are rounded otherwise
        edges += 1e-3 * (np.ptp(np.nanquantile(values, [0.1, 0.9])) or width)
    beyond = np.r_[ends[0] - width * BEYOND, ends[1] + width * BEYOND]
    return Bins(edges=np.unique(np.r_[edges, beyond]).tolist())


def _course(
    bins: Bins, values: Array, is_gap: Array, rows: Steps, window: int, column: Field | None = None
) -> Course:
    gaps, is_known = _of_rare(is_gap, rows, window), ~np.isnan(values)
    if bins.size == 2 or not is_known.any() or isinstance(column, DateField):
        return Course(gaps=gaps)
    places, rows = bins.place(values[is_known]), rows.where(is_known)
    used = np.unique(places)
    if len(used) == 1:
        return Course(shape=Dependence.of_runs(window, len(rows)), gaps=gaps)
    if bins.categories:
        shape = dependence_of([places == own for own in used], rows)
        return Course(shape=shape, new=_of_rare(places == bins.size - 2, rows, window), gaps=gaps)
    scores = _scores(bins, has_beyond=column is not None)
    scores /= max(1, scores[places].std())  # which is more only if many rows lie beyond the range
    spread = np.abs(scores[places])
    figures = [places <= own for own in used[:-1]] + [spread] * bool(np.ptp(spread) > 1e-9)
    level = dependence_of([scores[places]], rows, has_tails=True)
    return Course(
        scores=scores.round(3).tolist(), level=level, shape=dependence_of(figures, rows), gaps=gaps
    )


def _of_rare(happens: Array, rows: Steps, window: int) -> Dependence:
    """Few cases tell little of their runs, so it is as if there had also been a window of them."""
    if not (cases := min(happens.sum(), (~happens).sum())):
        return Dependence.of_runs(window, len(rows))
    own = dependence_of([happens], rows)
    return own.with_runs(window, window / (window + cases)).after(rows.lengths)


def _scores(bins: Bins, has_beyond: bool) -> Array:
    """Where each bin's middle would lie in a normal distribution. Empty outer ones go further."""
    counts = np.array(bins.counts[:-1])
    middles = (counts.cumsum() - counts / 2).clip(0.5, counts.sum() - 0.5) / counts.sum()
    scores = np.array([NormalDist().inv_cdf(middle) for middle in middles])
    if has_beyond:
        further = RANGE * BEYOND
        scores[: len(BEYOND)] = scores[len(BEYOND)] - further[::-1]
        scores[-len(BEYOND) :] = scores[-len(BEYOND) - 1] + further
    return scores


def _overall(p_values: Array, is_held_out: Array, rows: Steps, window: int) -> tuple[Bins, Course]:
    """The held-out rows tell how p-values are spread, and all rows how they follow each other."""
    bins, ranked = Bins.by_quantile(p_values[is_held_out]), np.empty(len(p_values))
    held_out = np.sort(p_values[is_held_out])
    for part in (is_held_out, ~is_held_out):  # rows that the model learnt from seem more ordinary
        ranks = np.sort(p_values[part]).searchsorted(p_values[part])
        ranked[part] = held_out[ranks * len(held_out) // max(1, len(ranks))]
    course = _course(bins, ranked, np.zeros(len(ranked), bool), rows, window)
    is_first = is_held_out & ~np.r_[False, is_held_out[:-1] & (np.diff(rows.series) == 0)]
    lengths = np.bincount(is_first.cumsum()[is_held_out])[1:]
    level, shape = (own and own.after(lengths) for own in (course.level, course.shape))
    return bins, course.changed(level=level, shape=shape)
