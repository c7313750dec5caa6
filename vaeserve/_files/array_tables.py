"""An array as data to train on: a table, or images."""

import numpy as np

from vaeserve._files import limits
from vaeserve._files.arrays import check_extent, images_from_array
from vaeserve._files.options import ReadOptions
from vaeserve_model.cells.conventions import Conventions, NumberCells
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.types import Array


def data_from_array(array: Array, options: ReadOptions) -> Table | Images:
    """One or two axes are a table, and three or four are images. Neither is copied."""
    array = np.asanyarray(array)
    check_extent(array)
    if array.ndim > 2 or options.like:
        return images_from_array(array, options)
    if array.dtype.kind in "iuf" and not np.ma.isMaskedArray(array):
        columns = np.asarray(array).reshape(len(array), -1).T
        limits.check_columns(len(columns), "the array")
        cells = {f"x{i}": NumberCells(column) for i, column in enumerate(columns)}
        return Table(cells, Conventions(options.missing))
    # Arrow is slow to load, and plain numbers need none of it.
    from vaeserve._files.array_source import array_source
    from vaeserve._files.tables import read_table

    return read_table(array_source(lambda: array), options)
