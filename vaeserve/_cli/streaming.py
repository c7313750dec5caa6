"""What the commands that work through a file share: the model, the rows, and a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from vaeserve._cli.pieces import Piece
from vaeserve._files import Chunk, ReadOptions, stream_rows
from vaeserve._files.remembered import matrix_of
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.errors import CellError, InputError, RowError
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

CHUNK_ROWS = 16_384
SERIES_ROWS = 2048  # at least, since each piece also holds the last rows of every series
CHUNK_VALUES = 2**20


def open_model(model: Path, options: dict[str, Any]) -> Runtime:
    return Runtime(read_bundle(model), DeviceSettings(device=options.pop("device", "auto")))


@contextmanager
def file_rows(
    runtime: Runtime,
    data: Path,
    reading: ReadOptions,
    draws: int,
    stream: Callable[..., Iterator[tuple[Batch, Any]]] | None = None,
) -> Iterator[Iterator[Piece]]:
    """A file's rows, a piece at a time. An error names its row in the whole file.

    `stream` takes the place of the schema's own.
    """
    notes = Notes()
    numbers = np.ones(1, int)  # of the rows of the piece that is being read or worked on

    def read() -> Iterator[tuple[Array, tuple[Chunk, int, Notes]]]:
        nonlocal numbers, notes
        done, notes = 0, Notes()
        for chunk in stream_rows(data, runtime.schema, reading, chunk_rows(runtime, draws)):
            numbers = chunk.rows
            notes = replace(notes, labels={}, findings=None)  # only its counts go on
            yield matrix_of(runtime.schema, chunk, reading, notes), (chunk, done, notes)
            done += len(chunk.data)
        if not done:
            raise InputError(f"{data} has no rows")

    def pieces() -> Iterator[Piece]:
        nonlocal numbers
        task = bar.add_task("Reading", total=1)
        for batch, (chunk, first, own) in (stream or runtime.schema.stream)(read):
            numbers = chunk.rows
            yield Piece(runtime, batch, chunk, first, own)
            rows = f"{first + len(batch.rows):,} rows"
            bar.update(task, completed=chunk.progress, description=rows)

    try:
        with progress_bar() as bar:
            yield pieces()
    except RowError as error:
        place = min(error.row, len(numbers) - 1)  # a series also holds the rows around the piece
        raise InputError(f"{data}: data {error.shifted(int(numbers[place]) - place)}") from None
    except CellError as error:
        raise InputError(f"{data}: {error}") from None
    for warning in notes.warnings():
        print(f"Warning: {warning}", file=sys.stderr)


def refuse_overwriting(data: Path, output: Path) -> None:
    if output.exists() and data.exists() and output.samefile(data):
        raise InputError(f"{output} is the data itself; write the result to another file")


def chunk_rows(runtime: Runtime, draws: int) -> int:
    """Few enough for flat memory and a bar that moves."""
    fitting = min(CHUNK_VALUES // runtime.modelled.width, 1000 * runtime.chunk_draws // draws)
    fewest = min(32, 1 + 8 * CHUNK_VALUES // runtime.modelled.width)  # fewer of large pictures
    return min(CHUNK_ROWS, max(fewest if runtime.schema.rows_stand_alone else SERIES_ROWS, fitting))


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)
