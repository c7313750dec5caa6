"""A file's own columns with their gaps filled, ready to be written."""

import numpy as np

from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import ArrowCells, text_of
from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.sets import Table
from vaeserve_model.data.spelling import spell
from vaeserve_model.types import Array


def filled_columns(chunk: Chunk, schema: Schema, x: Array, filled: Array) -> dict[str, Array]:
    """With several completions of each row, each is a line, and a first column numbers them."""
    assert isinstance(schema, TableSchema)
    assert isinstance(chunk.data, Table)
    columns, places = {}, {name: place for place, name in enumerate(schema.names)}
    draws = filled.shape[1] if filled.ndim == 3 else 1
    if filled.ndim == 3:
        name = "draw"
        while name in chunk.roles:
            name = f"_{name}"
        columns[name] = np.tile(np.arange(1, draws + 1), len(x))
    for name, role in chunk.roles.items():
        if role is None:
            columns[name] = chunk.carried[name].repeat(draws)
        else:
            place = places[role]
            column, gaps = schema.columns[place], np.isnan(x[:, place]).repeat(draws)
            cells = _as_they_came(chunk.data, column, x[:, place]).repeat(draws)
            cells[gaps] = _texts(column.write(filled[..., place].ravel()[gaps]))
            columns[name] = cells
    return columns


def _as_they_came(table: Table, column: Column, values: Array) -> Array:
    if table.conventions.mark == "," and not column.is_text:  # the result has decimal points
        return _texts(values)
    cells = table.columns[column.name]
    assert isinstance(cells, ArrowCells)
    return np.array(text_of(cells.column), dtype=object)


def _texts(values: Array) -> Array:
    return np.array(list(map(spell, values.tolist())), dtype=object)
