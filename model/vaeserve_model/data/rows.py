"""Between users' rows and the matrix that a model computes on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vaeserve_model.cells.conventions import FLOAT32_MAX
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.types import Array


class Numbers:
    """Rows of plain finite numbers, such as latent vectors."""

    dtype: type[np.floating[Any]] = np.float32
    low, high = -FLOAT32_MAX, FLOAT32_MAX
    expected = "a finite number within float32's range"
    textual: Sequence[int] = ()  # the places of those that hold labels or dates
    all_floats = True  # `to_objects` would change nothing

    def __init__(self, *shape: int) -> None:
        self.shape, self.width = shape, math.prod(shape)

    def from_array(self, array: Array, gaps: bool = False, notes: Notes | None = None) -> Array:
        return self._checked(self._flat(array))

    def fitted(self, array: Array) -> Array:
        """Pictures of another size at this one, if the model allows that.

        It is for the caller's own process: in a service, a small request could grow without bound.
        """
        return array

    def from_records(self, records: Sequence[Any], notes: Notes | None = None) -> Array:
        """Rows as JSON gives them."""
        # Nothing is allocated for a row before it has shown its width.
        rows = [self._values(index, record) for index, record in enumerate(records)]
        return self._checked(np.array(rows, np.float64).reshape(-1, self.width))

    def to_objects(self, matrix: Array) -> Array:
        """The rows as their user writes them: with labels, and whole numbers as such."""
        return matrix

    def tidy(self, matrix: Array, whole_only: bool = False) -> Array:
        """Made-up values, rounded in place as real ones are."""
        return matrix

    def _flat(self, array: Array) -> Array:
        if array.dtype.kind not in "biuf":
            raise InputError(f"expected an array of numbers, not of type {array.dtype.name}")
        if array.shape[1:] not in self._row_shapes:
            raise InputError(
                f"expected a list of rows with {self.width} values each, an array of shape "
                f"{('n', *self.shape)}, but got shape {array.shape}".replace("'", "")
            )
        return array.reshape(len(array), self.width)

    @cached_property
    def _row_shapes(self) -> set[tuple[int, ...]]:
        return {(self.width,), self.shape}

    def _values(self, row: int, record: Any) -> Sequence[Any]:
        values = record
        for size in self.shape[1:]:
            if type(values) is list and all(type(v) is list and len(v) == size for v in values):
                values = [value for inner in values for value in inner]
        self._check_length(row, values)
        for place, value in enumerate(values):
            if type(value) not in (int, float) or abs(value) > FLOAT32_MAX:
                raise RowError(row, f"value {place} is {quote(value)}; expected {self.expected}")
        return values  # type: ignore[no-any-return]

    def _check_length(self, row: int, values: Any) -> None:
        if type(values) is not list:
            raise RowError(
                row, f"expected a list of {self.width} values, not {quote(values)}; "
                "send a list of rows, also for one row",
            )  # fmt: skip
        if len(values) != self.width:
            raise RowError(row, f"expected {self.width} values, got {len(values)}")

    def _checked(self, matrix: Array) -> Array:
        # A NaN fails both comparisons.
        if matrix.size and not self.low <= float(matrix.min()) <= float(matrix.max()) <= self.high:
            wide = matrix.astype(np.float64)
            row, place = np.argwhere(~((wide >= self.low) & (wide <= self.high)))[0]
            raise RowError(
                int(row), f"value {place} is {wide[row, place]:g}; expected {self.expected}"
            )
        return np.ascontiguousarray(matrix, dtype=self.dtype)


class Codec(Numbers, ABC):
    """Rows of a kind of data."""

    @abstractmethod
    def from_data(self, data: Table | Images, notes: Notes | None = None) -> Array:
        """Rows as a reader of files gives them."""

    def from_cells(self, given: object, notes: Notes) -> Array:
        """One row, from an object of some of its cells."""
        raise InputError("option 'given' needs a model of a table")


def random_part(rows: Array, count: int) -> Array:
    """A file's rows may be sorted or go in a cycle, so its first few would not be typical."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]
