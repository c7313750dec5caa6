"""What the commands that work through a file share: the model, the rows, and a progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from vaeserve._files import Chunk, ReadOptions, stream_rows
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.data.notes import Notes
from vaeserve_model.errors import CellError, InputError, RowError
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

CHUNK_ROWS = 16_384
CHUNK_VALUES = 2**20


def open_model(model: Path, options: dict[str, Any]) -> Runtime:
    return Runtime(read_bundle(model), DeviceSettings(device=options.pop("device", "auto")))


def read_options(options: dict[str, Any]) -> ReadOptions:
    """Takes its own out of `options`."""
    return ReadOptions(
        **{f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    )


@contextmanager
def file_rows(
    runtime: Runtime, data: Path, reading: ReadOptions, draws: int
) -> Iterator[Iterator[tuple[Array, Chunk]]]:
    """A file's rows, with the chunks that they are of. An error names its row in the whole file."""
    done, notes = 0, Notes()

    def chunks() -> Iterator[tuple[Array, Chunk]]:
        nonlocal done
        task = bar.add_task("Reading", total=1)
        for chunk in stream_rows(data, runtime.schema, reading, chunk_rows(runtime, draws)):
            yield runtime.rows.from_data(chunk.data, notes), chunk
            done += len(chunk.data)
            bar.update(task, completed=chunk.progress, description=f"{done:,} rows")
        if not done:
            raise InputError(f"{data} has no rows")

    try:
        with progress_bar() as bar:
            yield chunks()
    except RowError as error:
        raise InputError(f"{data}: data {error.shifted(done + 1)}") from None
    except CellError as error:
        raise InputError(f"{data}: {error}") from None
    for warning in notes.warnings():
        print(f"Warning: {warning}", file=sys.stderr)


def refuse_overwriting(data: Path, output: Path) -> None:
    if output.exists() and data.exists() and output.samefile(data):
        raise InputError(f"{output} is the data itself; write the result to another file")


def chunk_rows(runtime: Runtime, draws: int) -> int:
    """Few enough for flat memory and a bar that moves."""
    return min(
        CHUNK_ROWS,
        max(32, min(CHUNK_VALUES // runtime.schema.width, 1000 * runtime.chunk_draws // draws)),
    )


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)
