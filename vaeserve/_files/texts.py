"""Values of any type as text, spelled the same whichever format they came from."""

import json

import pyarrow as pa
import pyarrow.compute as pc

EXACT = 2**53  # float64 holds every whole number below this


def spell(value: object, decimal: str | None = None) -> str | None:
    """One value. Numbers take the `decimal` mark by which the text will be read again."""
    match value:
        case None | str():
            return value
        case bool():
            return str(value).lower()
        case float() if value != value:
            return None
        case float() if value.is_integer() and abs(value) < EXACT:
            return str(int(value))
        case float():
            return str(value).replace(".", decimal or ".")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def text_of(column: pa.Array, decimal: str | None = None) -> pa.Array:
    """A whole column, as `spell` would write it. Floats are as short as their precision allows."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return text_of(column.dictionary_decode(), decimal)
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
