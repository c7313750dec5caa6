"""Rows of totals and subtotals, which a report has among its rows and are no observations.

The word alone proves nothing: Total is also a company, and a kind of loss.
"""

import re
from collections.abc import Container
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files.source import Batch, Source
from vaeserve_model.cells.spelling import fold, is_number_like, tidy
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array

_WORD = (
    "(?:(?:grand |sub[- ]?|sous-)?tot(?:als?|aal|ale)(?: général| general)?|sum"
    "|(?:zwischen|gesamt)?summe|(?:gesamt|teil)?ergebnis|gesamt|итого?|合计|合計|小计|小計)"
)
_ALONE = f"(?i)^{_WORD}:?$"
# Alone, or with the name of its group: North Total, Total for North, Subtotal (North).
_BETWEEN = "[-\u2013:( ]+"
_NAMED = f"(?i)^(?:(.*?){_BETWEEN})?{_WORD}:?$|^{_WORD}{_BETWEEN}(?:for |of )?(.*?)[):]?$"
_AMOUNT = r"^\D{0,5}[0-9][0-9.,'\pZ]*\D{0,8}$"
# A table in which the word is only a label must stay quick to read, so only its start is judged.
_JUDGED_COLUMNS, _JUDGED_ROWS = 4, 40  # of those that say Total
_SUMMED_CELLS = 500_000


def refuse_last_total(source: Source, batch: Batch, exempt: set[str], real: Container[str]) -> None:
    """A last row that says Total, as no other does, and otherwise holds only numbers.

    `exempt` are columns that are not looked at, and `real` are labels that are known to be data.
    """
    words = _words(batch, -1)
    if len(words) != 1:
        return
    [(place, word)] = words.items()
    if not re.match(_ALONE, word) or fold(word) in real or fold(source.names[place]) in exempt:
        return
    column = batch.columns[place]
    if column.index(column[-1]).as_py() == len(column) - 1:
        raise _refusal(source, batch.places[-1:], word)


def refuse_subtotals(source: Source, batch: Batch, real: Container[str]) -> None:
    """Rows that say Total in one column, if at least half of them sum up the rows beside them."""
    found = enumerate(_rows_that_say_total(column, real) for column in batch.columns)
    for place, rows in islice(((p, rows) for p, rows in found if len(rows)), _JUDGED_COLUMNS):
        judged = rows[:_JUDGED_ROWS]
        shaped = sum(_ends_a_group(batch, row, place) for row in judged.tolist())
        if 2 * shaped >= len(judged) or _hold_sums(batch, rows):
            label = tidy(batch.columns[place][rows[0]].as_py())
            raise _refusal(source, batch.places[rows], label)


def _rows_that_say_total(column: pa.Array, real: Container[str]) -> Array:
    text = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    if text.max(initial=0) < ord("A"):  # a column with no letter is spared the slower search
        return np.empty(0, int)
    labels = column.unique()
    labels = labels.filter(pc.match_substring_regex(pc.utf8_trim_whitespace(labels), _NAMED))
    totals = [label for label in labels.to_pylist() if fold(label) not in real]
    return np.flatnonzero(pc.is_in(column, pa.array(totals, pa.string())))


def _ends_a_group(batch: Batch, row: int, place: int) -> bool:
    """Whether it names the group of the two rows above, or is a bare Total without their words."""
    if row < 2:
        return False
    own, above, before = (_words(batch, row - back) for back in range(3))
    found = re.match(_NAMED, own.pop(place, ""))
    if not found or not own.items() <= above.items():
        return False
    if group := found[1] or found[2]:
        return any(group == word == before.get(at) for at, word in above.items())
    return bool(above.keys() & before.keys() - own.keys() - {place})


def _hold_sums(batch: Batch, rows: Array) -> bool:
    end = min([_SUMMED_CELLS // len(batch.columns), *rows[_JUDGED_ROWS:][:1]])
    if not len(rows := rows[rows < end]):
        return False
    amounts = (_amounts(cells[:end], mark) for cells in batch.columns for mark in ".,")
    return any(2 * _sums(own, rows) >= len(rows) for own in amounts)


def _sums(amounts: Array, rows: Array) -> int:
    """How many of the rows hold the sum of those since the last one, or of those up to the next."""
    groups = [amounts[start + 1 : stop] for start, stop in pairwise([-1, *rows, len(amounts)])]
    sums = [group.sum() if np.count_nonzero(group) > 1 else np.nan for group in groups]
    sides = np.isclose([sums[:-1], sums[1:]], amounts[rows], rtol=1e-3, atol=0)
    return int((sides & (amounts[rows] != 0)).sum(1).max())


def _amounts(cells: pa.Array, mark: str) -> Array:
    """The number in each cell with that decimal mark, whatever its unit, or else 0."""
    digits = pc.replace_substring(pc.replace_substring_regex(cells, f"[^0-9{mark}]", ""), ",", ".")
    readable = pc.and_(
        pc.match_substring_regex(cells, _AMOUNT),
        pc.match_substring_regex(digits, r"^[0-9]{1,30}\.?[0-9]*$"),
    )
    sizes = np.asarray(pc.if_else(readable, digits, "0").cast(pa.float64()))
    return np.where(pc.match_substring_regex(cells, "[-(\u2212]"), -sizes, sizes)


def _words(batch: Batch, row: int) -> dict[int, str]:
    """A row's cells that are neither empty nor numbers, by their places."""
    cells = (tidy(column[row].as_py()) for column in batch.columns)
    return {place: cell for place, cell in enumerate(cells) if cell and not is_number_like(cell)}


def _refusal(source: Source, places: Array, label: str) -> InputError:
    others = f" and the {len(places) - 1:,} like it" if len(places) > 1 else ""
    return InputError(
        f"{source.unit} {places[0]}, {quote(label)}, is a row of totals; delete it{others}, "
        f"or pass --keep {quote(label)} if it is data"
    )
