"""Arrays of pictures of any size, which are scaled as picture files are."""

import numpy as np
from PIL import Image

from vaeserve_model.kinds.picture.rows import PictureRows
from vaeserve_model.types import Array

LEAST_SIDE = 8  # so that the colours of one picture are never taken for the columns of many
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow turns colour to grey


class ScaledRows(PictureRows):
    def fitted(self, array: Array) -> Array:
        if array.shape[1:] in self._row_shapes or not are_pictures(array.shape):
            return array
        if array.dtype != np.uint8:  # scaling would hide a pixel that is out of range
            array = PictureRows(*array.shape[1:]).from_array(array).reshape(array.shape)
        rows = np.empty((len(array), *self.shape), array.dtype)
        for row, picture in zip(rows, array, strict=True):
            row[:] = scaled(picture, self.shape)
        return rows


def are_pictures(shape: tuple[int, ...]) -> bool:
    """Whether an array is [count, height, width], perhaps with an axis of 1 or 3 colours."""
    return len(shape) > 2 and shape[3:] in ((), (1,), (3,)) and min(shape[1:3]) >= LEAST_SIDE


def scaled(picture: Array, shape: tuple[int, ...]) -> Array:
    """All of one picture, grey or colour, in another shape. Bytes stay bytes."""
    size, is_colour, wants_colour = (shape[1], shape[0]), picture.shape[2:] == (3,), len(shape) == 3
    picture = picture if is_colour else picture.reshape(picture.shape[:2])
    if picture.dtype == np.uint8:
        image = Image.fromarray(picture).convert("RGB" if wants_colour else "L")
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS))
    picture = picture.astype(np.float32)
    planes = np.atleast_3d(picture @ LUMA if is_colour and not wants_colour else picture)
    resized = [
        np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS)).clip(0, 1)
        for plane in np.moveaxis(planes, 2, 0)
    ]
    return np.broadcast_to(np.dstack(resized), shape) if wants_colour else resized[0]
