"""NumPy's .npy and .npz formats in memory, without their cost of about 100 µs an array.

Nothing is ever unpickled, and a header's shape is believed only if the bytes are really there.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy

from vaeserve_model.types import Array

LONGEST_HEADER = 4096
PIECE = 2**20

# Version 3 differs from 2 only in the names of records, which are refused anyway.
_READERS = {
    (1, 0): npy.read_array_header_1_0,
    (2, 0): npy.read_array_header_2_0,
    (3, 0): npy.read_array_header_2_0,
}


def read_npy(data: bytes) -> Array:
    """A read-only view of `data`. Raises ValueError for anything but one whole numeric array."""
    start = 10 if data[6:7] == b"\x01" else 12
    start += int.from_bytes(data[8:start], "little")
    if not data.startswith(npy.MAGIC_PREFIX) or start > min(len(data), LONGEST_HEADER):
        raise ValueError("it does not start with a .npy header")
    shape, fortran, dtype = _read_header(data[:start])
    if dtype.kind not in "biuf":
        raise ValueError("it must hold plain numbers, not objects, text or records")
    if math.prod(shape) * dtype.itemsize != len(data) - start:
        raise ValueError("its header's shape does not match its length")
    return view_of(data, dtype, start).reshape(shape, order="F" if fortran else "C")


def view_of(data: bytes, dtype: np.dtype[Any], start: int) -> Array:
    """The values from byte `start` on. Misaligned ones are copied: kernels assume alignment."""
    values = np.frombuffer(data, dtype, offset=start)
    return values if values.flags.aligned else values.copy()


def write_npy(array: Array) -> bytes:
    return _header(array.shape, array.dtype) + array.tobytes()


def write_npz(arrays: Mapping[str, Array]) -> Iterator[bytes]:
    """The pieces of an uncompressed zip archive, each array under 4 GiB."""
    directory, offset = [], 0
    for key, array in arrays.items():
        name, header = f"{key}.npy".encode(), _header(array.shape, array.dtype)
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        size, crc, starts = len(header) + len(data), zlib.crc32(header), range(0, len(data), PIECE)
        for start in starts:
            crc = zlib.crc32(data[start : start + PIECE], crc)
            if start:
                yield b""  # lets a server attend to others during a long checksum
        # version, flags, method, time, date (1980-01-01), CRC, both sizes, name and extra lengths
        entry = struct.pack("<5H3I2H", 20, 0, 0, 0, 33, crc, size, size, len(name), 0)
        yield b"PK\3\4" + entry + name + header
        yield from (bytes(data[start : start + PIECE]) for start in starts)
        directory.append(b"PK\1\2\24\0" + entry + struct.pack("<3H2I", 0, 0, 0, 0, offset) + name)
        offset += 4 + len(entry) + len(name) + size
    listing, count = b"".join(directory), len(directory)
    yield listing + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, len(listing), offset, 0)


@lru_cache(maxsize=256)
def _read_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file = io.BytesIO(header)
    try:
        shape, fortran, dtype = _READERS[npy.read_magic(file)](file)
    except Exception:  # NumPy hands the header to Python's tokeniser and parser
        raise ValueError("its .npy header is damaged") from None
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise ValueError("its header's shape is not a list of sizes")
    return shape, fortran, dtype


@lru_cache(maxsize=256)
def _header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return file.getvalue()
