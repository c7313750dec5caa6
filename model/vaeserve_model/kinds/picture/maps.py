"""Maps of `surprise`: one colour scale for all the pictures of a model, and laying a map over one.

The explorer's overlay.js draws them in the same way.
"""

import numpy as np
from PIL import Image

from vaeserve_model.kinds.picture.files import appearance_of, decode_picture
from vaeserve_model.kinds.picture.kind import PictureKind
from vaeserve_model.types import Array

Scale = tuple[float, float]  # the surprise up to which a map is clear, and from which it is full

# Two colours, so that one of them stands out whatever the colour of the picture.
FAINT, FULL = (255, 214, 0), (235, 0, 70)
OPACITY = 0.6  # at most, so that the defect still shows through
LEAST_SIDE = 256  # a small picture is enlarged to about this


def maps_of(surprise: Array, schema: PictureKind) -> Array:
    """[pictures, height, width]. A model of pixels gives a flat row, with every channel's value."""
    if surprise.ndim == 3:
        return surprise
    maps: Array = surprise.reshape(len(surprise), *schema.shape[:2], schema.channels).sum(3)
    return maps


def scale_of(maps: Array, least_span: float = 1.0) -> Scale:
    """From ordinary pictures' maps: half of them stay wholly clear, and few get more than a tint.

    It goes by quantiles of their peaks, which a few defective pictures among them hardly move.
    `least_span` is for ordinary maps that are blank, whose peaks say nothing of the scale.
    """
    usual, high = np.quantile(maps.max((1, 2)), (0.5, 0.8)).tolist()
    least = (usual - float(np.median(maps))) / 2  # for pictures whose peaks are all alike
    return usual, usual + max(6 * (high - usual), least, least_span)


def stretched(surprise: Array, size: tuple[int, int]) -> Array:
    """A map at another width and height."""
    values = Image.fromarray(surprise.astype(np.float32))
    return np.asarray(values.resize(size, Image.Resampling.BILINEAR))


def overlaid(pixels: Array, surprise: Array, scale: Scale) -> Image.Image:
    """A picture, as uint8 or from 0 to 1, with a map of any size stretched over the whole of it."""
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
    pixels = np.atleast_3d(pixels)
    picture = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    zoom = max(1, LEAST_SIDE // max(picture.size))
    size = picture.width * zoom, picture.height * zoom
    picture = picture.convert("RGBA").resize(size, Image.Resampling.NEAREST)

    heat = ((stretched(surprise, size) - scale[0]) / (scale[1] - scale[0])).clip(0, 1)[..., None]
    colours = np.add(FAINT, heat * np.subtract(FULL, FAINT))
    opacity = 255 * OPACITY * np.minimum(2 * heat, 1)
    layer = Image.fromarray(np.rint(np.dstack([colours, opacity])).astype(np.uint8))
    picture.alpha_composite(layer)
    return picture.convert("RGB")


def as_shown(data: bytes, schema: PictureKind, longest: int) -> Array:
    """All that a model sees of a file: upright, in its own proportions, and in colour.

    A larger picture is scaled down to `longest` pixels a side.
    """
    size = np.array(appearance_of(data, known_colour=True).size, float)
    if schema.resize == "cover":
        size = np.multiply(schema.shape[:2], (size / schema.shape[:2]).min())
    height, width = np.rint(size * min(1, longest / size.max())).clip(1).astype(int).tolist()
    resize = "cover" if schema.resize == "cover" else "stretch"
    shown = PictureKind(
        shape=(height, width, 3), likelihood="", resize=resize, grey_range=schema.grey_range
    )
    return decode_picture(data, shown)
