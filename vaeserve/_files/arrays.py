"""NumPy arrays, .npy files and IDX files (the format of MNIST)."""

import gzip
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.lib import format as npy

from vaeserve._files.options import ReadOptions
from vaeserve._files.storage import allocate, open_bytes
from vaeserve._files.stream import Chunk, RowStream
from vaeserve_model.data.sets import Images, Photographs
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.patches.rows import scaled
from vaeserve_model.types import Array

# Pages of a memory map stay resident until it closes, so streams map the file anew for each chunk.
Opener: TypeAlias = Callable[[], Array]

_NPY = b"\x93NUMPY"
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_PIECE_VALUES = 1 << 22

MAX_NPY_HEADER = 10_000  # bytes: NumPy's own limit, which it applies only after reading them all
# A gzipped IDX file may unpack to this size, or to this many times its own. MNIST's is about 5.
MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO = 256 << 20, 100


def is_array(start: bytes) -> bool:
    """Whether a file that starts so is .npy or IDX."""
    return start.startswith(_NPY) or _is_idx(start)


def open_array(path: Path) -> Opener:
    with open_bytes(path) as (stream, _):
        start = stream.read(4)
        zipped = isinstance(stream, gzip.GzipFile)
        if not _is_idx(start):
            if zipped:
                raise InputError("a gzipped .npy cannot be memory-mapped; unpack it first")
            return lambda: _map_npy(path)
        if start[3] == 1:
            raise InputError("this IDX file holds labels; pass the images file that goes with it")
        shape = tuple(int.from_bytes(stream.read(4), "big") for _ in range(start[3]))
        dtype, offset = np.dtype(_IDX_TYPES[start[2]]), stream.tell()
        claimed, size = math.prod(shape) * dtype.itemsize, path.stat().st_size
        if not zipped or not claimed:
            _check_room(shape, claimed, size - offset)
            return lambda: np.memmap(path, dtype, "r", offset, shape)
        if claimed > max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * size):
            raise InputError(
                f"its header says {shape}, or {claimed:,} bytes, and the limit for a gzipped IDX "
                f"file is {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_UNPACKED_RATIO} times its size; "
                "unpack it first"
            )
        array = allocate(shape, dtype)
        for piece in _pieces(array):
            if len(data := stream.read(piece.nbytes)) < piece.nbytes:
                raise InputError(f"the IDX file is cut short: its header says {shape}")
            piece[:] = np.frombuffer(data, dtype).reshape(piece.shape)
        return lambda: array


def stream_images(opener: Opener, schema: PictureKind, chunk_rows: int) -> RowStream:
    check_extent(opener())
    count = len(opener())
    for start in range(0, count, chunk_rows):
        pixels = _shaped(np.array(opener()[start : start + chunk_rows]), schema)
        _brightest(pixels, start)
        pixels = pixels.astype(np.uint8 if pixels.dtype.kind in "iu" else np.float32, copy=False)
        rows = start + 1 + np.arange(len(pixels))
        yield Chunk(Images(schema.codec.fitted(pixels)), {}, rows, rows[-1] / count)


def _is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and 0 < start[3] < 5


def _map_npy(path: Path) -> Array:
    try:
        with path.open("rb") as file:  # NumPy believes a header's lengths, so they are checked here
            short = npy.read_magic(file) == (1, 0)
            length = int.from_bytes(file.read(2 if short else 4), "little")
            if length > MAX_NPY_HEADER:
                raise InputError(
                    f"its .npy header claims {length:,} bytes and the limit is {MAX_NPY_HEADER:,}; "
                    "save an array of numbers with numpy.save"
                )
            file.seek(npy.MAGIC_LEN)
            read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            room = path.stat().st_size - file.tell()
        if not dtype.hasobject:
            _check_room(shape, math.prod(shape) * dtype.itemsize, room)
        return npy.open_memmap(path, "r")
    except (InputError, OSError):
        raise
    except Exception as error:  # NumPy hands the header to Python's tokeniser and parser
        raise InputError(
            "this .npy file is damaged, or holds Python objects, which are never unpickled; "
            "save an array of numbers with numpy.save"
        ) from error


def _check_room(shape: tuple[int, ...], claimed: int, room: int) -> None:
    if not claimed:
        raise InputError(f"the array is empty: its header gives the shape {shape}")
    if claimed > room:
        raise InputError(
            f"the file is damaged or cut short: its header says {shape}, or {claimed:,} bytes, "
            f"and the limit is the {max(room, 0):,} that follow it; copy or save it again"
        )


def check_extent(array: Array) -> None:
    if not 1 <= array.ndim <= 4 or not array.size:
        raise InputError(
            f"an array of shape {array.shape} is neither a table [rows, columns] "
            "nor images [count, height, width] or [count, height, width, channels]"
        )


def _pieces(array: Array) -> Iterator[Array]:
    step = max(_PIECE_VALUES // math.prod(array.shape[1:]), 1)
    return (array[start : start + step] for start in range(0, len(array), step))


def images_from_array(array: Array, options: ReadOptions) -> Images:
    pixels = _shaped(array, options.like) if options.like else _channels_last(array)
    if (
        options.image_size
        and not options.for_backbone
        and tuple(options.image_size) != pixels.shape[1:3]
    ):
        raise InputError("--image-size resizes a folder of pictures, not an array; leave it out")
    brightest = _brightest(pixels)
    if pixels.dtype.kind in "iu" and brightest == 1:
        raise InputError(
            "whole-number pixels run from 0 to 255, and these are all 0 or 1; "
            "if 1 is white, multiply by 255 or save them as floats"
        )
    dtype = np.dtype(np.uint8) if pixels.dtype.kind in "iub" else pixels.dtype.newbyteorder("=")
    if pixels.dtype == dtype:
        return Images(pixels)
    converted = allocate(pixels.shape, dtype)
    for target, piece in zip(_pieces(converted), _pieces(pixels), strict=True):
        target[:] = piece * 255 if piece.dtype == bool else piece
    return Images(converted)


def photographs_of(images: Images, options: ReadOptions) -> Photographs:
    """An array's pictures, for a backbone."""
    pixels = images.pixels
    shape = options.like.shape if options.like else pixels.shape[1:]

    def read(places: Iterable[int], size: tuple[int, int]) -> Iterator[Array]:
        return (scaled(pixels[place], (*size, *shape[2:])) for place in places)

    names = [f"picture {place}" for place in range(len(pixels))]
    return Photographs(names, shape, read, options.image_size)


def _channels_last(array: Array) -> Array:
    if array.ndim < 4:
        return array
    if array.shape[3] not in (1, 3) and array.shape[1] in (1, 3):
        array = np.moveaxis(array, 1, 3)
    if array.shape[3] > 4:
        raise InputError(
            f"an array of shape {array.shape} has no axis of colours; "
            "expected [count, height, width, channels] with 1 to 4 channels"
        )
    return array[..., 0] if array.shape[3] == 1 else array


def _shaped(array: Array, schema: PictureKind) -> Array:
    """As the model takes its pixels. An array that it cannot take is refused."""
    if schema.grey_range and array.dtype.kind in "iu" and array.dtype.itemsize > 1:
        black, white = schema.grey_range
        raise InputError(
            f"an array of {8 * array.dtype.itemsize}-bit pixels is not stretched as pictures "
            f"are; pass 16-bit PNGs, or floats in which {black:,} is 0 and {white:,} is 1"
        )
    if array.shape[1:] not in (schema.shape, (schema.width,)):
        array = _channels_last(array)
        if schema.codec.fitted(array[:0]).shape[1:] != array.shape[1:]:
            return array  # it is scaled once its pixels have been checked
        if array.shape[1:] != schema.shape:
            raise InputError(
                f"each image has shape {array.shape[1:]}, and the model takes {schema.shape} "
                f"or {schema.width} pixels in a row; the first axis counts the images"
            )
    return array.reshape(-1, *schema.shape)


def _brightest(pixels: Array, start: int = 0) -> float:
    """The largest pixel, having checked that all are in the range of their type."""
    if pixels.dtype.kind not in "iufb":
        raise InputError(f"pixels must be numbers, not {pixels.dtype}")
    top, brightest = (255 if pixels.dtype.kind in "iu" else 1), 0.0
    for piece in _pieces(pixels):
        low, high = float(piece.min()), float(piece.max())
        if not 0 <= low <= high <= top:
            place = tuple(np.argwhere(~((piece >= 0) & (piece <= top)))[0])
            raise InputError(
                f"image {start + place[0]} has a {8 * pixels.dtype.itemsize}-bit pixel of "
                f"{piece[place]:g}; floats must run from 0 to 1 and whole numbers from 0 to 255, "
                "so rescale the array to floats, its darkest value to 0 and its brightest to 1"
            )
        start, brightest = start + len(piece), max(brightest, high)
    return brightest
