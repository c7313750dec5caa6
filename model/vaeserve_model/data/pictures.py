"""PNG and JPEG in, PNG out. Training and the service share this, so both see the same pixels."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin

from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array

MAX_PIXELS = 64_000_000  # room for a camera's photograph; 256 MB once decoded

_MODES = {1: "L", 3: "RGB"}
_GUTTER, _GUTTER_SHADE = 2, 128


class UnreadablePicture(InputError):
    """The bytes are not a whole PNG or JPEG."""


@dataclass(frozen=True)
class Appearance:
    """What choosing a model's shape needs to know about one picture."""

    size: tuple[int, int]  # height and width, once upright
    colour: bool


def appearance_of(data: bytes, *, known_colour: bool = False) -> Appearance:
    """A grey picture saved as RGB counts as grey. `known_colour` spares decoding it to find out."""
    with _opened(data) as picture:
        width, height = picture.size
        if picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        if known_colour or picture.mode in ("1", "L", "LA", "I;16"):
            return Appearance((height, width), known_colour)
        pixels = np.asarray(_opaque(picture).convert("RGB"))
        return Appearance((height, width), bool((pixels != pixels[..., :1]).any()))


def decode_picture(data: bytes, schema: ImageSchema) -> Array:
    """uint8 pixels in the schema's shape: upright, in 8 bits, with transparency laid over white."""
    height, width = schema.shape[:2]
    if schema.channels not in _MODES:
        raise InputError(
            f"the model's images have {schema.channels} channels, and a picture gives 1 or 3; "
            "pass the pixels as an array"
        )
    with _opened(data) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        plain = _opaque(picture).convert(_MODES[schema.channels])
    if plain.size != (width, height):
        if schema.resize == "none":
            raise InputError(
                f"the picture is {plain.height} × {plain.width} pixels (height × width) "
                f"and the model takes {height} × {width}; resize it first"
            )
        plain = ImageOps.fit(plain, (width, height), Image.Resampling.LANCZOS)
    return np.array(plain).reshape(schema.shape)


def draw_grid(rows: Array, schema: ImageSchema, zoom: int = 1) -> bytes:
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
    reader = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    try:
        picture = reader(io.BytesIO(data))
        if picture.width * picture.height > MAX_PIXELS:
            raise InputError(
                f"the picture is {picture.height:,} × {picture.width:,} pixels and the limit is "
                f"{MAX_PIXELS:,} in all; scale it down first"
            )
        yield picture
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's parsers raise a dozen types on damaged bytes
        raise UnreadablePicture("not a PNG or JPEG picture, or a damaged one") from error


def _opaque(picture: Image.Image) -> Image.Image:
    """The picture in 8 bits without transparency, as a viewer shows it on a white page."""
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        deep = np.asarray(picture).astype(np.uint32)
        deep[deep == picture.info.get("transparency", -1)] = 65535
        return Image.fromarray(((deep + 128) // 257).astype(np.uint8))
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        page.alpha_composite(picture.convert("RGBA"))
        return page
    return picture
