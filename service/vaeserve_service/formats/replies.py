"""A reply, the choice of its format, and results as JSON or .npz."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.npy import write_npz
from vaeserve_model.data.rows import Numbers
from vaeserve_model.kinds.table.whole_rows import WholeRows
from vaeserve_model.operations.base import grouped
from vaeserve_model.operations.result import Result
from vaeserve_model.types import Array, Fields

JSON, NPY, NPZ, PNG = b"application/json", b"application/x-npy", b"application/x-npz", b"image/png"
_quality = re.compile(rb";q=([01]?\.\d+|[01])").search
PIECE_VALUES = 2**15  # written in about a millisecond, between which other requests are served

Headers = Sequence[tuple[bytes, bytes]]


@dataclass(slots=True)
class Reply:
    body: bytes | Iterator[bytes]  # a large body is made and sent a piece at a time
    content_type: bytes = JSON
    status: int = 200
    headers: Headers = ()


def preferred(accept: bytes, offered: tuple[bytes, ...]) -> bytes | None:
    """The offered type that an Accept header ranks highest. Wildcards get the first, JSON."""
    ranks = {}
    for place, item in enumerate((accept or b"*/*").lower().replace(b" ", b"").split(b",")):
        pattern, quality = item.partition(b";")[0], _quality(item)
        ranks[pattern] = (float(quality[1]) if quality else 1, b"*" not in pattern, -place)

    def rank(kind: bytes) -> tuple[float, ...]:
        family = kind.partition(b"/")[0] + b"/*"
        return ranks.get(kind) or ranks.get(family) or ranks.get(b"*/*") or (0,)

    best = max(offered, key=rank)
    return best if rank(best)[0] else None


def as_npz(fields: Fields, extras: Mapping[str, Any], values: int) -> Reply:
    seed = {"seed": np.array(extras["seed"])} if "seed" in extras else {}
    pieces = write_npz(fields | seed)
    return Reply(b"".join(pieces) if values < 8 * PIECE_VALUES else pieces, NPZ)


def as_summary(result: Result) -> Reply:
    return Reply(orjson.dumps(result))


def as_json(
    fields: Fields,
    extras: Mapping[str, Any],
    values: int,
    codec: Numbers,
    notes: Notes,
    whole: WholeRows | None = None,
) -> Reply:
    """The field `x` holds rows of `codec`. The cells that `notes` has kept go back as they came."""
    document = grouped(fields)
    document |= extras
    if "x" in fields and (whole or not codec.all_floats):
        document["x"] = _Cells(fields["x"], codec, notes, whole)
    if values > PIECE_VALUES:
        return Reply(_pieces(document))
    return Reply(dumps(document))


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _writable, orjson.OPT_SERIALIZE_NUMPY)


def _writable(rows: "Array | _Cells") -> Any:
    return rows[0 : len(rows)] if isinstance(rows, _Cells) else rows.tolist()


class _Cells:
    """A table's rows, turned into labels and whole numbers one slice at a time."""

    def __init__(
        self, matrix: Array, table: Numbers, notes: Notes, whole: WholeRows | None
    ) -> None:
        self._matrix, self._table, self._whole = matrix, table, whole
        self.size = matrix.size + (len(matrix) * whole.added_values if whole else 0)
        self._verbatim: dict[int, list[tuple[int, Any]]] = {}
        for (row, place), value in notes.verbatim.items():
            self._verbatim.setdefault(row, []).append((place, value))

    def __len__(self) -> int:
        return len(self._matrix)

    def __getitem__(self, rows: slice) -> Any:
        cells = self._table.to_objects(self._matrix[rows])
        for row, values in enumerate(cells if self._verbatim else (), rows.start):
            for place, value in self._verbatim.get(row, ()):
                values[..., place] = orjson.Fragment(json.dumps(value))  # it may be a huge integer
        return (self._whole.rows(cells, rows.start) if self._whole else cells).tolist()


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        for place, (key, member) in enumerate(value.items()):
            yield (b"," if place else b"{") + orjson.dumps(key) + b":"
            yield from _pieces(member)
        yield b"}"
    elif isinstance(value, np.ndarray | _Cells):
        step = max(1, PIECE_VALUES * len(value) // value.size)
        for start in range(0, len(value), step):
            yield (b"," if start else b"[") + dumps(value[start : start + step])[1:-1]
        yield b"]"
    else:
        yield orjson.dumps(value)
