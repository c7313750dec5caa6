"""From a column of cells to numbers or labels, or to a message about the cell that is neither."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files import spelling
from vaeserve._files.array_tables import without_markers
from vaeserve._files.options import ReadOptions
from vaeserve._files.texts import EXACT, text_of
from vaeserve_model.data.schema import GAP_MARKERS, fold
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array

BOOLEANS = frozenset({"true", "false"})

_NEARLY_ALL = 0.9


class BadCell(InputError):
    """A cell that is no number. Whoever knows the column and the line completes the message."""

    def __init__(self, index: int, value: object, problem: str) -> None:
        super().__init__(f"{quote(value)} {problem}")
        self.index = index


@dataclass(frozen=True)
class CellReader:
    """One file's conventions. They are settled once, so that every chunk is read alike."""

    options: ReadOptions
    wary: bool = False  # nothing shows whether 1.234 has a decimal point or a thousands mark

    def settled(self, columns: Iterable[pa.Array], separator: str | None) -> "CellReader":
        """The reader with the decimal mark that these columns of delimited text show."""
        if self.options.decimal or separator is None:
            return self
        votes: Counter[str] = Counter()
        for column in columns:
            cells = self._present(column).drop_null()
            point, comma = (_matches(cells, spelling.NUMBER[mark]) for mark in ".,")
            if (point | comma).sum() >= _NEARLY_ALL * len(cells):
                votes.update({".": (point & ~comma).sum(), ",": (comma & ~point).sum()})
        if not votes.total():
            return replace(self, wary=separator not in ", ")
        return CellReader(replace(self.options, decimal=max(".,", key=votes.__getitem__)))

    def infer(self, column: pa.Array) -> Array:
        """Numbers if the column is meant as numbers, else labels."""
        if _is_numeric(column.type) and not pa.types.is_integer(column.type):
            return self.numbers(column)
        cells = self._present(text_of(column)).drop_null()
        if _is_code(cells) or not (_is_numeric(column.type) or _meant_as_numbers(cells)):
            return _unified(self.labels(column))
        return self.numbers(column)

    def numbers(self, column: pa.Array) -> Array:
        """float64, with NaN for a gap."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if not _is_numeric(column.type):
            column = self._parsed(text_of(column))
        elif not pa.types.is_floating(column.type):
            column = column.cast(pa.float64(), safe=False)
        numbers = without_markers(column.to_numpy(zero_copy_only=False), self.options)
        for index in np.flatnonzero(np.isinf(numbers))[:1]:
            value = float(numbers[index])
            raise BadCell(index, value, f"is not finite; mend it, or pass --missing={value}")
        return numbers

    def labels(self, column: pa.Array, *, boolean: bool = False) -> Array:
        """Tidy `str`, with None for a gap. Python sees each distinct value only once."""
        coded = text_of(column).dictionary_encode()
        markers = set(map(fold, self.options.missing))
        labels: list[str | None] = []
        for label in map(spelling.tidy, coded.dictionary.to_pylist()):
            if label in spelling.TEXT_GAPS or fold(label) in markers:
                labels.append(None)
            else:
                labels.append(fold(label) if boolean and fold(label) in BOOLEANS else label)
        codes: Array = coded.indices.fill_null(len(labels)).to_numpy()
        return np.array([*labels, None], object)[codes]

    def _present(self, text: pa.Array) -> pa.Array:
        """Trimmed, and null for whatever means a gap among numbers."""
        text = pc.utf8_trim_whitespace(text)
        gaps = pa.array(GAP_MARKERS | set(map(fold, self.options.missing)))
        return pc.if_else(pc.is_in(pc.utf8_lower(text), gaps), None, text)

    def _parsed(self, text: pa.Array) -> pa.Array:
        text, decimal = self._present(text), self.options.decimal
        if decimal != "," and not self.wary:
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.float64())
        text = pc.replace_substring(text, "\u2212", "-")
        good = _matches(text, spelling.NUMBER[decimal]) | _matches(text, spelling.INFINITY)
        if self.wary:
            good &= ~_matches(text, spelling.AMBIGUOUS)
        for index in np.flatnonzero(~good & np.asarray(text.is_valid()))[:1]:
            value = text[index].as_py()
            raise BadCell(index, value, _problem(value, decimal))
        thousands = f"{spelling.GROUPING}|[{'.' if decimal == ',' else ','}]"
        text = pc.replace_substring_regex(text, thousands, "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64())


def why_unusable(column: pa.Array, values: Array) -> str | None:
    """What keeps a model from using a column that was read as `values`, if anything does."""
    if values.dtype != object:
        return None
    cells = pa.array(values, pa.string()).drop_null()
    if pa.types.is_temporal(column.type) or _share(cells, spelling.DATE) >= _NEARLY_ALL:
        return "dates or times"
    if pa.types.is_nested(column.type) or _share(cells, r'^(\[.*\]|\{(".*)?\})$') == 1:
        # Intervals such as [0-10] are labels; a list has commas or quotes, or is empty.
        return "nested values" if _share(cells, r'[,"]|^\[[\d.]*\]$') else None
    return None


def _problem(value: str, decimal: str | None) -> str:
    if decimal is None and re.match(spelling.AMBIGUOUS, value):
        fraction, whole = value.replace(",", "."), re.sub("[.,]", "", value)
        return f"could mean {fraction} or {whole}; name the decimal mark with --decimal . or ,"
    for mark in ".,":
        if re.match(spelling.NUMBER[mark], value):
            return f"is a number only with --decimal {mark} and one mark must hold for the file"
    if spelling.is_number_like(value):
        return "is not a plain number; save the column without currency or other signs"
    return "is not a number; mend it, or name it with --missing if it marks a gap"


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _is_code(cells: pa.Array) -> bool:
    """Digits that a number would not keep: leading zeros, or more than float64 holds."""
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return False
    return bool(_share(cells, "^0.") or pc.max(cells.cast(pa.float64())).as_py() >= EXACT)


def _meant_as_numbers(cells: pa.Array) -> bool:
    """Whether any words among the numbers are slips or markers of gaps, rather than labels."""
    like = _matches(cells, spelling.NUMBER_LIKE)
    numbers, words = cells.filter(like), cells.filter(~like)
    if len(words) and _matches(numbers, "^0[0-9]+$").any():
        return False  # postcodes and part numbers
    if len(numbers) >= _NEARLY_ALL * len(cells) or len(words) <= min(len(numbers) / 2, 2):
        return True
    return len(words.unique()) <= 3 and len(numbers.unique()) > 12


def _unified(labels: Array) -> Array:
    """Labels that differ only in letter case take their commonest spelling."""
    counts = Counter(label for label in labels if label is not None)
    usual = {fold(label): label for label, _ in reversed(counts.most_common())}
    if usual.keys() <= BOOLEANS:
        usual = {label: label for label in usual}
    # In short codes the case often is the meaning: Aa and AA, m and M.
    changes = {
        label: usual[fold(label)]
        for label in counts
        if label != usual[fold(label)] and (len(label) > 2 or fold(label) == "no")
    }
    return np.array([changes.get(label, label) for label in labels], object) if changes else labels


def _matches(text: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _share(text: pa.Array, pattern: str) -> float:
    return float(_matches(text, pattern).sum() / max(len(text), 1))
