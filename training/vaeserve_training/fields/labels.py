"""What a column of labels turns out to be: categories, or something that a model cannot use."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from vaeserve_model.cells import spelling
from vaeserve_model.cells.conventions import count_cells
from vaeserve_model.errors import quote
from vaeserve_model.fields import LabelField
from vaeserve_training.fields.column import (
    ASKED,
    MOST_CATEGORIES,
    NEARLY_ALL,
    Column,
    Decision,
    share_matching,
)

_NESTED = r'^(\[.*\]|\{(".*)?\})$'
_LIST = r'.*[,"]|^\[[\d.]*\]$'  # an interval such as [0-10] is a label; a list has commas or quotes


def detect(column: Column) -> Decision | None:
    if not isinstance(field := column.plain, LabelField):
        return None
    codes = column.values[~np.isnan(column.values)].astype(int)
    counts = Counter(dict(zip(field.labels, np.bincount(codes).tolist(), strict=True)))
    if not column.asked and (reason := _why_unusable(counts)):
        return column.left_out(reason)
    field = field.changed(type=column.category_type(len(counts)))
    reason = ASKED if column.asked else f"{len(counts)} label{'s' * (len(counts) != 1)}"
    return column.modelled(field, column.values, reason, *_remarks(column, field, counts))


def _why_unusable(counts: Counter[str]) -> str | None:
    if share_matching(counts, _NESTED) == 1 and share_matching(counts, _LIST):
        return "nested values"
    # By Good and Turing's rule, this share of new rows would bring a label never seen before.
    novelty = sum(count == 1 for count in counts.values()) / counts.total()
    if len(counts) > MOST_CATEGORIES or (novelty > 0.2 and len(counts) > 5):
        free_text = f"an identifier or free text: {len(counts)} values in {counts.total()} cells"
        return _why_not_numbers(counts) or free_text
    return None


def _remarks(column: Column, field: LabelField, counts: Counter[str]) -> Iterator[str]:
    """What its user may not have expected of a column that became categories."""
    cells, conventions = column.cells, column.table.conventions
    gaps = count_cells(
        cells, lambda cell: None if conventions.label(cell) else spelling.spell(cell)
    )
    words = [text for text in gaps if re.search(r"\w", text) and not conventions.is_marker(text)]
    if words:
        word = spelling.tidy(words[0])
        yield f"{quote(word)} counts as a gap ({gaps[words[0]]:,} cells); --keep makes it a label"
    if pair := field.collision():
        yield f"{quote(pair[0])} and {quote(pair[1])} are two labels, so give them as text"
    if len(counts) > 12 and (cause := _why_not_numbers(counts)):
        yield f"each value is a category, since these are {cause}"


def _why_not_numbers(counts: Counter[str]) -> str | None:
    if all(map(str.isdecimal, counts)):
        padded = next((label for label in counts if re.match("0.", label)), None)
        remedy = "--column NAME=integer makes them numbers"
        return padded and f"codes with leading zeros, such as {quote(padded)}; {remedy}"
    odd = (text for text in counts if not spelling.is_number_like(text))
    example = next((text for text in odd if re.match(spelling.MEASUREMENT, text)), None)
    if example and share_matching(counts, spelling.MEASUREMENT) >= NEARLY_ALL:
        remedy = "write the numbers alone, or name such cells with --missing"
        return f"numbers with a unit or a limit's sign, such as {quote(example)}; {remedy}"
    return None
