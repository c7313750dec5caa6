"""The reading flags that a bundle remembers from training, and whether they suit a later file."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from vaeserve._files.options import ReadOptions
from vaeserve._files.readers import stream_rows
from vaeserve._files.stream import Chunk
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError
from vaeserve_model.kinds.table.forgiving import ForgivingRows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.manifest import Manifest
from vaeserve_model.types import Array

TRIAL_ROWS = 1000


def remembered_flags(manifest: Manifest, data: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Training's flags, less those that are `given`. Empty if the file reads better without."""
    remembered = {name: value for name, value in manifest.reading.items() if name not in given}
    if not remembered:
        return {}
    as_trained = _misfits(manifest.data, data, ReadOptions(**remembered, **given))
    return remembered if as_trained <= _misfits(manifest.data, data, ReadOptions(**given)) else {}


def matrix_of(schema: Kind, chunk: Chunk, reading: ReadOptions, notes: Notes) -> Array:
    """A forgiving reader also gets the columns that the model does not use."""
    if not (reading.forgiving and isinstance(chunk.data, Table) and isinstance(schema, Tabular)):
        return schema.codec.from_data(chunk.data, notes)
    from vaeserve._files.arrow_cells import ArrowCells

    others = {name: ArrowCells(cells) for name, cells in chunk.carried.items()}
    table = replace(chunk.data, columns={**others, **chunk.data.columns})
    return ForgivingRows(schema).from_data(table, notes)


def _misfits(schema: Kind, data: Path, reading: ReadOptions) -> float:
    """Among the first rows, the labels, names and cells that the model does not know."""
    notes = Notes()
    try:
        with warnings.catch_warnings(action="ignore"):
            chunk = next(stream_rows(data, schema, reading, TRIAL_ROWS))
            matrix_of(schema, chunk, reading, notes)
    except (InputError, StopIteration):
        return math.inf
    renamed = sum(role not in (None, name) for name, role in chunk.roles.items())
    if findings := notes.findings:
        renamed += len(findings.unreadable) + len({*schema.names} - findings.present)
    return renamed + sum(labels.total() for labels in notes.unseen.values())
