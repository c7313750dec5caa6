"""A folder of PNG and JPEG pictures."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from vaeserve._files.options import MAX_SIDE, ReadOptions
from vaeserve._files.sorted_folders import training_pictures
from vaeserve._files.storage import PICTURE_SUFFIXES, allocate
from vaeserve._files.stream import Chunk, RowStream
from vaeserve_model.data.sets import Images, Photographs, Resize
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import WHITE_16, appearance_of, decode_picture
from vaeserve_model.types import Array

_OTHER_PICTURES = (".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic", ".avif")
_NAMED = 5  # files in one message
_FAINT = 4096  # 16-bit values that span no more are at most 17 greys in 8 bits
_SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of a name's undecodable bytes
_NOT_UTF8 = "its name is not in UTF-8, so the results cannot hold it; rename it"

MAX_PICTURE_BYTES = 256 << 20


def read_folder(folder: Path, options: ReadOptions) -> Images | Photographs:
    every_name = picture_names(folder)
    names = training_pictures(every_name)
    if options.for_backbone:
        return _photographs(folder, names, options)
    if like := options.like:
        return Images(_decoded(folder, names, like), like.resize, like.grey_range)
    cropped = partial(_images, folder, every_name, options, "cover")
    return replace(_images(folder, names, options, "stretch"), cropped=cropped)


def _images(folder: Path, names: list[str], options: ReadOptions, resize: Resize) -> Images:
    (height, width, *channels), grey_range = _surveyed(folder, names)
    shape = (*(options.image_size or _fitted((height, width))), *channels)
    schema = PictureKind(shape=shape, likelihood="", resize=resize, grey_range=grey_range)
    shrunk_from = (height, width) if max(height, width) > MAX_SIDE else None
    return Images(_decoded(folder, names, schema), resize, grey_range, shrunk_from)


def _photographs(folder: Path, names: list[str], options: ReadOptions) -> Photographs:
    like = options.like
    usual, grey_range = (like.shape, like.grey_range) if like else _surveyed(folder, names)

    def read(places: Iterable[int], size: tuple[int, int]) -> Iterator[Array]:
        shape = (*size, *usual[2:])
        schema = PictureKind(shape=shape, likelihood="", resize="stretch", grey_range=grey_range)
        return _each_decoded(folder, (names[place] for place in places), schema)

    return Photographs(list(map(repr, names)), usual, read, options.image_size, grey_range)


def _surveyed(folder: Path, names: list[str]) -> tuple[tuple[int, ...], tuple[int, int] | None]:
    """The pictures' usual shape, and the range of their 16-bit values."""
    sizes: Counter[tuple[int, int]] = Counter()
    colour, problems = False, {}
    counts, inexact = np.zeros(WHITE_16 + 1, np.int64), None
    for name in names:
        try:
            appearance = appearance_of(read_picture(folder / name), known_colour=colour)
        except InputError as error:
            problems[name] = error
        else:
            sizes[appearance.size] += 1
            colour = appearance.colour
            if appearance.counts is not None:
                counts += appearance.counts
            if not appearance.exact:
                inexact = inexact or name
    _report(problems)
    height, width = sizes.most_common(1)[0][0]
    shape = (height, width, 3) if colour else (height, width)
    return shape, _grey_range(counts, inexact) if counts.any() else None


def stream_pictures(path: Path, schema: PictureKind, chunk_rows: int) -> RowStream:
    """Those in a folder, or the one in a file."""
    import pyarrow as pa

    folder, names = folder_of(path), picture_names(path) if path.is_dir() else [path.name]
    _report({name: InputError(_NOT_UTF8) for name in names if _SURROGATE.search(name)})
    for start in range(0, len(names), chunk_rows):
        some = names[start : start + chunk_rows]
        images = Images(_decoded(folder, some, schema), schema.resize)
        rows = start + 1 + np.arange(len(some))
        yield Chunk(images, {"file": pa.array(some)}, rows, rows[-1] / len(names))


def folder_of(path: Path) -> Path:
    """Where the names that `stream_pictures` gives are to be found."""
    return path if path.is_dir() else path.parent


def picture_names(folder: Path) -> list[str]:
    """Paths within the folder, sorted. Pictures in other formats are listed to be refused."""
    names = [
        path.relative_to(folder).as_posix()
        for path in _files_within(folder)
        if path.suffix.lower() in PICTURE_SUFFIXES + _OTHER_PICTURES
    ]
    if not names:
        raise InputError("the folder holds no PNG or JPEG files; for a table, pass the file itself")
    return sorted(names)


def _files_within(folder: Path) -> Iterator[Path]:
    """A link to a folder is followed, unless that would read some files twice."""
    roots, waiting = {folder.resolve()}, [folder]
    while waiting:
        # Hidden files are thumbnails, editors' copies and the "._name.jpg" that macOS leaves.
        for path in sorted(waiting.pop().glob("[!.]*")):
            if not path.is_dir():
                yield path
            elif not path.is_symlink():
                waiting.append(path)
            elif not any(_overlap(path.resolve(), root) for root in roots):
                roots.add(path.resolve())
                waiting.append(path)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def read_picture(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_PICTURE_BYTES:
        raise InputError(
            f"the file has {size:,} bytes and the limit for a picture is "
            f"{MAX_PICTURE_BYTES >> 20} MiB; scale it down first"
        )
    return path.read_bytes()


def _grey_range(counts: Array, inexact: str | None) -> tuple[int, int] | None:
    """Black and white for 16-bit values that occur so often, or None where 0 and 65,535 will do.

    `inexact` names a picture that is not 16-bit grey, and so cannot be stretched with the rest.
    """
    values = np.flatnonzero(counts)
    low, high = counts.cumsum().searchsorted(counts.sum() * np.array([0.01, 0.99]))
    if reach := 3 * (high - low):  # a sensor's dead and stuck pixels must not set the range
        values = values[(values >= low - reach) & (values <= high + reach)]
    black, white = int(values[0]), int(values[-1])
    if inexact and white - black <= _FAINT:
        raise InputError(
            f"the 16-bit pictures run only from about {black:,} to {white:,}, which 8 bits cannot "
            f"show. Their contrast is kept if all are 16-bit grey with no alpha, and {inexact!r} "
            "is not; save them all so, or all in 8 bits"
        )
    return (black, white) if not inexact and 0 < white - black < WHITE_16 / 2 else None


def _fitted(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(MAX_SIDE / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _decoded(folder: Path, names: list[str], schema: PictureKind) -> Array:
    pixels = allocate((len(names), *schema.shape))
    for index, picture in enumerate(_each_decoded(folder, names, schema)):
        pixels[index] = picture
    return pixels


def _each_decoded(folder: Path, names: Iterable[str], schema: PictureKind) -> Iterator[Array]:
    """After a picture that cannot be read it only looks for others, to name them all."""
    problems = {}
    for name in names:
        try:
            picture = decode_picture(read_picture(folder / name), schema)
        except InputError as error:
            problems[name] = error
        except OSError as error:
            problems[name] = InputError(error.strerror)
        if not problems:
            yield picture
    _report(problems)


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
