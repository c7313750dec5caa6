"""What `-o` writes to: CSV or Parquet, with lines that stand beside the rows of the input."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._files import Chunk
from vaeserve._files.csv_writer import CsvWriter
from vaeserve._files.destination import blaming, destination
from vaeserve._files.parquet_writer import ParquetWriter
from vaeserve._files.storage import PARQUET_SUFFIXES

Columns = Mapping[str, Any]  # NumPy's arrays or Arrow's

_FEWEST_LINES = 1024  # written at one time, where the input has a long run of blank rows


@dataclass
class Output:
    path: Path
    writer: CsvWriter | ParquetWriter
    _done: int = field(default=0, init=False)  # the rows of the input that have their line

    @property
    def keeps_types(self) -> bool:
        return isinstance(self.writer, ParquetWriter)

    def write(self, columns: Columns) -> None:
        with blaming(self.path):
            self.writer.write(_table(columns))

    def write_beside(self, chunk: Chunk, columns: Columns, *, is_copy: bool = False) -> None:
        """A line for each row of the chunk, and a blank one for each that the reader passed over.

        A first column, `row`, numbers them, unless they are a copy of the input.
        """
        table, rows = _table(columns), chunk.rows
        if is_copy and isinstance(self.writer, ParquetWriter):
            self.writer.original = chunk.stored
        step = max(2 * len(rows), _FEWEST_LINES)
        for start in range(self._done + 1, rows[-1] + 1, step):
            numbers = np.arange(start, min(start + step, rows[-1] + 1))
            lines, empty = table, None
            if not np.array_equal(numbers, rows):
                places = rows.searchsorted(numbers)
                lines = table.take(pa.array(places, mask=rows[places] != numbers))
                low, high = chunk.empty_lines.searchsorted([start, start + step])
                empty = np.isin(numbers, chunk.empty_lines[low:high])
            with blaming(self.path):
                self.writer.write(
                    lines if is_copy else lines.add_column(0, "row", [numbers]), empty
                )
        self._done = rows[-1]


@contextmanager
def open_output(path: Path) -> Iterator[Output]:
    with destination(path) as file:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            # Beside the result, since the usual folder for temporary files may be in memory.
            with tempfile.TemporaryFile(dir=path.resolve().parent) as waiting:
                yield Output(path, parquet := ParquetWriter(waiting))
                with blaming(path):
                    parquet.finish(file)
            return
        yield Output(path, csv := CsvWriter(file))
    if csv.guarded:
        print(
            f"Warning: a spreadsheet would run {csv.guarded:,} of the cells as a formula, so each "
            "got a ' in front; -o FILE.parquet writes them as they are",
            file=sys.stderr,
        )


def _table(columns: Columns) -> pa.Table:
    def arrow(cells: Any) -> pa.Array:
        if not isinstance(cells, np.ndarray):
            return cells
        return pa.array(cells, pa.string() if cells.dtype == object else None, from_pandas=True)

    return pa.table({name: arrow(cells) for name, cells in columns.items()})
