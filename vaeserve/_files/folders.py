"""A folder of PNG and JPEG pictures."""

from collections import Counter
from pathlib import Path

import numpy as np

from vaeserve._files.options import MAX_SIDE, ReadOptions
from vaeserve._files.storage import allocate
from vaeserve._files.stream import Chunk, RowStream
from vaeserve_model.data.pictures import appearance_of, decode_picture
from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array

_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif")
_OTHER_PICTURES = (".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic", ".avif")
_NAMED = 5  # files in one message


def read_folder(folder: Path, options: ReadOptions) -> Images:
    names = _picture_names(folder)
    sizes: Counter[tuple[int, int]] = Counter()
    colour, problems = False, {}
    for name in names:
        try:
            appearance = appearance_of((folder / name).read_bytes(), known_colour=colour)
        except InputError as error:
            problems[name] = error
        else:
            sizes[appearance.size] += 1
            colour = appearance.colour
    _report(problems)
    height, width = options.image_size or _fitted(sizes.most_common(1)[0][0])
    shape = (height, width, 3) if colour else (height, width)
    schema = ImageSchema(shape=shape, likelihood="", resize="cover")
    return Images(_decoded(folder, names, schema), "cover")


def stream_folder(folder: Path, schema: ImageSchema, chunk_rows: int) -> RowStream:
    names = _picture_names(folder)
    for start in range(0, len(names), chunk_rows):
        some = names[start : start + chunk_rows]
        images = Images(_decoded(folder, some, schema), schema.resize)
        yield Chunk(images, {"file": np.array(some, object)}, (start + len(some)) / len(names))


def _picture_names(folder: Path) -> list[str]:
    """Paths within the folder, sorted. Pictures in other formats are listed to be refused."""
    paths = (
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES + _OTHER_PICTURES and not path.is_dir()
    )
    # Hidden files are thumbnails, editors' copies and the "._name.jpg" that macOS leaves.
    names = [path.as_posix() for path in paths if not any(p.startswith(".") for p in path.parts)]
    if not names:
        raise InputError("the folder holds no PNG or JPEG files; for a table, pass the file itself")
    return sorted(names)


def _fitted(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(MAX_SIDE / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _decoded(folder: Path, names: list[str], schema: ImageSchema) -> Array:
    pixels, problems = allocate((len(names), *schema.shape)), {}
    for index, name in enumerate(names):
        try:
            pixels[index] = decode_picture((folder / name).read_bytes(), schema)
        except InputError as error:
            problems[name] = error
    _report(problems)
    return pixels


def _report(problems: dict[str, InputError]) -> None:
    if not problems:
        return
    first, *others = problems
    message = f"{first!r}: {problems[first]}"
    if others:
        listed = ", ".join(map(repr, others[:_NAMED]))
        rest = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        message += f"; also unusable: {listed}{rest}"
    raise InputError(message)
