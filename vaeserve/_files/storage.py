"""Files opened for reading, and room for arrays that may not fit in memory."""

import codecs
import gzip
import io
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vaeserve._files import limits
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array

IN_MEMORY_BYTES = 256 << 20
PARQUET_SUFFIXES = (".parquet", ".pq")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif")

_USUAL_ENCODINGS = "utf-8", "cp1252", "utf-16", "latin-1"

ShareRead: TypeAlias = Callable[[], float]


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BinaryIO | gzip.GzipFile, ShareRead]]:
    """The file's content, gzipped or not, and a way to ask what share has been read."""
    size = max(path.stat().st_size, 1)
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with stream:
            yield stream, lambda: min(raw.tell() / size, 1.0)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[tuple[TextIO, ShareRead]]:
    """The file as text, with its own line ends. A UnicodeError is put down to the encoding."""
    tried = codecs.lookup(encoding).name.removesuffix("-sig")
    codec = "utf-8-sig" if tried == "utf-8" else encoding
    try:
        with (
            open_bytes(path) as (stream, progress),
            io.TextIOWrapper(stream, codec, newline="") as text,
        ):
            yield text, progress
    except UnicodeError as error:
        others = [name for name in _USUAL_ENCODINGS if codecs.lookup(name).name != tried]
        raise InputError(
            f"this is not {encoding} text; name its encoding with --encoding, "
            f"such as {', '.join(others)}"
        ) from error


def blocks_of(text: TextIO) -> Iterator[str]:
    """Whole lines, many at a time. None is held whole if it is past the limit."""
    place, most = 1, limits.LINE_CHARACTERS
    while block := text.read(1 << 16):
        block += text.readline(most + 1)
        plain = block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block
        start = plain.rfind("\n", 0, -1) + 1  # of the last line, the only one that can be long
        place += plain.count("\n", 0, start)
        remedy = "put each row on its own line"
        limits.check(len(plain) - start, most, f"line {place}", "characters", remedy)
        place += 1
        yield block


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(io.StringIO(block, newline="") for block in blocks)


def allocate(shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> Array:
    """An unfilled array. A large one maps a temporary file, which goes when the array does."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
