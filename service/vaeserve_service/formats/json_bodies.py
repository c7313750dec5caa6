"""JSON bodies, straight into arrays where their rows are plain numbers."""

import json
import threading
from importlib.util import find_spec
from typing import Any

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.rows import Numbers
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.operations.limits import Limits
from vaeserve_model.types import Array
from vaeserve_service.errors import Unparseable
from vaeserve_service.formats import json_pieces
from vaeserve_service.formats.options import MOST_OPTIONS, check_option_count

# pysimdjson only adds speed, and is not installed where it has no wheel.
if HAS_SIMDJSON := find_spec("simdjson") is not None:
    import simdjson

LARGEST_WHOLE = 2**21  # bytes; a larger body is read in pieces

_local = threading.local()  # a parser's buffers are costly to allocate, and cannot be shared


Body = tuple[Array, dict[str, Any]]  # rows, and the options beside them


def read_plain(body: bytes, name: str, codec: Numbers, notes: Notes) -> Body | None:
    """The quick way, for a regular array of numbers. It leaves all else to `read_json`."""
    if not HAS_SIMDJSON or codec.textual or notes.echo:
        return None
    plain = _plain_numbers(body, name, codec)
    return plain and (codec.from_array(plain[0], notes=notes), plain[1])


def read_json(body: bytes, name: str, codec: Numbers, limits: Limits, notes: Notes) -> Body:
    """The rows under `name`, and the options beside them."""
    if len(body) > LARGEST_WHOLE:
        return _read_in_pieces(body, name, codec, limits, notes)
    records, options = _envelope(body, name)
    limits.check_rows(len(records))
    return codec.from_records(records, notes), options


def load_json(body: bytes, place: str = "") -> Any:
    """The standard parser reads NaN and huge integers, which are then refused by row and column.

    `place` says where a piece of a larger body came from.
    """
    try:
        return _parse(body.decode("utf-8-sig"))
    except RecursionError:
        raise Unparseable("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        fault = f"{error.msg} {place}" if place else error
        raise Unparseable(f"the body is not valid JSON: {fault}") from None
    except UnicodeDecodeError:
        raise Unparseable(
            "the body is not JSON in UTF-8; for an array or a picture, set Content-Type"
        ) from None


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError:  # an integer of more digits than Python will convert
        return json.loads(text, parse_int=float)


def _envelope(body: bytes, name: str, place: str = "") -> tuple[list[Any], dict[str, Any]]:
    options = load_json(body, place)
    if type(options) is not dict or type(options.get(name)) is not list:
        raise InputError(f'expected a JSON object whose "{name}" is a list of rows')
    records = options.pop(name)
    check_option_count(len(options))
    return records, options


def _read_in_pieces(body: bytes, name: str, codec: Numbers, limits: Limits, notes: Notes) -> Body:
    envelope, pieces = json_pieces.cut(body, limits)
    _, options = _envelope(envelope, name, "outside the rows")
    parts, done = [], 0
    for piece in pieces:
        notes.first_row = done
        try:
            if plain := read_plain(b'{"x":%b}' % piece, "x", codec, notes):
                parts.append(plain[0])
            else:
                records = load_json(piece, f"in row {done} or soon after")
                limits.check_rows(done + len(records))
                parts.append(codec.from_records(records, notes))
        except RowError as error:
            raise error.shifted(done) from None
        done += len(parts[-1])
    return np.concatenate(parts), options


def _plain_numbers(body: bytes, name: str, codec: Numbers) -> Body | None:
    try:
        parser = _local.parser
    except AttributeError:
        parser = _local.parser = simdjson.Parser()
    try:
        document = parser.parse(body)
        rows, keys = document[name], len(document)
        if keys > MOST_OPTIONS:  # each look-up walks the whole object
            return None
        values = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), codec.width)
        # `as_buffer` flattens whatever it finds, so the lists are measured and counted.
        if _count_lists(body) != (_lists_in(rows, (codec.width,)) or _lists_in(rows, codec.shape)):
            return None
        options = {key: document[key] for key in document if key != name} if keys > 1 else {}
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return None
    if len(options) + 1 != keys:  # of a repeated key, only this parser reads the first
        return None
    if options and not all(isinstance(value, int | float) for value in options.values()):
        return None
    return values, options


def _lists_in(rows: Any, shape: tuple[int, ...]) -> int:
    """How many lists it takes to write `rows`, or 0 unless each row has this shape."""
    if set(map(len, rows)) != {shape[0]}:
        return 0
    if len(shape) == 1:
        return 1 + len(rows)
    inner = [_lists_in(row, shape[1:]) for row in rows]
    return 1 + sum(inner) if all(inner) else 0


def _count_lists(body: bytes) -> int:
    if len(body) < 4096:
        return body.count(b"[")
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")))
