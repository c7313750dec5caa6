"""PNG and JPEG in, PNG out. Training and the service share this, so both see the same pixels."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from vaeserve_model.errors import InputError
from vaeserve_model.kinds.picture.kind import PictureKind
from vaeserve_model.types import Array

MAX_PIXELS = 64_000_000  # room for a camera's photograph; 256 MB once decoded

MAX_SIDE = 65_535  # as in JPEG
WHITE_16 = 65_535

_MODES = {1: "L", 3: "RGB"}
_MOST_WHOLE_PIXELS, _STRIP_PIXELS = 2**24, 2**20
_DRAFT_MARGIN = 3  # from this many times the final size, the result is as good as from the whole
_GUTTER, _GUTTER_SHADE = 2, 128
_UPRIGHT = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)

_Box = tuple[float, float, float, float]  # left, top, right and bottom


class UnreadablePicture(InputError):
    """The bytes are not a whole PNG or JPEG."""


class _Jpeg(JpegImagePlugin.JpegImageFile):
    """Pillow reads the resolution from EXIF as it opens a JPEG, and fails on some faulty ones."""

    def getexif(self) -> Image.Exif:
        return Image.Exif()


@dataclass(frozen=True)
class Appearance:
    """What choosing a model's shape needs to know about one picture."""

    size: tuple[int, int]  # height and width, once upright
    colour: bool
    exact: bool  # it is 16-bit grey, the only kind whose 16 bits Pillow keeps
    counts: Array | None  # of a 16-bit picture: how often each value occurs


def appearance_of(data: bytes, *, known_colour: bool = False) -> Appearance:
    """A grey picture saved as RGB counts as grey. `known_colour` spares decoding it to find out."""
    with _opened(data) as picture:
        width, height = picture.size
        if _orientation(picture) in _SIDEWAYS:
            width, height = height, width
        colour, exact = known_colour, picture.mode == "I;16"
        if not (colour or exact or picture.mode in ("1", "L", "LA")):
            pixels = np.asarray(_opaque(picture).convert("RGB"))
            colour = bool((pixels != pixels[..., :1]).any())
        counts = _counts(picture) if _has_16_bits(data) else None
        return Appearance((height, width), colour, exact, counts)


def decoded_bytes(data: bytes, schema: PictureKind) -> int:
    """About the memory that `decode_picture` takes, from the picture's header alone."""
    with _opened(data) as picture:
        _check(picture, data, schema)
        if stretched := schema.resize == "stretch":
            _drafted(picture, schema)
        # Pillow keeps most pixels in four bytes, and turning a picture before scaling copies it.
        depth = {"1": 1, "L": 1, "P": 1, "I;16": 2}.get(picture.mode, 4)
        pixels = picture.width * picture.height
        copies = 8 * pixels if pixels <= _MOST_WHOLE_PIXELS else 0
        return pixels * depth * (2 if "exif" in picture.info and not stretched else 1) + copies


def decode_picture(data: bytes, schema: PictureKind) -> Array:
    """uint8 pixels in the schema's shape: upright, in 8 bits, with transparency laid over white."""
    height, width = schema.shape[:2]
    with _opened(data) as picture:
        _check(picture, data, schema)
        whole = _drafted(picture, schema) if schema.resize == "stretch" else None
        picture.load()
        # ImageOps.exif_transpose also writes the EXIF back, which fails if any tag is faulty.
        orientation = _orientation(picture)
        if schema.resize == "stretch":  # turned last, when there is little to copy
            size = (height, width) if orientation in _SIDEWAYS else (width, height)
            picture = _turned(_scaled(picture, whole, size, schema), orientation)
        else:
            picture, size = _turned(picture, orientation), (width, height)
            if picture.size != size and schema.resize == "none":
                raise _wrong_size(picture, schema)
            picture = _scaled(picture, _centre(picture, size), size, schema)
        return np.array(picture).reshape(schema.shape)


def _turned(picture: Image.Image, orientation: int) -> Image.Image:
    return picture.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else picture


def _orientation(picture: Image.Image) -> int:
    """As a viewer does, take a picture whose EXIF cannot be read to be upright."""
    with suppress(Exception):  # Pillow's parsers raise a dozen types on damaged bytes
        exif = Image.Image.getexif(picture) if isinstance(picture, _Jpeg) else picture.getexif()
        return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def _check(picture: Image.Image, data: bytes, schema: PictureKind) -> None:
    """Refuse what can be refused before it is decoded."""
    if schema.channels not in _MODES:
        raise InputError(
            f"the model's images have {schema.channels} channels, and a picture gives 1 or 3; "
            "pass the pixels as an array"
        )
    if schema.grey_range and _has_16_bits(data) and picture.mode != "I;16":
        raise InputError(
            "the model takes 16-bit grey, and a 16-bit picture with colour or alpha is read "
            "in 8 bits, which loses its contrast; save it as 16-bit grey"
        )
    if schema.resize == "none" and sorted(picture.size) != sorted(schema.shape[:2]):
        raise _wrong_size(picture, schema)


def _wrong_size(picture: Image.Image, schema: PictureKind) -> InputError:
    return InputError(
        f"the picture is {picture.height} × {picture.width} pixels (height × width) "
        f"and the model takes {schema.shape[0]} × {schema.shape[1]}; resize it first"
    )


def _drafted(picture: Image.Image, schema: PictureKind) -> _Box | None:
    """Have a large JPEG decoded at a half to an eighth of its size, which is much quicker.

    Returns the picture's extent in the smaller pixels, of which the last may be only partly filled.
    """
    least = _DRAFT_MARGIN * max(schema.shape[:2])
    drafted = picture.draft(None, (least, least))
    return drafted[1] if drafted else None


def _centre(picture: Image.Image, size: tuple[int, int]) -> _Box:
    """The largest central part of the picture that has the proportions of `size`."""
    (across, down), ratio = map(float, picture.size), size[0] / size[1]
    if across / down > ratio:
        across = ratio * down
    elif across / down < ratio:
        down = across / ratio
    left, top = (picture.width - across) / 2, (picture.height - down) / 2
    return left, top, left + across, top + down


def _scaled(
    picture: Image.Image, part: _Box | None, size: tuple[int, int], schema: PictureKind
) -> Image.Image:
    """The part, or all, at a width and height. A huge picture goes in strips, not to be copied."""
    mode, lanczos = _MODES[schema.channels], Image.Resampling.LANCZOS
    if picture.width * picture.height <= _MOST_WHOLE_PIXELS:
        return _opaque(picture, schema.grey_range).convert(mode).resize(size, lanczos, part)
    (left, top, right, bottom), width = part or (0, 0, *picture.size), size[0]
    narrow, rows = Image.new(mode, (width, picture.height)), _STRIP_PIXELS // picture.width + 1
    for start in range(0, picture.height, rows):
        strip = picture.crop((0, start, picture.width, min(start + rows, picture.height)))
        strip = _opaque(strip, schema.grey_range).convert(mode)
        across = (left, 0, right, strip.height)
        narrow.paste(strip.resize((width, strip.height), lanczos, across), (0, start))
    return narrow.resize(size, lanczos, (0, top, width, bottom))


def draw_grid(rows: Array, schema: PictureKind, zoom: int = 1) -> bytes:
    """A near-square PNG of [n, width] rows in [0, 1], with grey lines between the pictures."""
    if schema.channels > 4:
        raise InputError(f"a PNG cannot show {schema.channels} channels; ask for the numbers")
    tiles = np.rint(np.clip(rows, 0, 1) * 255).astype(np.uint8)
    tiles = tiles.reshape(len(rows), *schema.shape[:2], schema.channels)
    tiles = tiles.repeat(zoom, axis=1).repeat(zoom, axis=2)
    count, height, width, channels = tiles.shape
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    padding = ((0, across * down - count), (0, _GUTTER), (0, _GUTTER), (0, 0))
    tiles = np.pad(tiles, padding, constant_values=_GUTTER_SHADE)
    grid = tiles.reshape(down, across, *tiles.shape[1:]).swapaxes(1, 2)
    grid = grid.reshape(down * (height + _GUTTER), across * (width + _GUTTER), channels)
    grid = grid[:-_GUTTER, :-_GUTTER]
    png = io.BytesIO()
    Image.fromarray(grid[..., 0] if channels == 1 else grid).save(png, "PNG")
    return png.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """The picture with only its header read. Damage found later, in decoding, is caught too."""
    # Image.open would try every format, and warn of bombs by a process-wide limit of its own.
    is_png = data.startswith(b"\x89PNG")
    reader = PngImagePlugin.PngImageFile if is_png else _Jpeg
    try:
        picture = reader(io.BytesIO(data))
        if picture.width * picture.height > MAX_PIXELS or max(picture.size) > MAX_SIDE:
            raise InputError(
                f"the picture is {picture.height:,} × {picture.width:,} pixels and the limit is "
                f"{MAX_PIXELS:,} in all, and {MAX_SIDE:,} a side; scale it down first"
            )
        yield picture
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's parsers raise a dozen types on damaged bytes
        raise UnreadablePicture("not a PNG or JPEG picture, or a damaged one") from error


def _has_16_bits(data: bytes) -> bool:
    return data.startswith(b"\x89PNG") and data[24] == 16  # the depth, in the first chunk


def _counts(picture: Image.Image) -> Array:
    counts = np.zeros(WHITE_16 + 1, np.int64)
    if picture.mode != "I;16":  # only the high byte of each value is left
        counts[::257] = np.reshape(picture.histogram(), (-1, 256))[:3].sum(0)
        return counts
    values = np.asarray(picture).ravel()
    for piece in np.array_split(values, len(values) // 2**22 + 1):  # bincount copies to 64 bits
        counts += np.bincount(piece, minlength=len(counts))
    if "transparency" in picture.info:
        counts[picture.info["transparency"]] = 0
    return counts


def _opaque(picture: Image.Image, grey_range: tuple[int, int] | None = None) -> Image.Image:
    """The picture in 8 bits without transparency, as a viewer shows it on a white page."""
    if picture.mode == "I;16":  # Pillow's own conversion clips 16-bit grey at 255
        shades = np.interp(np.arange(WHITE_16 + 1), grey_range or (0, WHITE_16), (0, 255))
        if "transparency" in picture.info:
            shades[picture.info["transparency"]] = 255
        return Image.fromarray(shades.round().astype(np.uint8)[np.asarray(picture)])
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        page.alpha_composite(picture.convert("RGBA"))
        return page
    return picture
