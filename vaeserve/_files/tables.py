"""A source of any format as a Table: whole for training, or in chunks that fit a model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files.arrow_cells import ArrowCells, without_views
from vaeserve._files.matching import match_columns
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.stream import Chunk, RowStream
from vaeserve._files.totals import refuse_last_total, refuse_subtotals
from vaeserve_model.cells.conventions import Conventions
from vaeserve_model.cells.spelling import NUMBER, fold
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds.table.kind import Tabular

_BATCH_CELLS = 1_000_000


def read_table(source: Source, options: ReadOptions) -> Table:
    names = distinct_names(source)
    whole = _joined(list(_filled_batches(source, _batch_rows(source))))
    as_text = set(map(fold, options.text))
    if source.handmade:
        real = set(map(fold, options.keep))
        refuse_subtotals(source, whole, real)
        refuse_last_total(source, whole, as_text, real)
    columns = dict(zip(names, whole.columns, strict=True))
    numeric = (column for name, column in columns.items() if fold(name) not in as_text)
    return _table(columns, _conventions(source, numeric, options), source, whole)


def stream_table(source: Source, schema: Tabular, options: ReadOptions, rows: int) -> RowStream:
    names = distinct_names(source)
    positions = match_columns(source, schema, options.forgiving)
    roles = dict.fromkeys(names) | {names[position]: name for name, position in positions.items()}
    others = sorted(set(range(len(names))) - set(positions.values()))
    # The first cells show any subtotals, and settle the decimal mark for every chunk alike.
    batches, voters = _filled_batches(source, rows), _batch_rows(source)
    first = list(islice(batches, math.ceil(voters / rows) if source.handmade else 0))
    labels = (label for column in schema.columns for label in column.labels)
    real = set(map(fold, chain(options.keep, schema.keep, labels) if source.handmade else ()))
    if source.handmade:
        refuse_subtotals(source, _joined(first), real)
    numeric = (
        pa.chunked_array([batch.columns[positions[column.name]] for batch in first])[:voters]
        for column in schema.columns
        if not column.is_text and column.name in positions
    )
    conventions = _conventions(source, numeric, options)
    if options.date_order:
        conventions = replace(conventions, day_first=options.date_order == "dmy")
    batches, done = chain(iter(first), batches), 0
    del first
    for batch in batches:
        columns = {name: batch.columns[position] for name, position in positions.items()}
        table = _table(columns, conventions, source, batch)
        carried = {names[i]: without_views(batch.columns[i]) for i in others}
        numbers = done + 1 + np.arange(len(table)) if batch.rows is None else batch.rows
        done += len(table)
        empty, stored = batch.empty_lines, source.stored
        yield Chunk(table, carried, numbers, batch.progress, roles, empty, stored, batch.wiped)
    if source.handmade:
        refuse_last_total(source, batch, set(), real)


def _joined(batches: list[Batch]) -> Batch:
    parts = zip(*(batch.columns for batch in batches), strict=True)
    places = np.concatenate([batch.places for batch in batches])
    return Batch([pa.concat_arrays(part) for part in parts], places, 1.0)


def _table(
    columns: Mapping[str, pa.Array], conventions: Conventions, source: Source, batch: Batch
) -> Table:
    cells = {name: ArrowCells(column) for name, column in columns.items()}
    broken = {int(batch.places.searchsorted(at)): why for at, why in batch.broken.items()}
    return Table(cells, conventions, source.unit, batch.places, broken)


def _conventions(source: Source, columns: Iterable[pa.Array], options: ReadOptions) -> Conventions:
    """Delimited text has the decimal mark that its columns of numbers show."""
    if options.decimal or source.separator is None:
        return Conventions(options.missing, options.keep, options.decimal)
    votes: Counter[str] = Counter()
    for column in columns:
        text = pc.utf8_trim_whitespace(column).drop_null()
        point, comma, digits = (
            np.asarray(pc.match_substring_regex(text, pattern))
            for pattern in (NUMBER["."], NUMBER[","], "[0-9]")
        )
        if (point | comma).sum() >= 0.9 * digits.sum():
            votes.update({".": (point & ~comma).sum(), ",": (comma & ~point).sum()})
    mark = max(".,", key=votes.__getitem__) if votes.total() else None
    # A file that is split at semicolons or tabs may well have decimal commas.
    wary = not mark and source.separator not in ", "
    return Conventions(options.missing, options.keep, mark, wary)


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


def distinct_names(source: Source) -> list[str]:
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
