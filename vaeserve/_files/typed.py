"""Tables whose columns come with types: DataFrames and arrays."""

from collections.abc import Generator
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._files.arrays import Opener
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.texts import spell
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array


def frame_source(frame: Any, options: ReadOptions) -> Source:
    # A number names its column wherever that stands: frame[[2, 0]] holds x2 and x0.
    names = [
        name if isinstance(name, str) else f"x{name if isinstance(name, Integral) else i}"
        for i, name in enumerate(frame.columns)
    ]
    columns = [_series(series, options.decimal) for _, series in frame.items()]

    def batches(rows: int) -> Generator[Batch, None, None]:
        yield Batch(columns, np.arange(len(frame)), 1.0)  # it is all in memory already

    unnamed = list(frame.columns) == list(range(len(names)))
    return Source(len(names) if unnamed else names, batches)


def array_source(opener: Opener) -> Source:
    shape, fields = opener().shape, opener().dtype.names
    if len(shape) not in ((1,) if fields else (1, 2)):
        raise InputError(f"an array of shape {shape} is not a table of [rows, columns]")

    def batches(rows: int) -> Generator[Batch, None, None]:
        for start in range(0, shape[0], rows):
            piece = opener()[start : start + rows]
            columns = [piece[name] for name in fields] if fields else np.atleast_2d(piece.T)
            stop = start + len(piece)
            yield Batch(list(map(_arrow, columns)), np.arange(start, stop), stop / shape[0])

    return Source(fields or (shape[1] if len(shape) == 2 else 1), batches)


def _series(series: Any, decimal: str | None) -> pa.Array:
    with suppress(pa.ArrowException, TypeError, OverflowError):
        column = pa.array(series, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    # Objects of mixed types, and pandas' own periods and intervals, go by how they print.
    cells = zip(series, series.isna(), strict=True)
    return pa.array([None if gap else spell(value, decimal) for value, gap in cells], pa.string())


def _arrow(values: Array) -> pa.Array:
    if values.dtype.kind == "c":
        raise InputError("the array holds complex numbers; save their two parts as columns")
    if values.dtype.kind == "O" or values.ndim > 1:
        return pa.array([spell(value) for value in values.tolist()], pa.string())
    try:
        return pa.array(values.astype(values.dtype.newbyteorder("=")))
    except pa.ArrowException as error:
        raise InputError(
            f"an array of {values.dtype} cannot be read; save it as float64"
        ) from error
