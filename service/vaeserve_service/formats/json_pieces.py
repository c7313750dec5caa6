"""Cutting a large JSON body between its rows.

A parser holds the interpreter's lock, and takes many times the body's size in memory. Over
64 MiB that would starve health checks for seconds, so it is only ever given a small piece.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vaeserve_model.errors import InputError
from vaeserve_model.operations.limits import Limits
from vaeserve_service.errors import Unparseable

BLOCK = 2**18
LARGEST_PIECE = 2**22
DEEPEST = 64

_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1
_MARK = _STEP != 0
_MARK[ord('"')] = True


def cut(body: bytes, limits: Limits) -> tuple[bytes, Iterator[bytes]]:
    """The body with its list of rows emptied, and those rows as several short JSON lists."""
    brackets: list[int] = []  # of the containers just inside the outer object
    cuts: list[int] = []
    rows = 0
    for places, steps, depths in _brackets(body):
        if depths.max() > DEEPEST:
            raise Unparseable("the JSON is nested too deeply")
        brackets += places[depths == 1 + (steps > 0)][:3].tolist()
        if len(brackets) > 2:
            raise InputError("expected one list of rows, and options that are numbers or booleans")
        row_ends = places[(depths == 2) & (steps < 0)]
        if len(row_ends):
            limits.check_rows(rows := rows + len(row_ends))
            cuts.append(int(row_ends[-1]) + 1)
    if len(brackets) < 2:
        raise Unparseable("the body is not a complete JSON object that holds a list of rows")
    edges = [brackets[0] + 1, *cuts[:-1], brackets[1]]
    if max(len(body) - edges[-1] + edges[0], *np.diff(edges)) > LARGEST_PIECE:
        raise InputError(f"expected a list of rows, none of them over {LARGEST_PIECE:,} bytes")
    return body[: edges[0]] + body[edges[-1] :], _pieces(body, edges)


def _pieces(body: bytes, edges: list[int]) -> Iterator[bytes]:
    for start, end in pairwise(edges):
        piece = body[start:end].lstrip(b" \t\r\n")
        if start != edges[0] and not piece.startswith(b","):
            raise Unparseable(f"the body is not valid JSON: expected a comma after byte {start}")
        yield b"[%b]" % (piece if start == edges[0] else piece[1:])


def _brackets(body: bytes) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A block at a time, each bracket outside a string: its place, +1 or -1, the depth after."""
    depth, quotes, start = 0, 0, 0
    while start < len(body):
        block = body[start : start + BLOCK].replace(b"\\\\", b"__").replace(b'\\"', b"__")
        codes = np.frombuffer(block, np.uint8)
        places = np.flatnonzero(_MARK.take(codes))
        steps = _STEP[codes[places]]
        quoted = quotes + np.cumsum(steps == 0)
        outside = (steps != 0) & (quoted % 2 == 0)
        quotes = int(quoted[-1]) if len(quoted) else quotes
        if outside.any():
            depths = depth + np.cumsum(steps[outside])
            depth = int(depths[-1])
            yield start + places[outside], steps[outside], depths
        start += len(block) + block.endswith(b"\\")  # skip what a last backslash escapes
