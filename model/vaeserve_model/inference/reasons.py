"""Why a row is unusual, in plain words."""

from collections.abc import Mapping

import numpy as np

from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import ImageSchema, TableSchema
from vaeserve_model.data.spelling import spell
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.errors import quote
from vaeserve_model.inference.estimators.candidates import candidates, weights_of
from vaeserve_model.inference.estimators.surprise import NOTABLE
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array

MOST_CELLS = MOST_LABELS = 3  # that one reason names
FEW_VALUES = 6  # which are named, where more are given as a range
CANDIDATES = 512
EXPECTED = 0.9  # the chance that what is called expected covers


def reasons(runtime: Runtime, x: Array, surprise: Array, given: Mapping[str, Array]) -> list[str]:
    """`given` has the cells as they came, since a matrix does not keep an unseen label."""
    schema = runtime.schema
    if isinstance(schema, ImageSchema):
        return [_for_picture(schema, own) for own in surprise]
    if isinstance(schema, WindowSchema):
        return [_for_window(runtime, schema, *pair) for pair in zip(x, surprise, strict=True)]
    return [
        _for_row(runtime, x[row], surprise[row], {name: own[row] for name, own in given.items()})
        for row in range(len(x))
    ]


def blamed_columns(surprise: Array) -> list[int]:
    """The places of the few notable columns or, if none is, of the most surprising one."""
    worst = np.argsort(-np.where(surprise == 0, -np.inf, surprise))[:MOST_CELLS].tolist()
    return [place for place in worst if surprise[place] >= NOTABLE] or worst[:1]


@np.errstate(all="ignore")
def _for_window(runtime: Runtime, schema: WindowSchema, row: Array, surprise: Array) -> str:
    """Of each column to blame, the part of its window that is furthest from what is expected."""
    clauses = []
    for blamed in blamed_columns(surprise):
        places = np.flatnonzero((schema.owners == blamed) & ~np.isnan(row)).tolist()
        expectation = _expectation(runtime, row, places) if places else None
        if expectation is None:
            clauses.append(f"{schema.source.names[blamed]} is unusual")
            continue
        drawn, weights = expectation
        errors = np.abs(row - weights @ drawn)
        errors /= np.sqrt(weights @ np.square(drawn - weights @ drawn)) + 1e-3 * errors
        place = max(places, key=lambda place: np.nan_to_num(errors[place]))
        column, value = schema.columns[place], row[place]
        if schema.parts[place].kind == "jitter":
            manner = "steadier" if value < weights @ drawn[:, place] else "more restless"
            clauses.append(f"{schema.source.names[blamed]} is {manner} than usual")
        elif column.categories and column.unseen(row[[place]]) is not None:
            clauses.append(f"{column.name} is a value that training never saw")
        else:
            expected = _beside(column, value, drawn[:, place], weights, "the rest of the window")
            clauses.append(f"{column.name} is {_shown(column, value, 4)}{expected}")
    return "; ".join(clauses)


def _for_picture(schema: ImageSchema, surprise: Array) -> str:
    if surprise.sum() < 0:
        return "it is plainer than the training pictures"
    pixels = surprise.reshape(*schema.shape[:2], -1).sum(2)
    thirds = [np.array_split(band, 3, 1) for band in np.array_split(pixels, 3)]
    down, across = divmod(int(np.argmax([part.sum() for band in thirds for part in band])), 3)
    place = f"{('top', 'middle', 'bottom')[down]} {('left', 'centre', 'right')[across]}"
    return f"it is least like the training pictures at the {place}"


@np.errstate(all="ignore")
def _for_row(runtime: Runtime, row: Array, surprise: Array, given: Mapping[str, object]) -> str:
    assert isinstance(runtime.schema, TableSchema)
    worst = [place for place in np.argsort(-surprise) if not np.isnan(row[place])][:MOST_CELLS]
    if not worst:
        return "every cell is a gap"
    blamed = [place for place in worst if surprise[place] >= NOTABLE]
    named, clauses = blamed or worst[:1], []
    expectation = _expectation(runtime, row, named)
    for place in named:
        column, value = runtime.schema.columns[place], row[place]
        if column.categories and column.unseen(row[[place]]) is not None:
            cell = quote(given[column.name]) if column.name in given else "a value"
            clause = f"{column.name} is {cell}, which training never saw"
        else:
            clause = f"{column.name} is {_shown(column, value)}"
            if expectation:
                clause += _beside(column, value, expectation[0][:, place], expectation[1])
        clauses.append(clause)
    return "; ".join(clauses) if blamed else f"no one cell stands out, but {clauses[0]}"


def _expectation(runtime: Runtime, row: Array, places: list[int]) -> tuple[Array, Array] | None:
    """Rows like this one but for those cells, and their weights. Format 1 cannot draw them."""
    if runtime.manifest.format_version == 1:
        return None
    rest = row[None].copy()
    rest[:, places] = np.nan
    made = finish(candidates(runtime, rest, [stream(0)], CANDIDATES))
    weights = weights_of(made["log_weight"])[0]
    return (made["x"][0], weights) if np.isfinite(weights).all() else None


def _beside(
    column: Column, value: float, drawn: Array, weights: Array, rest: str = "the rest of the row"
) -> str:
    levels, level_of = np.unique(drawn, return_inverse=True)
    chances = np.bincount(level_of, weights)
    if column.categories or len(levels) <= FEW_VALUES:
        likeliest = np.argsort(-chances)
        likely = levels[likeliest[: 1 + chances[likeliest].cumsum().searchsorted(EXPECTED)]]
        others = [_shown(column, level, 4) for level in likely if level != value][:MOST_LABELS]
        return f", where {rest} suggests {' or '.join(others)}" if others else ""
    low, high = levels[chances.cumsum().searchsorted([(1 - EXPECTED) / 2, (1 + EXPECTED) / 2])]
    expected = " to ".join(dict.fromkeys(_shown(column, end, 4) for end in (low, high)))
    if low <= value <= high:
        return f", a rare value, though within the expected {expected}"
    return f", where {rest} suggests {expected}"


def _shown(column: Column, value: float, digits: int = 15) -> str:
    """`digits` are for a number that has no rounding of its own."""
    if column.is_text:
        [text] = column.write(np.array([value]))
        return quote(text) if column.labels else str(text)
    grid = column.grid
    if column.decimals is None and grid and grid.high > grid.low:
        digits += int(np.log10(1 + abs(value) / (grid.high - grid.low)))
    return spell(float(f"{value:.{digits if column.decimals is None else 15}g}")) or ""
