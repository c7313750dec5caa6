"""Pictures as arrays, or as JSON gives them."""

from functools import cached_property

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.rows import Codec
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array


class PictureRows(Codec):
    low, high = 0.0, 1.0
    expected = "a pixel in [0, 1]; divide 8-bit values by 255"

    @cached_property
    def _row_shapes(self) -> set[tuple[int, ...]]:
        return {(self.width,), self.shape, (*self.shape, 1)}

    def from_array(self, array: Array, gaps: bool = False, notes: Notes | None = None) -> Array:
        if array.dtype == np.uint8 and array.shape[1:] in self._row_shapes:
            return np.divide(array.reshape(len(array), self.width), 255, dtype=np.float32)
        return super().from_array(array)

    def from_data(self, data: Table | Images, notes: Notes | None = None) -> Array:
        if not isinstance(data, Images):
            raise InputError("this model takes images, not a table")
        return self.from_array(np.asarray(data.pixels))
