"""CSV and its kin.

Python's csv module says what a file means, as it counts lines, skips padding before a quote and
notices one left open. Arrow's faster parser takes each block in which a line is simply a row.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vaeserve._files.layout import HEAD_ROWS, Layout, Record, find_layout
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.spelling import is_number_like
from vaeserve._files.storage import open_text
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array

_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be the decimal mark


def delimited_source(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Source:
    skipped = options.skip_rows or 0
    with open_text(path, options.encoding) as (file, _):
        lines = list(islice(file, skipped, skipped + HEAD_ROWS))
        if lines and lines[0].count("\0") > 1:
            raise InputError("this is not plain text; if it is UTF-16, pass --encoding utf-16-le")
        declared = re.fullmatch(r"sep=([ -~\t])\s*", lines[0]) if lines else None  # Excel's hint
        if declared:
            skipped, lines = skipped + 1, lines[1:]
        separator = options.delimiter or (declared[1] if declared else _find_separator(lines))
        records = _records(chain(lines, file), separator, skipped + 1)
        head = list(islice((record for record, _ in records if not record.blank), HEAD_ROWS))
    layout = find_layout(head, options, wanted)
    if len(layout.kept) == 1:
        _refuse_unsplit(head, separator)

    def batches(rows: int) -> Generator[Batch, None, None]:
        with open_text(path, options.encoding) as (file, progress):
            place = layout.start
            rest = islice(file, place - 1, None)
            while block := list(islice(rest, rows)):
                end = place + len(block)
                if (columns := _plain_block(block, separator, layout)) is not None:
                    yield Batch(columns, np.arange(place, end), progress())
                    place = end
                    continue
                found = []
                # A quoted cell may run on past the end of the block.
                for record, place in _records(chain(block, rest), separator, end - len(block)):
                    found.append(record)
                    if place >= end:
                        break
                yield layout.batch(found, progress())

    return Source(layout.header, batches, "line", separator, handmade=True)


def _records(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[Record, int]]:
    """Each record, and the number of the line after it."""
    lines, place = iter(lines), first
    if first == 1:  # --encoding utf-8 leaves a byte-order mark in place
        lines = chain([next(lines, "").removeprefix("\ufeff")], lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            record, place = Record(place, cells), first + reader.line_num
            yield record, place
    except csv.Error as error:
        raise InputError(
            f"line {place} has a quote that does not close at the end of its cell ({error}); "
            'write a quote inside a cell as "", or set --separator'
        ) from error


def _plain_block(lines: list[str], separator: str, layout: Layout) -> list[pa.Array] | None:
    """The block's columns, or None if it holds anything that calls for care."""
    text = "".join(lines)
    padded = '"' in text and (re.search(f'(?m)(?:^|{re.escape(separator)}) +"', text) is not None)
    if padded or separator == " " or lines[-1].count('"') % 2:
        return None
    names, data = [str(i) for i in range(layout.span)], text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    margins = columns[: layout.kept.start] + columns[layout.kept.stop :]
    if len(table) != len(lines) or not all(_empty(column).all() for column in margins):
        return None
    blank = np.ones(len(table), bool)
    for column in columns:
        blank &= _empty(column)
        if not blank.any():
            return [pc.ascii_ltrim(columns[i], " ") for i in layout.kept]  # as csv would
    return None


def _empty(column: pa.Array) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), ""))


def _find_separator(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells."""
    lines = [line for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # the real reading reports it
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    words = lines[-1].split() if lines else []
    spaced = len(words) > 1 and 2 * sum(map(is_number_like, words)) > len(words)
    return " " if spaced else ","


def _refuse_unsplit(head: list[Record], separator: str) -> None:
    """One column full of separators is a table that was split at the wrong character."""
    cells = [record.cells[0].strip() for record in head]
    for mark in _SEPARATORS:
        if all(mark in cell and not is_number_like(cell) for cell in cells):
            remedy = f"pass --separator {mark!r}"
            raise InputError(
                f"line {head[0].place}, {quote(cells[0])}, reads as one column; "
                + ("remove the quotes around whole lines" if mark == separator else remedy)
            )
