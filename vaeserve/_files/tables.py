"""A source of any format as a Table: whole for training, or in chunks that fit a model."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from vaeserve._files.cells import BOOLEANS, BadCell, CellReader, why_unusable
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.spelling import TOTAL, is_number_like
from vaeserve._files.stream import Chunk, RowStream
from vaeserve._files.texts import text_of
from vaeserve_model.data.schema import Column, TableSchema, fold
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array

_BATCH_CELLS = 1_000_000
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas' words for an index


def read_table(source: Source, options: ReadOptions) -> Table:
    names = _distinct_names(source)
    batches = list(_filled_batches(source, _batch_rows(source)))
    parts = zip(*(batch.columns for batch in batches), strict=True)
    places = np.concatenate([batch.places for batch in batches])
    whole = Batch([pa.concat_arrays(part) for part in parts], places, 1.0)
    del batches
    lenient = set(map(fold, options.text))
    cells = dict(zip(names, whole.columns, strict=True))
    strict = [column for name, column in cells.items() if fold(name) not in lenient]
    reader = CellReader(options).settled(strict, source.separator)
    _refuse_totals(source, whole, lenient)
    columns, unusable = {}, {}
    for name, column in cells.items():
        unnamed = _UNNAMED.fullmatch(name)
        try:
            columns[name] = reader.infer(column)
        except BadCell as error:
            if not unnamed and fold(name) not in lenient:
                other = f" (or use --ignore, or --column {quote(name + '=categorical')})"
                raise InputError(_located(error, name, source, whole) + other) from error
            columns[name] = reader.labels(column)
        if unnamed:
            unusable[name] = "no name, so probably a row index"
        elif fold(name) not in lenient and (reason := why_unusable(column, columns[name])):
            unusable[name] = reason
    return Table(columns, unusable)


def stream_table(
    source: Source, schema: TableSchema, options: ReadOptions, rows: int, *, carry: bool = True
) -> RowStream:
    names = _distinct_names(source)
    positions = _match(source, schema)
    others = [i for i in range(len(names)) if i not in positions] if carry else []
    reader = CellReader(replace(options, missing=schema.missing + options.missing))
    if source.separator:
        with closing(source.batches(_batch_rows(source))) as batches:
            sample = next(batches, None)
        numeric = [i for i, c in zip(positions, schema.columns, strict=True) if not c.labels]
        reader = reader.settled([sample.columns[i] for i in numeric if sample], source.separator)
    for batch in _filled_batches(source, rows):
        columns = {}
        for position, column in zip(positions, schema.columns, strict=True):
            try:
                columns[column.name] = _read(reader, batch.columns[position], column)
            except BadCell as error:
                raise InputError(_located(error, names[position], source, batch)) from error
        carried = {
            names[i]: text_of(batch.columns[i]).to_numpy(zero_copy_only=False) for i in others
        }
        yield Chunk(Table(columns), carried, batch.progress)
    labelled = (c for c in schema.columns if any(re.match(TOTAL, label) for label in c.labels))
    _refuse_totals(source, batch, {fold(column.name) for column in labelled})


def _read(reader: CellReader, cells: pa.Array, column: Column) -> Array:
    if column.labels:
        return reader.labels(cells, boolean=BOOLEANS.issuperset(column.labels))
    return reader.numbers(cells)


def _batch_rows(source: Source) -> int:
    return max(_BATCH_CELLS // len(source.names), 1)


def _filled_batches(source: Source, rows: int) -> Iterator[Batch]:
    empty = True
    for batch in source.batches(rows):
        if len(batch.places):
            empty = False
            yield batch
    if empty:
        raise InputError("there are column names but no rows of data")


def _distinct_names(source: Source) -> list[str]:
    names = source.names
    if not names:
        raise InputError("there are no columns")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        hint = ", or use --skip-rows or --no-header if these are not the names"
        raise InputError(
            f"{count} columns are named {quote(name)}; rename them{hint if source.handmade else ''}"
        )
    return names


def _match(source: Source, schema: TableSchema) -> list[int]:
    """Where each of the model's columns stands in the file."""
    names = source.names
    if not source.named:
        if len(names) == schema.width:
            return list(range(schema.width))
        # A file like the one that trained the model also has the columns that were left out.
        if len(names) != schema.width + len(schema.ignored) or not set(schema.names) <= set(names):
            raise InputError(
                f"there are {len(names)} columns without names, and the model takes "
                f"{schema.width}: {_listed(schema.names)}; give them names, or just those in order"
            )
    exact = {name: i for i, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - set(schema.names):
        loose.setdefault(fold(name), []).append(exact[name])
    found = {n: [exact[n]] if n in exact else loose.pop(fold(n), []) for n in schema.names}
    if absent := [name for name, positions in found.items() if not positions]:
        hint = " (see --skip-rows, --separator and --no-header)" if source.handmade else ""
        raise InputError(
            f"the model needs {_listed(absent)}, and the columns here are {_listed(names)}{hint}"
        )
    for name, positions in found.items():
        if len(positions) > 1:
            alike = _listed([names[i] for i in sorted(positions)])
            raise InputError(f"{alike} could each be the model's {quote(name)}; rename one")
    return [positions[0] for positions in found.values()]


def _refuse_totals(source: Source, batch: Batch, exempt: set[str]) -> None:
    """A last row that says Total, and otherwise holds only numbers, is not an observation."""
    if not source.handmade:
        return
    last = [column[-1].as_py().strip() for column in batch.columns]
    words = [i for i, cell in enumerate(last) if cell and not is_number_like(cell)]
    if len(words) != 1 or not re.match(TOTAL, word := last[words[0]]):
        return
    column, name = batch.columns[words[0]], source.names[words[0]]
    if fold(name) not in exempt and column.index(column[-1]).as_py() == len(column) - 1:
        raise InputError(
            f"{source.unit} {batch.places[-1]}, {quote(word)}, is a row of totals; delete it"
        )


def _located(error: BadCell, name: str, source: Source, batch: Batch) -> str:
    return f"{source.unit} {batch.places[error.index]}, column {quote(name)}: {error}"


def _listed(names: list[str] | tuple[str, ...], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + rest
