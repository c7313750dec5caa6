"""Data frames: pandas, and any other that speaks Arrow, such as polars or pyarrow's own."""

import warnings
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._files.arrow_cells import ArrowCells, is_text, without_views
from vaeserve._files.matching import match_columns
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.tables import read_table, stream_table
from vaeserve_model.cells.conventions import Cells
from vaeserve_model.cells.spelling import LABEL_GAPS, spell
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, first_line, quote, warn
from vaeserve_model.fields import Field
from vaeserve_model.kinds.table.kind import Tabular


def read_frame(frame: Any, options: ReadOptions) -> Table:
    return read_table(_source(frame, options.decimal), options)


def match_frame(frame: Any, schema: Tabular) -> Table:
    """Just the model's columns, found by their names."""
    [chunk] = stream_table(_source(frame), schema, ReadOptions(), 1, carry=False)
    table = chunk.data
    assert isinstance(table, Table)
    if not hasattr(frame, "iloc"):  # only pandas loses labels
        return table
    cells = {
        column.name: _restored(table.columns[column.name], column)
        for column in schema.columns
        if column.name in table.columns
    }
    return replace(table, columns=cells)


@dataclass(frozen=True)
class FrameColumn:
    name: str
    cells: pa.Array
    role: int | None  # its place among the model's columns, if it is one of them


def columns_of(frame: Any, schema: Kind) -> list[FrameColumn]:
    assert isinstance(schema, Tabular)
    source = _source(frame)
    with warnings.catch_warnings(action="ignore"):  # they were given when the frame was read
        places = match_columns(source, schema)
    roles = {place: schema.names.index(name) for name, place in places.items()}
    columns = enumerate(zip(source.names, next(source.batches(1)).columns, strict=True))
    return [
        FrameColumn(name, without_views(cells), roles.get(place))
        for place, (name, cells) in columns
    ]


def _source(frame: Any, decimal: str | None = None) -> Source:
    if hasattr(frame, "iloc"):  # pandas, whose own way to Arrow refuses a column of mixed types
        names = [
            f"x{i}" if type(name) is tuple else spell(name) or "" for i, name in enumerate(frame)
        ]
        columns = [_series(series, decimal) for _, series in frame.items()]
    else:
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as error:
            raise InputError(f"this is not a table of columns ({first_line(error)})") from None
        names, columns = table.column_names, [column.combine_chunks() for column in table.columns]

    def batches(rows: int) -> Generator[Batch, None, None]:
        yield Batch(columns, np.arange(len(columns[0])), 1.0)  # it is all in memory already

    return Source(names, batches)


def _series(series: Any, decimal: str | None) -> pa.Array:
    with suppress(pa.ArrowException, TypeError, OverflowError):
        column = pa.array(series, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    # Objects of mixed types, and pandas' own periods and intervals, go by how they print.
    cells = zip(series, series.isna(), strict=True)
    return pa.array([None if gap else spell(value, decimal) for value, gap in cells], pa.string())


def _restored(cells: Cells, column: Field) -> Cells:
    """`pandas.read_csv` turns a label such as None into a gap. Undo that, if it is unambiguous."""
    assert isinstance(cells, ArrowCells)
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
