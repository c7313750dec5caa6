"""JSON Lines, or an array of objects. Cells go on as text, as a key's type may vary by row."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

import numpy as np
import pyarrow as pa

from vaeserve._files import limits
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.storage import blocks_of, lines_of, open_text
from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import InputError, quote

_KEY_LINES = (
    10_000  # the columns of JSON Lines are the keys of so many lines, or if forgiving of all
)
_PIECE_CELLS = 1 << 15  # held as Python objects at one time

_Row: TypeAlias = tuple[int, dict[str, Any], float]  # its place, its cells and the share read


class _Broken(dict[str, Any]):
    """A line that is no object, and was forgiven. It has no cells."""

    def __init__(self, problem: str) -> None:
        self.problem = problem


def json_source(path: Path, options: ReadOptions) -> Source:
    with open_text(path, options.encoding) as (file, _):
        is_array = not options.skip_rows and file.read(4096).lstrip().startswith("[")
        file.seek(0)
        array = _array(file) if is_array else None
    unit: Literal["line", "row"] = "row" if is_array else "line"

    def objects() -> Generator[_Row, None, None]:
        if array is not None:
            yield from ((place, row, (place + 1) / len(array)) for place, row in enumerate(array))
            return
        with open_text(path, options.encoding) as (file, progress):
            lines = enumerate(lines_of(blocks_of(file)), 1)
            for place, line in islice(lines, options.skip_rows, None):
                if line.isspace():
                    continue
                try:
                    yield place, _object(line, place), progress()
                except InputError as error:
                    if not options.forgiving or place == 1:  # the file may be no JSON Lines at all
                        raise
                    yield place, _Broken(str(error)), progress()

    keys: dict[str, None] = {}
    with closing(objects()) as head:
        for place, row, _ in islice(head, None if is_array or options.forgiving else _KEY_LINES):
            keys |= dict.fromkeys(row)
            limits.check_columns(len(keys), f"{unit} {place}")

    def batches(rows: int) -> Generator[Batch, None, None]:
        with closing(objects()) as rest:
            while batch := _batch(islice(rest, rows), list(keys), options.decimal):
                yield batch

    return Source(list(keys), batches, unit)


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)  # unlike orjson, it takes the NaN that Python writes
    except (ValueError, RecursionError) as error:
        place = first_line + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"line {place} is not valid JSON ({getattr(error, 'msg', 'too long or too deep')}); "
            'save an array of objects, or one whole object such as {"age": 31} on each line'
        ) from error


def _object(line: str, place: int) -> dict[str, Any]:
    row = _parse(line.rstrip(), place)
    if not isinstance(row, dict):
        raise InputError(f'line {place}, {quote(row)}, is not a JSON object such as {{"age": 31}}')
    return row


def _array(file: TextIO) -> list[dict[str, Any]]:
    size, most = 0, limits.JSON_ARRAY_CHARACTERS
    while block := file.read(1 << 16):  # measured before any of it is held
        size += len(block)
        limits.check(size, most, "this JSON array", "characters", "save it as JSON Lines")
    file.seek(0)
    rows: list[Any] = _parse(file.read(), 1)
    for place, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f'row {place}, {quote(row)}, is not an object such as {{"age": 31}}')
    return rows


def _batch(rows: Iterator[_Row], keys: list[str], decimal: str | None) -> Batch | None:
    known, places, pieces, broken = set(keys), [], [], {}
    while piece := list(islice(rows, _PIECE_CELLS // len(keys) + 1)):
        for place, row, _ in piece:
            if not row.keys() <= known:
                raise InputError(
                    f"line {place} has the key {quote(min(row.keys() - known))}, which the first "
                    f"{_KEY_LINES:,} lines lack; add it to the first line, as null"
                )
            places.append(place)
            if isinstance(row, _Broken):
                broken[place] = row.problem
        cells = [spell(row.get(key), decimal) for _, row, _ in piece for key in keys]
        pieces.append(pa.array(cells, pa.string()))
        progress = piece[-1][2]
    if not pieces:
        return None
    flat, starts = pa.concat_arrays(pieces), len(keys) * np.arange(len(places))
    columns = [flat.take(starts + i) for i in range(len(keys))]
    return Batch(columns, np.array(places), progress, broken=broken)
