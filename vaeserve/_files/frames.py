"""Data frames: pandas, and any other that speaks Arrow, such as polars or pyarrow's own."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._files.arrow_cells import ArrowCells, is_text, without_views
from vaeserve._files.matching import match_columns
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.tables import distinct_names, read_table
from vaeserve_model.cells.spelling import LABEL_GAPS, spell
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, first_line, quote, warn
from vaeserve_model.fields import Field
from vaeserve_model.kinds.table.kind import Tabular


class Frame:
    """A column becomes Arrow's only when it is asked for, so the others may be of any type."""

    def __init__(self, frame: Any, decimal: str | None = None) -> None:
        self.is_pandas, self._is_polars = hasattr(frame, "iloc"), hasattr(frame, "to_series")
        if self.is_pandas:
            names = [f"x{i}" if type(n) is tuple else spell(n) or "" for i, n in enumerate(frame)]
        elif self._is_polars:
            names = frame.columns
        else:
            try:
                frame = pa.RecordBatchReader.from_stream(frame).read_all()
            except pa.ArrowException as error:
                raise InputError(f"this is not a table of columns ({first_line(error)})") from None
            names = frame.column_names
        self._frame, self._decimal = frame, decimal
        self.source = Source(names, self._batches)
        self.names = distinct_names(self.source)

    def column(self, place: int) -> pa.Array:
        if self.is_pandas:
            return _from_pandas(self._frame.iloc[:, place], self._decimal)
        if self._is_polars:
            return _from_polars(self._frame.to_series(place), self._decimal)
        return without_views(self._frame.column(place).combine_chunks())

    def _batches(self, rows: int) -> Generator[Batch, None, None]:
        columns = [self.column(place) for place in range(len(self.names))]
        yield Batch(columns, np.arange(len(self._frame)), 1.0)  # it is all in memory already


def read_frame(frame: Any, options: ReadOptions) -> Table:
    return read_table(Frame(frame, options.decimal).source, options)


def match_frame(given: Any, schema: Tabular, forgiving: bool = False) -> Table:
    """The model's columns, found by their names. A `forgiving` reader gets the others too."""
    frame, fields = Frame(given), dict(zip(schema.names, schema.columns, strict=True))
    places = match_columns(frame.source, schema, forgiving)
    cells = {name: ArrowCells(frame.column(place)) for name, place in places.items()}
    if frame.is_pandas:  # only pandas loses labels
        cells = {name: _restored(own, fields[name]) for name, own in cells.items()}
    for place in sorted({*range(len(frame.names))} - {*places.values()}) if forgiving else ():
        cells[frame.names[place]] = ArrowCells(frame.column(place))
    return Table(cells)


def _from_polars(series: Any, decimal: str | None) -> pa.Array:
    if not series.dtype.is_object():
        with suppress(pa.ArrowException):
            return without_views(pa.chunked_array(series).combine_chunks())
    # Arrow has no type for Python's objects, nor for integers of 128 bits.
    return pa.array([spell(value, decimal) for value in series.to_list()], pa.string())


def _from_pandas(series: Any, decimal: str | None) -> pa.Array:
    """pandas' own way to Arrow refuses a column of mixed types."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        column = pa.array(series, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    # Objects of mixed types, and pandas' own periods and intervals, go by how they print.
    cells = zip(series, series.isna(), strict=True)
    return pa.array([None if gap else spell(value, decimal) for value, gap in cells], pa.string())


def _restored(cells: ArrowCells, column: Field) -> ArrowCells:
    """`pandas.read_csv` turns a label such as None into a gap. Undo that, if it is unambiguous."""
    lost = sorted({*LABEL_GAPS, "None"}.intersection(column.labels) - {"?"})
    if not lost or not cells.column.null_count or not set(lost).isdisjoint(cells.distinct()[0]):
        return cells
    undone = is_text(cells.column) and len(lost) == 1 and column.gaps == 0
    warn(
        f"column {quote(column.name)} has {cells.column.null_count:,} gaps and no "
        f"{quote(lost[0])}, which pandas.read_csv reads as a gap without keep_default_na=False; "
        + ("they count as that label, since training had no gaps" if undone else "they stay gaps")
    )
    return ArrowCells(cells.column.fill_null(lost[0])) if undone else cells
