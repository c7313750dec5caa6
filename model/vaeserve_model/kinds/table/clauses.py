"""What is wrong with one cell, in plain words."""

from collections.abc import Callable, Sequence

import numpy as np

from vaeserve_model.data.cause import NEW_LABEL
from vaeserve_model.errors import quote
from vaeserve_model.fields import DateField, Field, LabelField
from vaeserve_model.fields.category import Category
from vaeserve_model.types import Array

MOST_LABELS = 3  # that one clause suggests
FEW_VALUES = 6  # which are named, where more are given as a range
EXPECTED = 0.9  # the chance that what is called expected covers
UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}

Expected = tuple[Array, Array]  # rows that are like this one but for some cells, and their weights


def cell_clause(columns: Sequence[Field], row: Array, place: int, expected: Expected | None) -> str:
    column, value = columns[place], row[place]
    if np.isnan(value):
        return f"{column.name} is blank"
    if part := column.date_part:
        at = [other.name for other in columns].index(part.date)
        if part.disagrees(row[[place]], row[[at]], column.read)[0]:
            date = columns[at].shown(row[at])
            return f"{column.name} is not the {part.part} of {part.date}, which is {date}"
    if clause := unseen_clause(column, value):
        return clause
    clause = f"{column.name} is {column.shown(value)}"
    if isinstance(column, DateField):
        return clause + _about_date(columns, row, place, expected)
    if not expected:
        return clause
    return clause + beside_expected(column, value, expected[0][:, place], expected[1])


def unseen_clause(column: Field, value: float) -> str | None:
    if column.unseen(np.array([value])) is None:
        return None
    is_doubtful = isinstance(column, Category) and column.withheld > 0
    unknown = "which training never saw" + ", or too seldom to keep" * is_doubtful
    if not isinstance(column, LabelField):
        return f"{column.name} is {column.shown(value)}, {unknown}"
    typo = f" (a typo of {quote(meant)}?)" if (meant := column.meant(value)) else ""
    return f"{column.name} is {NEW_LABEL}, {unknown}{typo}"


def beside_expected(
    column: Field, value: float, drawn: Array, weights: Array, rest: str = "the rest of the row"
) -> str:
    levels, level_of = np.unique(drawn, return_inverse=True)
    if not column.categories and len(levels) > FEW_VALUES:
        return beside_range(value, drawn, weights, lambda end: column.shown(end, 4), rest)
    chances = np.bincount(level_of, weights)
    likeliest = np.argsort(-chances)
    likely = levels[likeliest[: 1 + chances[likeliest].cumsum().searchsorted(EXPECTED)]]
    others = [column.shown(level, 4) for level in likely if level != value][:MOST_LABELS]
    return f", where {rest} suggests {' or '.join(others)}" if others else ""


def expected_range(drawn: Array, weights: Array) -> tuple[float, float]:
    order = drawn.argsort()
    ends = weights[order].cumsum().searchsorted([(1 - EXPECTED) / 2, (1 + EXPECTED) / 2])
    low, high = drawn[order[ends]]
    return low, high


def beside_range(
    value: float, drawn: Array, weights: Array, shown: Callable[[float], str], rest: str
) -> str:
    low, high = expected_range(drawn, weights)
    expected = " to ".join(dict.fromkeys([shown(low), shown(high)]))
    if low <= value <= high:
        return f", a rare value, though within the expected {expected}"
    return f", where {rest} suggests {expected}"


def _about_date(columns: Sequence[Field], row: Array, place: int, expected: Expected | None) -> str:
    """A date that follows another is judged by the time between them."""
    column, value = columns[place], row[place]
    assert isinstance(column, DateField)
    if column.impossible(row[[place]])[0]:
        return f", long {'before' if value < column.possible[0] else 'after'} any date in training"
    if after := column.calendar.after:
        anchor = [other.name for other in columns].index(after)
        if not np.isnan(lag := value - row[anchor]):
            words = f", {duration(abs(lag))} {'before' if lag < 0 else 'after'} {after}"
            if not expected:
                return words
            lags = expected[0][:, place] - expected[0][:, anchor]
            return words + beside_range(lag, lags, expected[1], duration, "the rest of the row")
    if not expected or column.outside_training(row[[place]])[0]:  # all draws lie within training
        return ""
    return beside_expected(column, value, expected[0][:, place], expected[1])


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in UNITS.items() if abs(seconds) >= size), "second")
    count = f"{seconds / UNITS[unit]:,.{3 if unit == 'second' else 1}f}".rstrip("0").rstrip(".")
    return f"{count} {unit}{'s' * (count != '1')}"
