"""Files opened for reading, and room for arrays that may not fit in memory."""

import gzip
import io
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vaeserve_model.types import Array

IN_MEMORY_BYTES = 256 << 20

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
    with open_bytes(path) as (stream, progress), io.TextIOWrapper(stream, encoding) as text:
        yield text, progress


def allocate(shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> Array:
    """An unfilled array. A large one maps a temporary file, which goes when the array does."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
