"""What a column of labels turns out to be: categories, or something that a model cannot use."""

import re
from collections import Counter
from collections.abc import Iterator

from vaeserve_model.data import spelling
from vaeserve_model.data.column import NEARLY_ALL, Column, count_cells
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import quote

MOST_CATEGORIES = 1000
DATES = "dates or times"
_NESTED = r'^(\[.*\]|\{(".*)?\})$'
_LIST = r'.*[,"]|^\[[\d.]*\]$'  # an interval such as [0-10] is a label; a list has commas or quotes


def why_unusable(counts: Counter[str]) -> str | None:
    if _share(counts, spelling.DATE) >= NEARLY_ALL:
        return DATES
    if _share(counts, _NESTED) == 1 and _share(counts, _LIST):
        return "nested values"
    # By Good and Turing's rule, this share of new rows would bring a label never seen before.
    novelty = sum(count == 1 for count in counts.values()) / counts.total()
    if len(counts) > MOST_CATEGORIES or (novelty > 0.2 and len(counts) > 5):
        free_text = f"an identifier or free text: {len(counts)} values in {counts.total()} cells"
        return _why_not_numbers(counts) or free_text
    return None


def remarks(table: Table, column: Column, counts: Counter[str]) -> Iterator[str]:
    """What its user may not have expected of a column that became categories."""
    cells, conventions = table.columns[column.name], table.conventions
    gaps = count_cells(
        cells, lambda cell: None if conventions.label(cell) else spelling.spell(cell)
    )
    words = [text for text in gaps if re.search(r"\w", text) and not conventions.is_marker(text)]
    if words:
        word = spelling.tidy(words[0])
        yield f"{quote(word)} counts as a gap ({gaps[words[0]]:,} cells); --keep makes it a label"
    if pair := column.collision():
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
    if example and _share(counts, spelling.MEASUREMENT) >= NEARLY_ALL:
        remedy = "write the numbers alone, or name such cells with --missing"
        return f"numbers with a unit or a limit's sign, such as {quote(example)}; {remedy}"
    return None


def _share(counts: Counter[str], pattern: str) -> float:
    matches = re.compile(pattern).match
    return sum(count for label, count in counts.items() if matches(label)) / counts.total()
