"""How a command reads its file: by the flags given, and by those that training was given."""

import math
import shlex
import sys
import warnings
from dataclasses import fields
from pathlib import Path
from typing import Any

from vaeserve._files import ReadOptions, stream_rows
from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError
from vaeserve_model.runtime.runtime import Runtime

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


def _misfits(runtime: Runtime, data: Path, reading: ReadOptions) -> float:
    """Among the first rows, the labels and the columns' names that the model does not know."""
    notes = Notes()
    try:
        with warnings.catch_warnings(action="ignore"):
            chunk = next(stream_rows(data, runtime.schema, reading, TRIAL_ROWS))
            runtime.rows.from_data(chunk.data, notes)
    except (InputError, StopIteration):
        return math.inf
    renamed = sum(role not in (None, name) for name, role in chunk.roles.items())
    return renamed + sum(labels.total() for labels in notes.unseen.values())


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name.replace('_', '-')} {shlex.quote(str(value))}"
