"""A file's own columns as they came or with their gaps filled, ready to be written."""

import numpy as np
import pyarrow.compute as pc

from vaeserve._api.columns import with_draw_numbers
from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import ArrowCells, text_of
from vaeserve_model.cells.spelling import spell
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.fields import Field
from vaeserve_model.types import Array


def own_columns(chunk: Chunk, schema: Kind) -> dict[str, Array]:
    """All of a table's columns in the file's order, or the names of pictures."""
    if not isinstance(chunk.data, Table):
        return chunk.carried
    modelled = dict(zip(schema.names, schema.fields, strict=True))
    return {
        name: chunk.carried[name] if role is None else _as_they_came(chunk.data, modelled[role])
        for name, role in chunk.roles.items()
    }


def filled_columns(chunk: Chunk, schema: Kind, x: Array, filled: Array) -> dict[str, Array]:
    """With several completions of each row, each is a line, and a first column numbers them."""
    draws = filled.shape[1] if filled.ndim == 3 else 1
    columns = {name: cells.repeat(draws) for name, cells in own_columns(chunk, schema).items()}
    names = chunk.file_names
    for place, column in enumerate(schema.fields):
        if column.name in names:
            gaps = np.isnan(x[:, place]).repeat(draws)
            fills = column.write(filled[..., place].ravel()[gaps])
            columns[names[column.name]][gaps] = np.array(list(map(spell, fills.tolist())), object)
    return with_draw_numbers(columns, len(x), draws) if filled.ndim == 3 else columns


def _as_they_came(table: Table, column: Field) -> Array:
    cells = table.columns[column.name]
    assert isinstance(cells, ArrowCells)
    text = text_of(cells.column)
    if table.conventions.mark == "," and not column.is_text and cells.column.type == text.type:
        # The result has decimal points, and the same digits.
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return np.array(text, dtype=object)
