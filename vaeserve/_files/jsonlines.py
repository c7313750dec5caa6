"""JSON Lines. Cells are passed on as text, since a key's type may change from line to line."""

import json
from collections.abc import Generator, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.storage import open_text
from vaeserve._files.texts import spell, text_of
from vaeserve_model.errors import InputError, quote

_KEY_LINES = 10_000  # the columns are the keys of so many lines

_ARROW_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


def json_source(path: Path, options: ReadOptions) -> Source:
    skipped = options.skip_rows or 0
    with open_text(path, options.encoding) as (file, _):
        head = _objects(islice(file, skipped, skipped + _KEY_LINES), skipped + 1)
    kinds: dict[str, set[type]] = {}
    for row in head.values():
        for key, value in row.items():
            kinds.setdefault(key, set()).add(type(value))
    schema = pa.schema(
        (key, _ARROW_TYPES.get(frozenset(found - {type(None)}), pa.string()))
        for key, found in kinds.items()
    )

    def batches(rows: int) -> Generator[Batch, None, None]:
        with open_text(path, options.encoding) as (file, progress):
            place, rest = skipped + 1, islice(file, skipped, None)
            while block := list(islice(rest, rows)):
                if (table := _uniform_block(block, schema)) is not None:
                    columns = [text_of(c.combine_chunks(), options.decimal) for c in table.columns]
                    yield Batch(columns, place + np.arange(len(block)), progress())
                else:
                    objects = _objects(block, place)
                    columns = _columns(objects, schema.names, options.decimal)
                    yield Batch(columns, np.array(list(objects)), progress())
                place += len(block)

    return Source(schema.names, batches, "line")


def _uniform_block(lines: list[str], schema: pa.Schema) -> pa.Table | None:
    """The block by Arrow's faster parser, if each line is a row of the types seen at the start."""
    data = "".join(lines).encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data)),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == len(lines) else None


def _objects(lines: Iterable[str], first: int) -> dict[int, dict[str, Any]]:
    """The object on each line that is not blank, by line number."""
    objects = {}
    for place, line in enumerate(lines, first):
        if line.strip():
            try:
                row = json.loads(line)  # unlike orjson, it takes the NaN that Python writes
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise InputError(
                    f"line {place}, {quote(line.strip())}, is not a JSON object; "
                    'JSON Lines has one whole row such as {"age": 31} on each line'
                )
            objects[place] = row
    return objects


def _columns(
    objects: dict[int, dict[str, Any]], keys: list[str], decimal: str | None
) -> list[pa.Array]:
    known = set(keys)
    for place, row in objects.items():
        if new := row.keys() - known:
            raise InputError(
                f"line {place} has the key {quote(min(new))}, which the first {_KEY_LINES:,} "
                "lines lack; add it to the first line, as null"
            )
    rows = objects.values()
    return [pa.array([spell(row.get(key), decimal) for row in rows], pa.string()) for key in keys]
