"""The course of each column: its cycles, its bounds, and the other columns that tell of it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.courses import Course, Fills, Prior
from vaeserve_model.kinds.series.fills.clock import clock_of
from vaeserve_model.kinds.series.fills.tracks import Track, known_cells
from vaeserve_model.kinds.series.timeline import PERIODS, Cycle, Series, Timeline
from vaeserve_model.types import Array
from vaeserve_training.recipes.series.fills.cycles import other_period, profiles_of
from vaeserve_training.recipes.series.fills.priors import fitted_prior
from vaeserve_training.recipes.series.fills.schedule import schedule_of

MOST_ROWS = 50_000
STRETCHES = 2048  # that are hidden in all, shared between the columns
FEWEST_STRETCHES, MOST_STRETCHES = 48, 256  # in one
MOST_LABELS = 6  # of a column, that get a course each
MOST_PARTNERS = 3
LEAST_HELP = 0.1  # the share of a column's changes that a further partner must explain
LONGEST_ECHO = 2100  # steps. A request needs several such periods around each gap
LEEWAY = 0.3  # of a gain near 1


def fitted_fills(columns: Sequence[Field], timeline: Timeline) -> Fills:
    series, fills = timeline.series, Fills()
    some = _some_ranks(len(timeline.rows))
    clock, rows = clock_of(timeline)[some], timeline.rows[timeline.order[some]]
    own = [
        (c, v)
        for c, v in zip(columns, rows.T, strict=True)
        if c.name not in (series.time, series.key)
    ]
    numbers = {c.name: known_cells(c, v) for c, v in own if c.is_ordered or len(c.categories) <= 2}
    stretches = int(np.clip(STRETCHES // len(own), FEWEST_STRETCHES, MOST_STRETCHES))
    courses = {}
    for column, values in own:
        if not np.isnan(cells := known_cells(column, values)).all():
            others = {name: other for name, other in numbers.items() if name != column.name}
            courses[column.name] = [
                _with_priors(Track(fills, course, clock, cells), clock, others, stretches)
                for course in _courses(column, series, clock, cells)
            ]
    return fills.changed(courses=courses, schedule=schedule_of(timeline))


def _some_ranks(count: int) -> Array:
    """Of many rows, five long stretches."""
    if count <= MOST_ROWS:
        return np.arange(count)
    length = MOST_ROWS // 5
    return np.ravel(np.linspace(0, count - length, 5).astype(int)[:, None] + np.arange(length))


def _courses(column: Field, series: Series, clock: Array, cells: Array) -> Iterator[Course]:
    at, values = clock[~np.isnan(cells)], cells[~np.isnan(cells)]
    if column.labels or (not column.is_ordered and len(column.levels) > 2):
        counts = [-np.sum(values == label) for label in column.categories]
        for place in np.argsort(counts, kind="stable")[: np.clip(len(counts) - 1, 1, MOST_LABELS)]:
            label = column.categories[place]
            yield _rhythmic(series, at, 1.0 * (values == label), column.protect).changed(
                label=label
            )
        return
    usual = values.clip(*shared_range(values, column.protect) or (None, None))
    plain = _rhythmic(series, at, usual, column.protect).changed(bounds=_bounds(column, values))
    total = series.changes.get(column.name, Change()).total
    if total and not _keep_time(at[1:][total.restarts(values[:-1], values[1:])], plain.periods):
        direction = total.direction
        steps = direction * np.diff(values, prepend=values[0]) * (np.diff(at.real, prepend=0) == 0)
        unbroken = direction * steps.clip(min=0).cumsum()
        course = _rhythmic(series, at, unbroken, column.protect)
        yield course.changed(total=total, periods=(), bounds=(plain.bounds[0], None))
    else:
        yield plain


def _keep_time(restarts: Array, periods: Sequence[float]) -> bool:
    """A total that restarts once in each period, as "energy today" does, is filled as a cycle."""
    waits = np.diff(restarts.imag)[restarts.real[1:] == restarts.real[:-1]]
    return len(waits) >= 2 and any(np.mean(np.abs(waits / own - 1) < 0.05) > 0.7 for own in periods)


def _rhythmic(series: Series, at: Array, values: Array, protect: int) -> Course:
    def steps(cycle: Cycle) -> float:
        return PERIODS[cycle] * (series.second or 0) / series.step

    profiles = profiles_of(at, values, [steps(cycle) for cycle in series.cycles[::-1]], protect)
    # A day may echo even if training was too short to show it.
    periods = {steps(cycle) for cycle in (*series.cycles, "day")}
    periods = {period for period in periods if 4 <= period <= LONGEST_ECHO}
    other = other_period(at, values - Course(profiles=profiles).profile(at.imag))
    if other and other <= LONGEST_ECHO and all(abs(other / own - 1) > 0.03 for own in periods):
        periods.add(other)
    return Course(profiles=profiles, periods=sorted(periods))


def _bounds(column: Field, values: Array) -> tuple[float | None, float | None]:
    """Only ends that are natural or often met, since a series may later reach new levels."""
    low, high = values.min(), values.max()
    often = max(column.protect, 10, len(values) // 20)
    least = 0.0 if low >= 0 else low if np.sum(values == low) >= often and low < high else None
    full = next((end for end in (1.0, 100.0) if low >= 0 and 0.95 * end <= high <= end), None)
    if column.traits.unit_interval:
        return 0.0, 1.0
    is_capped = np.sum(values == high) >= often and len(np.unique(values)) > 20
    return least, high if is_capped else full


def _with_priors(track: Track, clock: Array, others: Mapping[str, Array], stretches: int) -> Course:
    course, count = track.course, len(track.fills.kernels)
    is_next = np.diff(track.keys) == 0
    if course.direction:
        is_next &= course.direction * np.diff(track.values) >= 0
    changes, waits = np.diff(track.values)[is_next], np.diff(track.clock)[is_next]
    slope = changes.sum() / (waits.sum() or 1)
    hints = [(slope, 3 * abs(slope)) if course.direction else (0.0, abs(slope))]
    hints += [(1.0, LEEWAY)] * bool(course.profiles) + [(0.0, LEEWAY)] * 2 * len(course.periods)
    scale = float(np.mean(np.square(changes))) if changes.any() else 1e-12
    partners = {} if course.direction else _partners(track, others)

    priors = []
    for named in (partners, {}) if partners else ({},):
        gains, leeways = zip(
            *hints, *((own, LEEWAY * abs(own)) for own in named.values()), strict=True
        )
        guess = Prior(
            partners=tuple(named),
            gains=gains,
            leeways=leeways,
            chances=[1] * count,
            scales=[scale] * count,
            errors=[track.fills.scores] * len(track.fills.reaches),
        )
        fitted = fitted_prior(track, guess, [others[name] for name in named], stretches)
        if fitted or not named:
            priors.append(fitted or guess)
    return course.changed(priors=priors)


def _partners(track: Track, others: Mapping[str, Array]) -> dict[str, float]:
    """Those whose changes best explain the column's own, each with its coefficient."""
    if not others:
        return {}
    values = track.values - track.course.profile(track.clock)
    table = np.column_stack([values, *(own[track.rows] for own in others.values())])
    parts = []
    for lag in (1, 8):
        middles = np.flatnonzero(track.keys[2 * lag :] == track.keys[: -2 * lag])[:4096] + lag
        bends = np.nan_to_num(2 * table[middles] - table[middles - lag] - table[middles + lag])
        parts.append(bends / (np.linalg.norm(bends[:, 0]) or 1))
    wanted, offered = np.hsplit(np.vstack(parts), [1])
    left, rest, chosen = wanted[:, 0], offered.copy(), list[int]()
    for _ in range(MOST_PARTNERS if len(wanted) > 50 else 0):
        sizes = np.square(rest).sum(0)
        is_new = sizes > 1e-6 * np.square(offered).sum(0)
        helps = is_new * np.square(left @ rest) / (sizes + 1e-300)
        if helps.max() <= LEAST_HELP * (left @ left) + 1e-9:
            break
        chosen.append(best := int(helps.argmax()))
        axis = rest[:, best] / sizes[best] ** 0.5
        left, rest = left - axis * (axis @ left), rest - np.outer(axis, axis @ rest)
    gains = np.linalg.lstsq(offered[:, chosen], wanted[:, 0], rcond=None)[0] if chosen else []
    return {list(others)[place]: float(gain) for place, gain in zip(chosen, gains, strict=True)}
