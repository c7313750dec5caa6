"""How a command reads its file: by the flags given, and by those that training was given."""

import math
import shlex
import sys
import warnings
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from vaeserve._files import Chunk, ReadOptions, stream_rows
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError
from vaeserve_model.kinds.table.forgiving import ForgivingRows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

TRIAL_ROWS = 1000


def read_options(runtime: Runtime, data: Path, options: dict[str, Any]) -> ReadOptions:
    """Pops the reading flags from `options`, and adds training's unless they fit worse."""
    given = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    remembered = {k: v for k, v in runtime.manifest.reading.items() if k not in given}
    plain, as_trained = ReadOptions(**given), ReadOptions(**remembered, **given)
    if not remembered or _misfits(runtime, data, as_trained) > _misfits(runtime, data, plain):
        return plain
    flags = " ".join(map(_flag, remembered, remembered.values()))
    print(f"Reading {data.name} as in training, with {flags}", file=sys.stderr)
    return as_trained


def matrix_of(runtime: Runtime, chunk: Chunk, reading: ReadOptions, notes: Notes) -> Array:
    """A forgiving reader also gets the columns that the model does not use."""
    if not (
        reading.forgiving and isinstance(chunk.data, Table) and isinstance(runtime.schema, Tabular)
    ):
        return runtime.rows.from_data(chunk.data, notes)
    from vaeserve._files.arrow_cells import ArrowCells

    others = {name: ArrowCells(cells) for name, cells in chunk.carried.items()}
    table = replace(chunk.data, columns={**others, **chunk.data.columns})
    return ForgivingRows(runtime.schema).from_data(table, notes)


def _misfits(runtime: Runtime, data: Path, reading: ReadOptions) -> float:
    """Among the first rows, the labels, names and cells that the model does not know."""
    notes = Notes()
    try:
        with warnings.catch_warnings(action="ignore"):
            chunk = next(stream_rows(data, runtime.schema, reading, TRIAL_ROWS))
            matrix_of(runtime, chunk, reading, notes)
    except (InputError, StopIteration):
        return math.inf
    renamed = sum(role not in (None, name) for name, role in chunk.roles.items())
    if findings := notes.findings:
        renamed += len(findings.unreadable) + len({*runtime.schema.names} - findings.present)
    return renamed + sum(labels.total() for labels in notes.unseen.values())


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name.replace('_', '-')} {shlex.quote(str(value))}"
