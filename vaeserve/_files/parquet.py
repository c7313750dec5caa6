"""A Parquet file, or a folder of parts as Spark, Hive and pandas write them."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vaeserve._files import limits
from vaeserve._files.source import Batch, Source
from vaeserve_model.errors import InputError, first_line, quote

# Buffered and without reading ahead, so that memory does not grow with a row group.
_FLAT = {"buffer_size": 1 << 16, "pre_buffer": False}
# polars notes integers of 128 bits among a file's Arrow types, and Arrow then refuses the whole
# file. Under another key the note is passed over, and those integers come as their 16 bytes.
_TYPES_KEY, _HIDDEN_KEY, _INT128 = b"ARROW:schema", b"ARROW:hidden", pa.binary(16)


def parquet_source(path: Path) -> Source:
    parts = _parts(path) if path.is_dir() else {path: {}}
    schemas, count = [], 0
    for part, keys in parts.items():
        with _opened(part, path) as file:
            _check_size(file, part)
            own, count = file.schema_arrow, count + file.metadata.num_rows
        if _HIDDEN_KEY in (own.metadata or {}):
            own = pa.schema(f.with_type(pa.string()) if f.type == _INT128 else f for f in own)
        schemas.append(pa.schema([*own, *((k, pa.string()) for k in keys if k not in own.names)]))
        if odd := set(schemas[0].names) ^ set(schemas[-1].names):
            raise InputError(
                f"only one of {next(iter(parts)).relative_to(path)} and {part.relative_to(path)} "
                f"has the column {quote(min(odd))}; a folder must hold the parts of one table"
            )
    schema = _unified(schemas)
    categories = _categories(own)

    def batches(rows: int) -> Generator[Batch, None, None]:
        done = 0
        for part, keys in parts.items():
            with _opened(part, path) as file:
                for batch in file.iter_batches(rows, use_threads=False):
                    start, done = done, done + len(batch)
                    columns = [_column(batch, field, keys) for field in schema]
                    for index in map(schema.get_field_index, categories):
                        columns[index] = columns[index].dictionary_encode()
                    yield Batch(columns, np.arange(start, done), done / count)

    return Source(schema.names, batches, stored=schema.with_metadata(own.metadata or {}))


def _parts(folder: Path) -> dict[Path, dict[str, str | None]]:
    """Each part, part-2 before part-10, and the cells that folders such as year=2024 give it."""
    if (folder / "_delta_log").exists():
        raise InputError("a Delta table keeps its deleted rows too; export it as plain Parquet")
    parts = {}
    for path in sorted(folder.rglob("*"), key=_natural_order):
        steps = path.relative_to(folder).parts
        hidden = any(step.startswith((".", "_")) and "=" not in step for step in steps)
        if path.is_file() and not hidden:
            pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
            parts[path] = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}
    if not parts:
        raise InputError("the only Parquet files here are hidden")
    return parts


def _natural_order(path: Path) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def _unified(schemas: list[pa.Schema]) -> pa.Schema:
    """Parts may differ a little: whole numbers in one, and fractions or only gaps in the next."""
    if len(schemas) == 1:
        return schemas[0]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the parts differ in a column's type ({first_line(error)})") from error


def _categories(schema: pa.Schema) -> list[str]:
    """Parquet has no categories of numbers, but pandas notes which columns were."""
    noted = (schema.pandas_metadata or {}).get("columns", ())
    names = (column.get("field_name") for column in noted if column["pandas_type"] == "categorical")
    return [name for name in names if name in schema.names]


def _column(batch: pa.RecordBatch, field: pa.Field, keys: dict[str, str | None]) -> pa.Array:
    if (index := batch.schema.get_field_index(field.name)) < 0:
        return pa.repeat(pa.scalar(keys[field.name], pa.string()), len(batch))
    if batch[index].type == _INT128 != field.type:
        cells = batch[index].to_pylist()
        digits = [own and str(int.from_bytes(own, "little", signed=True)) for own in cells]
        return pa.array(digits, pa.string())
    return batch[index].cast(field.type)


def _check_size(file: pq.ParquetFile, path: Path) -> None:
    """Refuses a file that would swell past all proportion, from its metadata and dictionaries."""
    metadata, most = file.metadata, limits.unpacked_parquet(path.stat().st_size)
    limits.check_columns(metadata.num_columns, "the table")
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    if metadata.num_rows != sum(group.num_rows for group in groups):
        raise pa.ArrowInvalid("the counts of rows disagree")

    def check(size: int, value: int) -> None:
        limits.check(size, most, "unpacked, the table", "bytes", "save it in smaller parts")
        limits.check(value, limits.LINE_CHARACTERS, "a value", "bytes", "leave its column out")

    size, texts = 0, set()
    for group in groups:
        for chunk in map(group.column, range(group.num_columns)):
            values = max(chunk.num_values, group.num_rows, 1)
            size += max(chunk.total_uncompressed_size, 8 * values)
            check(size, chunk.total_uncompressed_size // values)
            if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                texts.add(chunk.path_in_schema)
    # A long text that is stored once may stand in every row. One row brings its whole dictionary.
    names = sorted(texts.intersection(file.schema_arrow.names))
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=names, **_FLAT) as coded:
        for index, group in enumerate(groups if names else []):
            for column in next(coded.iter_batches(1, [index], names, use_threads=False), []):
                if pa.types.is_dictionary(column.type) and len(column.dictionary):
                    lengths = pc.binary_length(column.dictionary).to_numpy()
                    size += int(lengths.mean()) * group.num_rows
                    check(size, int(lengths.max()))


def _metadata(part: Path, size: int) -> pq.FileMetaData:
    try:
        return pq.read_metadata(part)
    except pa.ArrowNotImplementedError:
        with part.open("rb") as raw:
            raw.seek(-size - 8, os.SEEK_END)
            return pq.read_metadata(io.BytesIO(raw.read().replace(_TYPES_KEY, _HIDDEN_KEY)))


@contextmanager
def _opened(part: Path, whole: Path) -> Iterator[pq.ParquetFile]:
    with part.open("rb") as raw:
        raw.seek(max(raw.seek(0, os.SEEK_END) - 8, 0))
        ending = raw.read()
    footer, most = int.from_bytes(ending[:4], "little"), limits.PARQUET_FOOTER_BYTES
    if ending.endswith(b"PAR1"):
        limits.check(footer, most, "the metadata", "bytes", "save the table in larger row groups")
    try:
        with pq.ParquetFile(part, metadata=_metadata(part, footer), **_FLAT) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        subject = "this" if part == whole else part.relative_to(whole)
        raise InputError(
            f"{subject} is not a Parquet file, or it is damaged or cut short ({first_line(error)})"
        ) from error
