"""Results as JSON, .npz or a PNG grid."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from vaeserve_model.npy import write_npz
from vaeserve_model.rows import TableRows, Verbatim
from vaeserve_model.schema import Array
from vaeserve_model.sessions import Fields
from vaeserve_service.exchange import Reply

JSON, NPY, NPZ, PNG = b"application/json", b"application/x-npy", b"application/x-npz", b"image/png"
_WILDCARDS = (b"", b"*/*", b"application/*")
PIECE_VALUES = 2**15  # written in about a millisecond, between which other requests are served


@lru_cache(maxsize=64)
def preferred(accept: bytes, offered: tuple[bytes, ...]) -> bytes | None:
    """The offered type that an Accept header ranks highest. Wildcards get the first, JSON."""
    ranked = []
    for place, item in enumerate(accept.lower().replace(b" ", b"").split(b",")):
        kind, quality = item.partition(b";")[0], item.partition(b";q=")[2] or b"1"
        if (kind in offered or kind in _WILDCARDS) and quality.strip(b"0."):
            # A quality is "1" or "0.ddd", so it sorts as text.
            ranked.append(
                (quality, kind in offered, -place, kind if kind in offered else offered[0])
            )
    return max(ranked)[-1] if ranked else None


def as_npz(fields: Fields, extras: Mapping[str, Any], values: int) -> Reply:
    seed = {"seed": np.array(extras["seed"])} if "seed" in extras else {}
    pieces = write_npz(fields | seed)
    return Reply(b"".join(pieces) if values < 8 * PIECE_VALUES else pieces, NPZ)


def as_json(
    fields: Fields,
    extras: Mapping[str, Any],
    values: int,
    table: TableRows | None,
    verbatim: Verbatim,
) -> Reply:
    """`table` is given if the field `x` holds its rows. `verbatim` cells are echoed as they came."""
    document: dict[str, Any] = {**fields, **extras}
    if "x" in fields:
        for key in [key for key in fields if key.startswith("parameters.")]:
            document.setdefault("parameters", {})[key.removeprefix("parameters.")] = document.pop(
                key
            )
        if table:
            document["x"] = _Cells(fields["x"], table, verbatim)
    if values > PIECE_VALUES:
        return Reply(_pieces(document))
    return Reply(
        orjson.dumps(document, lambda cells: cells[0 : len(cells)], orjson.OPT_SERIALIZE_NUMPY)
    )


class _Cells:
    """A table's rows, turned into labels and whole numbers one slice at a time."""

    def __init__(self, matrix: Array, table: TableRows, verbatim: Verbatim) -> None:
        self._matrix, self._table, self.size = matrix, table, matrix.size
        self._verbatim: dict[int, list[tuple[int, Any]]] = {}
        for (row, place), value in verbatim.items():
            self._verbatim.setdefault(row, []).append((place, value))

    def __len__(self) -> int:
        return len(self._matrix)

    def __getitem__(self, rows: slice) -> Any:
        if not self._table.labelled and not self._table.has_whole:
            return self._matrix[rows]
        cells = self._table.to_objects(self._matrix[rows]).tolist()
        for row, values in enumerate(cells if self._verbatim else (), rows.start):
            for place, value in self._verbatim.get(row, ()):
                values[place] = orjson.Fragment(json.dumps(value))  # it may be a huge integer
        return cells


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        for place, (key, member) in enumerate(value.items()):
            yield (b"," if place else b"{") + orjson.dumps(key) + b":"
            yield from _pieces(member)
        yield b"}"
    elif isinstance(value, np.ndarray | _Cells):
        step = max(1, PIECE_VALUES * len(value) // value.size)
        for start in range(0, len(value), step):
            rows = orjson.dumps(value[start : start + step], option=orjson.OPT_SERIALIZE_NUMPY)
            yield (b"," if start else b"[") + rows[1:-1]
        yield b"]"
    else:
        yield orjson.dumps(value)
