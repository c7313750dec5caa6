"""Results as data frames. Each goes by way of Arrow, which pandas and polars both read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._api.columns import flattened, with_draw_numbers
from vaeserve._files.arrow_cells import is_text
from vaeserve._files.frames import FrameColumn, columns_of
from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import MissingExtraError
from vaeserve_model.fields import Field
from vaeserve_model.operations.result import Result, by_column
from vaeserve_model.types import Array

if TYPE_CHECKING:
    from vaeserve._api.origin import Origin


def as_pandas(result: Result, origin: Origin) -> Any:
    pandas, draws = _library("pandas"), _draws(origin)
    if origin.frame is None or origin.index is None:
        frame = _table(result, origin, numbered=False).to_pandas()
        if lines := result._lines():
            return frame.set_index(lines[0])
        index = (
            pandas.RangeIndex(len(frame) // (draws or 1)) if origin.index is None else origin.index
        )
    else:
        frame, index = origin.frame.iloc[_repeats(origin)], origin.index
        for place, cells in _filled(origin, columns_of(origin.frame, origin.schema)):
            frame.isetitem(place, _like(cells.to_pandas(), frame.dtypes.iloc[place]).array)
    frame.index = index.repeat(draws or 1)
    if draws:
        numbers = pandas.Index(np.tile(np.arange(1, draws + 1), len(index)), name="draw")
        frame = frame.set_index(numbers, append=True)
    return frame


def as_polars(result: Result, origin: Origin) -> Any:
    frame = _library("polars").DataFrame(_table(result, origin, numbered=True))
    given = origin.frame.schema if origin.library == "polars" and origin.frame is not None else {}
    for name, kind in given.items():
        with suppress(Exception):  # polars has many errors for a fill that the type cannot hold
            if not kind.is_numeric():
                frame = frame.cast({name: kind})
    return frame


def _table(result: Result, origin: Origin, numbered: bool) -> pa.Table:
    schema, x, fields = origin.schema, origin.x, vars(result)
    if lines := result._lines():
        index, records = lines
        return pa.Table.from_pylist(records) if records else pa.table({index: pa.array([], "str")})
    if x is None:
        arrays = {name: own for name, own in fields.items() if isinstance(own, np.ndarray)}
        return pa.table(flattened(arrays, schema.names, by_column(cast(type, type(result)))))
    if not schema.fields:
        return pa.table(flattened({"x": x}))
    if origin.frame is None:
        columns = {}
        for place, column in enumerate(schema.fields):
            values = x[..., place].ravel()
            if column.labels and (values < 0).any():  # a label that training never saw
                columns[column.name] = _as_given(fields["x"][..., place].ravel())
            else:
                columns[column.name] = column.to_arrow(values)
    else:
        given = columns_of(origin.frame, schema)
        cells = [own.cells.take(_repeats(origin)) for own in given]
        for place, filled in _filled(origin, given):
            cells[place] = filled
        columns = {own.name: column for own, column in zip(given, cells, strict=True)}
    if numbered and (draws := _draws(origin)):
        columns = with_draw_numbers(columns, len(x), draws)
    return pa.table(columns)


def _filled(origin: Origin, given: list[FrameColumn]) -> Iterator[tuple[int, pa.Array]]:
    """The place of each of the frame's columns that had gaps, and its cells with the fills."""
    schema, x, gaps = origin.schema, origin.x, origin.gaps
    assert x is not None
    assert gaps is not None
    for place, own in enumerate(given):
        if own.role is not None and gaps[:, own.role].any():
            column, values = schema.fields[own.role], x[..., own.role].ravel()
            cells, is_gap = own.cells.take(_repeats(origin)), gaps[_repeats(origin), own.role]
            yield place, _with_fills(cells, is_gap, column, values)


def _with_fills(cells: pa.Array, is_gap: Array, column: Field, values: Array) -> pa.Array:
    """In the cells' own type if that can hold the fills, and otherwise in the column's."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    gaps_only = np.where(is_gap, values, np.nan)
    fills = _as_given(column.write(gaps_only)) if is_text(cells) else column.to_arrow(gaps_only)
    with suppress(pa.ArrowException):
        return pc.if_else(is_gap, fills.cast(cells.type), cells)
    return column.to_arrow(values)


def _as_given(cells: Array) -> pa.Array:
    return pa.array([spell(cell) for cell in cells.tolist()], pa.string())


def _like(series: Any, dtype: Any) -> Any:
    """A pandas column in the type that it was given in, if that loses nothing."""
    if dtype == "category":
        new = [value for value in series.dropna().unique() if value not in dtype.categories]
        return series.astype(type(dtype)([*dtype.categories, *new], dtype.ordered))
    with suppress(TypeError, ValueError):
        if dtype.kind != "O" or series.dtype.kind == "O":
            return series.astype(dtype)
    return series


def _draws(origin: Origin) -> int | None:
    return origin.x.shape[1] if origin.x is not None and origin.x.ndim == 3 else None


def _repeats(origin: Origin) -> Array:
    """For each line of the result, the given frame's row. The first may have been only history."""
    assert origin.x is not None
    return np.arange(len(origin.frame))[-len(origin.x) :].repeat(_draws(origin) or 1)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise MissingExtraError(f"{name} is not installed; `pip install {name}` adds it") from None
