"""Results as data frames. Each goes by way of Arrow, which pandas and polars both read."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from vaeserve._api.columns import flattened, with_draw_numbers
from vaeserve._files.fills import spelt, with_fills
from vaeserve._files.frames import Frame
from vaeserve._files.matching import match_columns
from vaeserve_model.errors import MissingExtraError
from vaeserve_model.fields import LabelField
from vaeserve_model.fields.number import Numeric
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.operations.result import Result, by_column
from vaeserve_model.types import Array

if TYPE_CHECKING:
    from vaeserve._api.origin import Origin


def as_pandas(result: Result, origin: Origin) -> Any:
    pandas, draws = _library("pandas"), _draws(origin)
    if origin.frame is None or origin.index is None:
        frame = _table(result, origin, numbered=False).to_pandas()
        if result._columns():
            return frame
        if lines := result._lines():
            return frame.set_index(lines[0])
        if origin.files:
            return frame.set_index(pandas.Index(origin.files, name="file"))
        index = (
            pandas.RangeIndex(len(frame) // (draws or 1)) if origin.index is None else origin.index
        )
    else:
        frame, index = origin.frame.iloc[_repeats(origin)], origin.index
        for place, cells in _filled(origin, Frame(origin.frame)):
            frame.isetitem(place, _like(cells.to_pandas(), frame.dtypes.iloc[place]).array)
    frame.index = index.repeat(draws or 1)
    if origin.levels:
        frame = frame.set_index(list(origin.levels))
    if draws:
        numbers = pandas.Index(np.tile(np.arange(1, draws + 1), len(index)), name="draw")
        frame = frame.set_index(numbers, append=True)
    return frame


def as_polars(result: Result, origin: Origin) -> Any:
    polars = _library("polars")
    if origin.library != "polars" or origin.frame is None:
        table = _table(result, origin, numbered=True)
        if origin.files and not (result._columns() or result._lines()):
            table = table.add_column(0, "file", pa.array(origin.files))
        return polars.DataFrame(table)
    columns = origin.frame[_repeats(origin)].to_dict()
    for place, cells in _filled(origin, Frame(origin.frame)):
        name, filled = origin.frame.columns[place], polars.Series(cells)
        if not filled.dtype.is_numeric() and columns[name].dtype != polars.Null:
            with suppress(Exception):  # polars has many errors for a fill that the type cannot hold
                filled = filled.cast(columns[name].dtype)
        columns[name] = filled
    if draws := _draws(origin):
        columns = with_draw_numbers(columns, len(_repeats(origin)) // draws, draws)
    return polars.DataFrame(columns)


def _table(result: Result, origin: Origin, numbered: bool) -> pa.Table:
    schema, x, fields = origin.schema, origin.x, vars(result)
    if typed := result._columns():
        if origin.files and "row" in typed:
            typed["file"] = [origin.files[row] for row in typed["row"][0]], "str"
        return pa.table({name: pa.array(*own) for name, own in typed.items()})
    if lines := result._lines():
        index, records = lines
        return pa.Table.from_pylist(records) if records else pa.table({index: pa.array([], "str")})
    if x is None:
        arrays = {name: own for name, own in fields.items() if isinstance(own, np.ndarray)}
        return pa.table(flattened(arrays, schema.names, by_column(cast(type, type(result)))))
    if not schema.fields:
        return pa.table(flattened({"x": x}))
    if origin.frame is None:
        columns, whole = {}, origin.whole
        written = fields["x"][:, whole.modelled_places] if whole else fields["x"]
        for place, column in enumerate(schema.fields):
            values = x[..., place].ravel()
            is_pooled = isinstance(column, LabelField) and column.has_pool
            has_unseen_label = is_pooled or (column.labels and (values < 0).any())
            if has_unseen_label or (isinstance(column, Numeric) and column.notation):
                columns[column.name] = spelt(written[..., place].ravel())
            else:
                columns[column.name] = column.to_arrow(values)
        if whole:
            columns = whole.columns(columns, len(x))
    else:
        given = Frame(origin.frame)
        filled = dict(_filled(origin, given))
        columns = {
            name: filled[place] if place in filled else given.column(place).take(_repeats(origin))
            for place, name in enumerate(given.names)
        }
    if numbered and (draws := _draws(origin)):
        columns = with_draw_numbers(columns, len(x), draws)
    return pa.table(columns)


def _filled(origin: Origin, given: Frame) -> Iterator[tuple[int, pa.Array]]:
    """The place of each of the frame's columns that had gaps, and its cells with the fills."""
    schema, x, gaps = origin.schema, origin.x, origin.gaps
    assert x is not None
    assert gaps is not None
    assert isinstance(schema, Tabular)
    with warnings.catch_warnings(action="ignore"):  # they were given when the frame was read
        places = match_columns(given.source, schema)
    draws = _draws(origin) or 1
    if origin.added is not None and origin.added.any():  # such rows are blank in other columns
        own = pa.array(_repeats(origin), mask=origin.added.repeat(draws))
        for place in set(range(len(given.names))) - {places.get(name) for name in schema.names}:
            yield place, given.column(place).take(own)
    for role, column in enumerate(schema.fields):
        if column.name in places and gaps[:, role].any():
            place, repeats = places[column.name], _repeats(origin)
            cells = given.column(place).take(repeats)
            yield (
                place,
                with_fills(cells, gaps[:, role].repeat(draws), column, x[..., role].ravel()),
            )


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
    assert origin.sources is not None
    return origin.sources.repeat(_draws(origin) or 1)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise MissingExtraError(f"{name} is not installed; `pip install {name}` adds it") from None
