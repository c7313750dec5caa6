"""Between users' rows and the matrix that a model computes on."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vaeserve_model.data.schema import Column, ImageSchema, Schema, TableSchema, fold
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.types import Array

FLOAT32_MAX = float(np.finfo(np.float32).max)
UNIT_INTERVAL = frozenset({"bernoulli", "pixel"})  # likelihoods that take only [0, 1]
UNSEEN = -1.0

# Labels, by row and column, that a matrix cannot give back as they were written.
Verbatim = dict[tuple[int, int], Any]


class Numbers:
    """Rows of plain finite numbers, such as latent vectors."""

    dtype: type[np.floating[Any]] = np.float32
    low, high = -FLOAT32_MAX, FLOAT32_MAX
    expected = "a finite number within float32's range"
    labelled: Sequence[int] = ()  # the places of the columns that hold labels

    def __init__(self, *shape: int) -> None:
        self.shape, self.width = shape, math.prod(shape)

    def from_array(self, array: Array, gaps: bool = False) -> Array:
        if array.dtype.kind not in "biuf":
            raise InputError(f"expected an array of numbers, not of type {array.dtype.name}")
        if array.shape[1:] not in self._row_shapes:
            raise InputError(
                f"expected a list of rows with {self.width} values each, an array of shape "
                f"{('n', *self.shape)}, but got shape {array.shape}".replace("'", "")
            )
        return self.checked(array.reshape(len(array), self.width))

    def from_records(self, records: Sequence[Any], verbatim: Verbatim | None = None) -> Array:
        """Rows as JSON gives them."""
        # Nothing is allocated for a row before it has shown its width.
        rows = [self._values(index, record) for index, record in enumerate(records)]
        return self.checked(np.array(rows, np.float64).reshape(-1, self.width))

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

    def checked(self, matrix: Array) -> Array:
        # A NaN fails both comparisons.
        if matrix.size and not self.low <= float(matrix.min()) <= float(matrix.max()) <= self.high:
            wide = matrix.astype(np.float64)
            row, place = np.argwhere(~((wide >= self.low) & (wide <= self.high)))[0]
            raise RowError(
                int(row), f"value {place} is {wide[row, place]:g}; expected {self.expected}"
            )
        return np.ascontiguousarray(matrix, dtype=self.dtype)


class ImageRows(Numbers):
    low, high = 0.0, 1.0
    expected = "a pixel in [0, 1]; divide 8-bit values by 255"

    def __init__(self, schema: ImageSchema) -> None:
        super().__init__(*schema.shape)

    @cached_property
    def _row_shapes(self) -> set[tuple[int, ...]]:
        return {(self.width,), self.shape, (*self.shape, 1)}

    def from_array(self, array: Array, gaps: bool = False) -> Array:
        if array.dtype == np.uint8 and array.shape[1:] in self._row_shapes:
            return np.divide(array.reshape(len(array), self.width), 255, dtype=np.float32)
        return super().from_array(array)

    def from_data(self, data: Table | Images) -> Array:
        if isinstance(data, Table):
            return self.from_array(np.column_stack(list(data.columns.values())))
        return self.from_array(np.asarray(data.pixels))


class TableRows(Numbers):
    dtype = np.float64

    def __init__(self, schema: TableSchema) -> None:
        super().__init__(schema.width)
        self.schema = schema
        self._codes = [_Codes(column) if column.labels else None for column in schema.columns]
        self.labelled = [i for i, column in enumerate(schema.columns) if column.labels]
        self._labels = [frozenset(column.labels) for column in schema.columns]
        self.has_whole = any(column.decimals == 0 for column in schema.columns)
        self._unit = [i for i, column in enumerate(schema.columns) if column.type in UNIT_INTERVAL]
        self._markers = frozenset(map(fold, schema.missing))
        self._marker_numbers = [n for n in map(_number, schema.missing) if abs(n) <= FLOAT32_MAX]
        # Exact names come last and so win. Columns that training left out have no place.
        places = [
            *((name, None) for name in schema.ignored),
            *zip(schema.names, range(self.width), strict=True),
        ]
        self._places = {fold(name): place for name, place in places} | dict(places)

    def from_array(self, array: Array, gaps: bool = False) -> Array:
        """A column of labels holds their indices. NaN is a missing cell only with `gaps`."""
        if gaps and array.dtype.kind == "f" and np.isnan(array).any():
            absent = np.isnan(array)
            matrix = super().from_array(np.where(absent, 0, array))
            return np.where(absent.reshape(matrix.shape), np.nan, matrix)
        return super().from_array(array)

    def from_records(self, records: Sequence[Any], verbatim: Verbatim | None = None) -> Array:
        rows = []
        for row, record in enumerate(records):
            cells = self._cells(row, record)
            rows.append([self._cell(row, place, value) for place, value in enumerate(cells)])
            if verbatim is not None:
                for place in self.labelled:
                    known = cells[place] in self._labels[place]
                    if not known and not math.isnan(rows[row][place]):
                        verbatim[row, place] = cells[place]
        return self.from_array(np.array(rows, np.float64).reshape(-1, self.width), gaps=True)

    def from_data(self, data: Table | Images, verbatim: Verbatim | None = None) -> Array:
        if isinstance(data, Images):
            raise InputError("this model takes a table, not images")
        matrix = np.empty((len(data), self.width))
        for place, (name, codes) in enumerate(zip(self.schema.names, self._codes, strict=True)):
            values = data.columns[name]
            matrix[:, place] = values if codes is None else list(map(codes.__getitem__, values))
            if verbatim is not None and codes is not None:
                other = self._labels[place] | {None}
                verbatim |= {(row, place): v for row, v in enumerate(values) if v not in other}
        return self.from_array(matrix, gaps=True)

    def _cells(self, row: int, record: Any) -> Sequence[Any]:
        """A list or an object, as the list of its values in the model's order."""
        if type(record) is not dict:
            self._check_length(row, record)
            return record  # type: ignore[no-any-return]
        found = {}
        for key, value in record.items():
            place = self._places.get(key if key in self._places else fold(key), -1)
            if place == -1:
                raise RowError(row, "the model has no such column; GET /model lists them", key)
            if place in found:
                raise RowError(row, "this column is given twice", key)
            if place is not None:
                found[place] = value
        if len(found) < self.width:
            absent = next(name for i, name in enumerate(self.schema.names) if i not in found)
            raise RowError(row, "this column is absent; give null for a missing cell", absent)
        return [found[place] for place in range(self.width)]

    def to_columns(self, matrix: Array) -> dict[str, Array]:
        """Each column by name, with labels for their indices."""
        return {
            column.name: _labels_of(column, values) if column.labels else values
            for column, values in zip(self.schema.columns, matrix.T, strict=True)
        }

    def to_objects(self, matrix: Array) -> Array:
        """The same matrix as an array of Python values, with labels for their indices."""
        cells = np.empty(matrix.shape, dtype=object)
        for place, (column, values) in enumerate(
            zip(self.schema.columns, self.to_columns(matrix).values(), strict=True)
        ):
            whole = not column.labels and column.decimals == 0 and _all_whole(values)
            cells[:, place] = values.astype(np.int64) if whole else values
        return cells

    def tidy(self, matrix: Array, whole_only: bool = False) -> Array:
        """Made-up values, written as the column's real ones are."""
        for column, values in zip(self.schema.columns, matrix.T, strict=True):
            if column.decimals is not None and not (whole_only and column.decimals):
                values[:] = values.round(column.decimals) + 0.0  # no negative zero
            if column.minimum is not None:
                np.maximum(values, column.minimum, out=values)
        return matrix

    def _cell(self, row: int, place: int, value: Any) -> float:
        codes = self._codes[place]
        if value is None or (type(value) is str and fold(value) in self._markers):
            return math.nan
        number = type(value) in (int, float) and abs(value) <= FLOAT32_MAX
        if number and value in self._marker_numbers:
            return math.nan
        if codes is not None and (number or type(value) in (str, bool)):
            return codes[value]
        if number:
            return float(value)
        expected = self.expected if codes is None else "a category's label"
        problem = f"expected {expected}, or null for a missing cell, not {quote(value)}"
        raise RowError(row, problem, self.schema.names[place])

    def checked(self, matrix: Array) -> Array:
        given, matrix = matrix.dtype, np.ascontiguousarray(matrix, dtype=np.float64)
        if not _surely_within_float32(matrix):
            problem = f"{self.expected} (a missing cell is null in JSON)"
            self._refuse(matrix, ~(np.abs(matrix) <= FLOAT32_MAX), problem)
        if self._marker_numbers:
            # In a float32 array, a marker such as -999.9 was rounded like every other number.
            markers = np.array(self._marker_numbers, np.float32 if given == "f4" else np.float64)
            marked = np.isin(matrix, markers)
            marked[:, self.labelled] = False
            matrix = np.where(marked, np.nan, matrix)
        if self._unit:
            outside = np.zeros(matrix.shape, dtype=bool)
            outside[:, self._unit] = np.abs(matrix[:, self._unit] - 0.5) > 0.5
            self._refuse(matrix, outside, "a value in [0, 1]")
        return matrix

    def _refuse(self, matrix: Array, wrong: Array, expected: str) -> None:
        if wrong.any():
            row, place = np.unravel_index(wrong.argmax(), wrong.shape)
            problem = f"expected {expected}, not {matrix[row, place]:g}"
            raise RowError(int(row), problem, self.schema.names[place])


class _Codes:
    """A label's index. Letter case and spaces count only where they tell two labels apart."""

    def __init__(self, column: Column) -> None:
        exact = {label: float(index) for index, label in enumerate(column.labels)}
        self._folded = {fold(label): code for label, code in exact.items()}
        self._exact: Mapping[Any, float] = {**exact, None: math.nan}

    def __getitem__(self, value: Any) -> float:
        code = self._exact.get(value)
        if code is None:
            whole = type(value) is float and value.is_integer()
            code = self._folded.get(fold(str(int(value) if whole else value)), UNSEEN)
        return code


def rows_of(schema: Schema) -> TableRows | ImageRows:
    return TableRows(schema) if isinstance(schema, TableSchema) else ImageRows(schema)


def _labels_of(column: Column, codes: Array) -> Array:
    """None where a code is no label's index."""
    index = np.where(np.isin(codes, column.categories), codes, -1).astype(np.intp)
    return np.array([*column.labels, None], dtype=object)[index]


def _surely_within_float32(matrix: Array) -> bool:
    if matrix.size <= 64:  # NumPy's cost for each call would be most of a small request's
        return math.hypot(*matrix.ravel().tolist()) <= FLOAT32_MAX
    return bool(np.abs(matrix).max() <= FLOAT32_MAX)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _all_whole(values: Array) -> bool:
    return bool(((values == values.round()) & (np.abs(values) < 2**53)).all())
