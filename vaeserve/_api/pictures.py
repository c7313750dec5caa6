"""Pictures that a method is given as files: by their paths, as their bytes, or as a folder."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._files.folders import picture_names, read_picture
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import decode_picture
from vaeserve_model.types import Array

File = Path | bytes

LOT_VALUES = 2**23


def files_in(given: Any) -> list[File] | None:
    """One for each picture, with a folder's in the order of their paths. None for other input."""
    # Such as what `Path.glob` gives, or a frame's column.
    if isinstance(given, Iterator) or len(getattr(given, "shape", ())) == 1:
        given = list(given)
    items = given if isinstance(given, list | tuple) else [given]
    if not items or not all(isinstance(item, str | PathLike | bytes) for item in items):
        return None
    files = [item if isinstance(item, bytes) else Path(item) for item in items]
    if isinstance(given, list | tuple):
        return files
    [file] = files
    if isinstance(file, bytes) or not file.is_dir():
        return files
    try:
        return [file / name for name in picture_names(file)]
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def decoded(files: list[File], schema: PictureKind) -> Iterator[Array]:
    """As the service decodes an upload, and a few at a time, since they may not fit in memory."""
    count = max(1, LOT_VALUES // schema.width)
    for first in range(0, len(files), count):
        yield _lot(files[first : first + count], schema, first)


def _lot(files: list[File], schema: PictureKind, first: int) -> Array:
    pixels = np.empty((len(files), *schema.shape), np.uint8)
    for place, file in enumerate(files):
        name = f"picture {first + place}" if isinstance(file, bytes) else file
        try:
            data = file if isinstance(file, bytes) else read_picture(file)
            pixels[place] = decode_picture(data, schema)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        except OSError as error:
            raise InputError(f"{name}: {error.strerror or error}") from None
    return pixels
