"""A file's own columns as they came or with their gaps filled, ready to be written."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import ArrowCells, is_text, text_of, without_views
from vaeserve._files.fills import with_fills
from vaeserve_model.cells.spelling import EXACT, NUMBER
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.fields import Field
from vaeserve_model.types import Array

Cells = dict[str, pa.Array]  # under the file's names


def own_columns(chunk: Chunk, schema: Kind) -> Cells:
    """All of a table's columns in the file's order, or the names of pictures."""
    if not isinstance(chunk.data, Table):
        return chunk.carried
    modelled = dict(zip(schema.names, schema.fields, strict=True))
    return {
        name: chunk.carried[name] if role is None else _as_they_came(chunk.data, modelled[role])
        for name, role in chunk.roles.items()
    }


def with_numbers(cells: Cells, chunk: Chunk, schema: Kind, x: Array) -> Cells:
    """For Parquet: the model's numbers as numbers, where the input could only give them as text."""
    if chunk.stored:
        return cells
    return cells | {
        name: column.to_arrow(x[:, place])
        for place, column in enumerate(schema.fields)
        if (name := chunk.file_names.get(column.name)) and name in cells
        if is_text(cells[name]) and not column.is_text and not (abs(x[:, place]) >= EXACT).any()
    }


def filled_columns(chunk: Chunk, schema: Kind, x: Array, filled: Array, typed: bool) -> Cells:
    """With several completions of each row, each is a line."""
    columns = own_columns(chunk, schema)
    if typed:
        columns = with_numbers(columns, chunk, schema, x)
    else:
        columns = {name: text_of(cells) for name, cells in columns.items()}
    if filled.ndim == 3:
        repeats = np.arange(len(x)).repeat(filled.shape[1])
        columns, x = {name: cells.take(repeats) for name, cells in columns.items()}, x[repeats]
    names = chunk.file_names
    for place, column in enumerate(schema.fields):
        if name := names.get(column.name):
            gaps, values = np.isnan(x[:, place]), filled[..., place].ravel()
            columns[name] = with_fills(columns[name], gaps, column, values)
    return columns


def _as_they_came(table: Table, column: Field) -> pa.Array:
    given = table.columns[column.name]
    assert isinstance(given, ArrowCells)
    cells = without_views(given.column)
    if table.conventions.mark == "," and not column.is_text and is_text(cells):
        # The result has decimal points, and the same digits.
        is_number = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), NUMBER[","])
        pointed = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
        return pc.if_else(is_number, pointed, cells)
    return cells
