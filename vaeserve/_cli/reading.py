"""How a command reads its file: by the flags given, and by those that training was given."""

import shlex
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from vaeserve._files import ReadOptions
from vaeserve._files.remembered import remembered_flags
from vaeserve_model.runtime.runtime import Runtime


def read_options(runtime: Runtime, data: Path, options: dict[str, Any]) -> ReadOptions:
    """Pops the reading flags from `options`, and adds training's unless they fit worse."""
    given = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    if remembered := remembered_flags(runtime.manifest, data, given):
        flags = " ".join(map(_flag, remembered, remembered.values()))
        print(f"Reading {data.name} as in training, with {flags}", file=sys.stderr)
    return ReadOptions(**remembered, **given)


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name.replace('_', '-')} {shlex.quote(str(value))}"
