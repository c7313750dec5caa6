"""Arrays of pictures of any size, which are scaled as picture files are."""

import numpy as np
from PIL import Image

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.rows import Numbers
from vaeserve_model.errors import InputError
from vaeserve_model.kinds.picture.rows import PictureRows
from vaeserve_model.types import Array

LEAST_SIDE = 8  # so that the colours of one picture are never taken for the columns of many
MOST_SCALED_VALUES = 2**28  # that an array may grow to
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow turns colour to grey


class ScaledRows(PictureRows):
    def scales(self, shape: tuple[int, ...]) -> bool:
        return shape[1:] not in self._row_shapes and are_pictures(shape)

    def from_array(self, array: Array, gaps: bool = False, notes: Notes | None = None) -> Array:
        if not self.scales(array.shape):
            return super().from_array(array)
        if array.size < len(array) * self.width > MOST_SCALED_VALUES:
            most = MOST_SCALED_VALUES // self.width
            raise InputError(f"at most {most:,} pictures can be enlarged at once; give fewer")
        if array.dtype != np.uint8:
            array = self._checked(Numbers(*array.shape[1:])._flat(array)).reshape(array.shape)
        rows = np.empty((len(array), *self.shape), array.dtype)
        for row, picture in zip(rows, array, strict=True):
            row[:] = scaled(picture, self.shape)
        return super().from_array(rows)


def are_pictures(shape: tuple[int, ...]) -> bool:
    """Whether an array is [count, height, width], perhaps with an axis of 1 or 3 colours."""
    return len(shape) > 2 and shape[3:] in ((), (1,), (3,)) and min(shape[1:3]) >= LEAST_SIDE


def scaled(picture: Array, shape: tuple[int, ...]) -> Array:
    """All of one picture, grey or colour, in another shape. Bytes stay bytes."""
    size, is_colour = (shape[1], shape[0]), picture.shape[2:] == (3,)
    picture, wants_colour = picture if is_colour else picture.reshape(picture.shape[:2]), shape[2:]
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
