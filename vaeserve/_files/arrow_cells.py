"""A column of any Arrow type, as the cells that the one rule reads and as text to write out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vaeserve_model.cells.conventions import Cells
from vaeserve_model.cells.spelling import EXACT, spell
from vaeserve_model.types import Array

_WHOLE = "-?(?:0|[1-9][0-9]{0,14})"  # no leading zero, and no digit that float64 would lose
_TRIED = 256  # cells that are cast to numbers first, since a whole column is slow to fail


@dataclass(frozen=True)
class ArrowCells:
    column: pa.Array

    @property
    def is_category(self) -> bool:
        return bool(pa.types.is_dictionary(self.column.type))

    def __len__(self) -> int:
        return len(self.column)

    def take(self, rows: Array | slice) -> Cells:
        if isinstance(rows, slice):
            return ArrowCells(self.column[rows])
        return ArrowCells(without_views(self.column).take(rows))

    def distinct(self) -> tuple[Sequence[Any], Array]:
        coded = self._values().dictionary_encode(null_encoding="encode")
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()

    def plain_numbers(self, mark: str | None, codes: bool = False) -> Array:
        values = self._values()
        if pa.types.is_string(values.type) and codes and mark == ".":
            with suppress(pa.ArrowInvalid):
                values[:_TRIED].cast("double")
                values = values.cast("double")
        if pa.types.is_string(values.type):
            fraction = f"(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?" if mark else ""
            text = pc.ascii_trim_whitespace(values)
            text = pc.if_else(pc.match_substring_regex(text, f"^{_WHOLE}{fraction}$"), text, None)
            values = (pc.replace_substring(text, ",", ".") if mark == "," else text).cast("double")
        elif pa.types.is_boolean(values.type):
            values = pa.nulls(len(values), pa.float64())
        elif pa.types.is_integer(values.type):
            values = values.cast(pa.float64(), safe=False)
            values = pc.if_else(pc.less(pc.abs(values), EXACT), values, None)
        return values.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]

    def _values(self) -> pa.Array:
        """Integers, floats, booleans, or text for all else."""
        column = _decoded(self.column)
        typed = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        return column if any(is_type(column.type) for is_type in typed) else text_of(column)


def text_of(column: pa.Array, decimal: str | None = None) -> pa.Array:
    """A whole column, as `spell` would write it. Floats are as short as their precision allows."""
    column = _decoded(column)
    kind = column.type
    if pa.types.is_floating(kind):
        return _float_text(column, decimal)
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_duration(kind):
        return pc.binary_join_element_wise(column.cast(pa.string()), kind.unit, " ")
    if not isinstance(kind, pa.BaseExtensionType):
        try:
            return column.cast(pa.string())
        except pa.ArrowException:  # nested values, or bytes that are not text
            pass
    return pa.array([spell(value) for value in column.to_pylist()], pa.string())


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _decoded(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _decoded(column.dictionary).take(column.indices)
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    return without_views(column)


def without_views(column: pa.Array) -> pa.Array:
    """polars holds text and bytes as views, for which Arrow has few kernels."""
    kind = _without_views(column.type)
    if kind == column.type:
        return column
    if pa.types.is_dictionary(kind):
        values = without_views(column.dictionary)
        return pa.DictionaryArray.from_arrays(column.indices, values, ordered=kind.ordered)
    return column.cast(kind)


def _without_views(kind: pa.DataType) -> pa.DataType:
    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_without_views(field.type))

    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.string() if pa.types.is_string_view(kind) else kind


def _float_text(column: pa.Array, decimal: str | None) -> pa.Array:
    wide = column.cast(pa.float64())
    text = pc.if_else(pc.is_nan(wide), None, column.cast(pa.string()))
    # Arrow writes 1e+10 and -0 where people write 10000000000 and 0.
    size = pc.abs(wide)
    odd = pc.or_(pc.equal(size, 0), pc.and_(pc.greater_equal(size, 1e10), pc.less(size, EXACT)))
    whole = pc.and_(odd, pc.equal(pc.floor(wide), wide))
    if pc.any(whole).as_py():
        digits = pc.if_else(whole, wide, None).cast(pa.int64()).cast(pa.string())
        text = pc.coalesce(digits, text)
    return pc.replace_substring(text, ".", ",") if decimal == "," else text
