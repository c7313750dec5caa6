"""Results as Parquet.

A column has one type, and only the last row settles it: a fraction may follow a million whole
numbers. So the chunks wait on disk, each in its own types, until all have come.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from vaeserve._files.arrow_cells import is_text, text_of
from vaeserve_model.errors import InputError, first_line
from vaeserve_model.types import Array

_GROUP_BYTES = 16 << 20  # of a row group, in memory


class ParquetWriter:
    def __init__(self, waiting: IO[bytes]) -> None:
        """`waiting` is an empty temporary file."""
        self._waiting, self._chunks = waiting, 0
        self._schema: pa.Schema | None = None
        self.original: pa.Schema | None = None  # of the Parquet file that this is a copy of

    def write(self, table: pa.Table, empty: Array | None = None) -> None:
        """Append rows. Those that are marked `empty` are left out, as readers of CSV skip them."""
        with pa.ipc.new_stream(self._waiting, table.schema) as stream:
            stream.write_table(table if empty is None else table.filter(~empty))
        self._chunks += 1
        self._schema = pa.schema(map(_wider, self._schema or table.schema, table.schema))

    def finish(self, file: BinaryIO) -> None:
        assert self._schema
        if self.original and (notes := self.original.pandas_metadata):
            # pandas notes its index and its own types, which hold for the columns that kept theirs.
            changed = {field.name for field in self._schema if field not in self.original}
            notes["columns"] = [n for n in notes["columns"] if n.get("field_name") not in changed]
            self._schema = self._schema.with_metadata({"pandas": json.dumps(notes)})
        with pq.ParquetWriter(file, self._schema) as writer:
            for group in self._groups():
                writer.write_table(group)

    def _groups(self) -> Iterator[pa.Table]:
        assert self._schema
        self._waiting.seek(0)
        group, size = [], 0
        for done in range(1, self._chunks + 1):
            table = pa.ipc.open_stream(self._waiting).read_all()
            columns = list(map(_cast, table.columns, self._schema.types))
            group.append(pa.Table.from_arrays(columns, schema=self._schema))
            size += table.nbytes
            if size >= _GROUP_BYTES or done == self._chunks:
                yield pa.concat_tables(group)
                group, size = [], 0


def _wider(one: pa.Field, other: pa.Field) -> pa.Field:
    """The type that holds the cells of both, which is text if no other does."""
    if one.type == other.type:
        return one
    with suppress(pa.ArrowException):
        schemas = [pa.schema([one]), pa.schema([other])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    return one.with_type(pa.string())


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.type == kind:
        return column
    if kind == pa.string() and not is_text(column):
        return text_of(column.combine_chunks())
    try:
        return column.cast(kind)
    except pa.ArrowInvalid as error:  # such as 2**60 + 1 beside a fraction
        cause = first_line(error)
        raise InputError(f"no type holds all of one column ({cause}); write CSV instead") from None
