"""An array as data to train on: a table, or images."""

import numpy as np

from vaeserve._files.arrays import check_extent, images_from_array
from vaeserve._files.options import ReadOptions
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.types import Array

MOST_COPIED = 1 << 25  # values of a table; a larger one stays in its memory map


def data_from_array(array: Array, options: ReadOptions) -> Table | Images:
    """One or two axes are a table, and three or four are images, which are not copied."""
    array = np.asanyarray(array)
    check_extent(array)
    if array.ndim > 2:
        return images_from_array(array, options)
    if array.dtype.kind in "iuf" and not np.ma.isMaskedArray(array):
        columns = np.asarray(array).reshape(len(array), -1).T
        if isinstance(array, np.memmap) and array.size > MOST_COPIED and not options.missing:
            # Training reads such columns a batch at a time, and checks each value on the way.
            return Table({f"x{i}": column for i, column in enumerate(columns)})
        numbers = [without_markers(column, options) for column in columns]
        if not any(np.isinf(column).any() for column in numbers):
            return Table({f"x{i}": column for i, column in enumerate(numbers)})
    from vaeserve._files import tables, typed  # anything but plain numbers takes the full rules

    return tables.read_table(typed.array_source(lambda: array), options)


def without_markers(values: Array, options: ReadOptions) -> Array:
    """A float64 copy, with NaN for each value that --missing names."""
    numbers = values.astype(np.float64)
    for marker in options.missing_numbers:
        with np.errstate(over="ignore"):
            numbers[values == marker] = np.nan  # in the values' own type: -99.9 in float32 too
    return numbers
