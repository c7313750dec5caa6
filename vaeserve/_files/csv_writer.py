"""Results as CSV. Arrow's own writer puts quotes around all text, or refuses what needs them."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files.arrow_cells import text_of
from vaeserve_model.cells.spelling import FORMULA
from vaeserve_model.types import Array

# These start as a formula does, but cannot call a function or name a cell. The space after a
# currency's letters matters: -A$5 and -USD5 are cells.
_PHONE = r"\+\(?(?:[0-9][-./()\pZ]{0,3}){6,16}[0-9](?i:,? ?(?:x|ext\.?) ?[0-9]+)?"
_QUANTITY = (
    r"[-+]\pZ?(?:\p{Sc}\pZ?|[A-Z]{1,3}\$?\pZ)?\.?[0-9](?:[.,'\x{2019}\pZ]?[0-9])*\.?(?:[eE][-+]?[0-9]+)?"
    r"(?:\pZ?[%‰°\p{Sc}\pL][°/²³\p{Sc}\pL]{0,11})?"
)
_HARMLESS = f"^ *(?:{_PHONE}|{_QUANTITY}) *$"


class CsvWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._has_header = file, False
        self.guarded = 0  # the cells that got a ' so that no spreadsheet runs them

    def write(self, table: pa.Table, empty: Array | None = None) -> None:
        """Append rows. Those that are marked `empty` become empty lines."""
        if not self._has_header:
            self._has_header = True
            self._put(self._lines([pa.array([name]) for name in table.column_names]))
        lines = self._lines([column.combine_chunks() for column in table.columns])
        self._put(lines if empty is None else pc.if_else(empty, "", lines))

    def _put(self, lines: pa.Array) -> None:
        ended = pa.concat_arrays([lines, pa.array([""])]).cast(pa.binary())
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), b"\n")
        self._file.write(text[0].as_buffer())
        self._file.flush()

    def _lines(self, columns: list[pa.Array]) -> pa.Array:
        lines = pc.binary_join_element_wise(*map(self._cells, columns), ",")
        if len(columns) == 1:  # readers skip an empty line
            return pc.if_else(pc.equal(lines, ""), '""', lines)
        return lines

    def _cells(self, column: pa.Array) -> pa.Array:
        text = text_of(column).fill_null("")
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return text
        formula = pc.match_substring_regex(text, f"^(?:{FORMULA})")
        if formula.true_count:
            formula = pc.and_not(formula, pc.match_substring_regex(text, _HARMLESS))
            text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
            self.guarded += formula.true_count
        special = pc.match_substring_regex(text, '[",;\t\r\n]')
        if special.true_count:
            doubled = pc.replace_substring(text, '"', '""')
            text = pc.if_else(special, pc.binary_join_element_wise('"', doubled, '"', ""), text)
        return text
