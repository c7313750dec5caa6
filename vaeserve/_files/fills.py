"""A column with its gaps filled, and every other cell as it was."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from vaeserve._files.arrow_cells import is_text, text_of
from vaeserve_model.cells.spelling import spell
from vaeserve_model.fields import DateField, Field
from vaeserve_model.kinds.series.absent_steps import spelt_like
from vaeserve_model.types import Array


def with_fills(cells: pa.Array, is_gap: Array, column: Field, values: Array) -> pa.Array:
    """In the cells' own type if it can hold the fills, else in one that holds both.

    `values` has a number for every cell, as a matrix of rows does.
    """
    if not is_gap.any():
        return cells
    order = np.where(is_gap, len(cells) + is_gap.cumsum() - 1, np.arange(len(cells)))
    own = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    typed = column.to_arrow(values[is_gap], own.type)
    # Arrow would put a date among whole numbers as its count of milliseconds.
    as_spelt = is_text(own) or pa.types.is_temporal(typed.type) > pa.types.is_temporal(own.type)
    fills = spelt(column.write(values[is_gap])) if as_spelt else typed
    if isinstance(column, DateField) and is_text(own):
        fills = _like_their_cells(fills, cells.filter(is_gap), values[is_gap])
    with suppress(pa.ArrowException):
        fitted = fills.cast(own.type)
        fitted = fitted if own is cells else fitted.dictionary_encode().cast(cells.type)
        return pa.concat_arrays([cells, fitted]).take(order)
    if is_gap.all():
        return typed
    if not is_text(fills):
        with suppress(pa.ArrowException):
            return pa.concat_arrays([cells.cast(fills.type), fills]).take(order)
    return pa.concat_arrays([text_of(cells), text_of(fills)]).take(order)


def _like_their_cells(fills: pa.Array, cells: pa.Array, seconds: Array) -> pa.Array:
    """The time of an added row takes the place of a copy of its neighbour's, and its spelling."""
    triples = zip(cells.to_pylist(), seconds.tolist(), fills.to_pylist(), strict=True)
    return pa.array([spelt_like(cell, own) or fill for cell, own, fill in triples], pa.string())


def spelt(cells: Array) -> pa.Array:
    return pa.array([spell(cell) for cell in cells.tolist()], pa.string())
