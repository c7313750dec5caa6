"""An array as a source of rows, whatever its type."""

import math
from collections.abc import Generator

import numpy as np
import pyarrow as pa

from vaeserve._files import limits
from vaeserve._files.arrays import Opener
from vaeserve._files.source import Batch, Source
from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array


def array_source(opener: Opener) -> Source:
    shape, fields = opener().shape, opener().dtype.names
    if len(shape) not in ((1,) if fields else (1, 2)):
        raise InputError(f"an array of shape {shape} is not a table of [rows, columns]")
    limits.check_columns(math.prod(shape[1:]), "the array")

    def batches(rows: int) -> Generator[Batch, None, None]:
        for start in range(0, shape[0], rows):
            piece = opener()[start : start + rows]
            columns = [piece[name] for name in fields] if fields else np.atleast_2d(piece.T)
            stop = start + len(piece)
            yield Batch(list(map(_arrow, columns)), np.arange(start, stop), stop / shape[0])

    return Source(fields or (shape[1] if len(shape) == 2 else 1), batches)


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
