"""A table's rows, as records, named columns or an array. Each `Field` converts its own cells."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vaeserve_model.cells.conventions import FLOAT32_MAX, BadCell, Conventions
from vaeserve_model.cells.floats import widened
from vaeserve_model.cells.notes import Notes
from vaeserve_model.cells.spelling import EXACT, Lookup, loose_name
from vaeserve_model.data.rows import Codec
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.text import TextField, file_order
from vaeserve_model.types import Array

Given = Callable[[int, Array], Iterable[Any]]  # one column's cells in some rows, as they arrived


class TableRows(Codec):
    dtype = np.float64

    def __init__(
        self,
        columns: Sequence[Field],
        ignored: tuple[str, ...],
        missing: tuple[str, ...],
        keep: tuple[str, ...],
        key: str | None = None,
        texts: Sequence[TextField] = (),
    ) -> None:
        """`key` is the column that tells series apart, in which a new label is ordinary."""
        super().__init__(len(columns))
        self.columns, self.names, self.key = columns, [column.name for column in columns], key
        placed = list(enumerate(columns))
        self.textual = [place for place, column in placed if column.is_text]
        self.all_floats = not any(column.is_text or column.is_whole for column in columns)
        self._coded = [place for place, column in placed if column.is_coded]
        self._categorical = [
            (at, own) for at, own in placed if own.categories and not own.date_part
        ]
        self._dated_by_digits = [
            (place, column)
            for place, column in placed
            if isinstance(column, DateField) and column.calendar.is_digits
        ]
        self._optional = [place for place, column in placed if column.may_be_absent]
        self._unit = [place for place, column in placed if column.traits.unit_interval]
        self._conventions = Conventions(missing, keep)
        self._all_names = (*self.names, *ignored)
        self._names = Lookup(self._all_names, loose_name)
        # A row may also have all the file's columns, as a sample does.
        self._whole_names = file_order(self.names, texts)
        self._modelled_places = np.flatnonzero(np.isin(self._whole_names, self.names)).tolist()

    def from_array(self, array: Array, gaps: bool = False, notes: Notes | None = None) -> Array:
        """A column of labels holds their indices. NaN is a missing cell only with `gaps`."""
        if array.ndim == 2 and self._is_whole(array.shape[1]):
            array = array[:, self._modelled_places]
        array = self._flat(array)
        matrix = np.ascontiguousarray(array) if array.dtype == np.float64 else widened(array)
        if not _surely_within_float32(matrix):
            wrong = np.abs(matrix) > FLOAT32_MAX if gaps else ~(np.abs(matrix) <= FLOAT32_MAX)
            expected = f"{self.expected} (a missing cell is null in JSON)"
            matrix = self._without(matrix, wrong, expected)
        if self._conventions.marker_numbers:
            marked = self._conventions.marked(array)
            marked[:, self._coded] = False
            matrix = np.where(marked, np.nan, matrix)
        given = matrix if array.dtype.kind == "f" else array
        if self._dated_by_digits:
            matrix = self._with_seconds(matrix)
        return self._finished(matrix, notes, lambda place, rows: given[rows, place].tolist())

    def from_records(self, records: Sequence[Any], notes: Notes | None = None) -> Array:
        cells = [self._cells(row, record, notes) for row, record in enumerate(records)]
        matrix = np.array([self._read(*pair) for pair in enumerate(cells)], np.float64)
        return self._finished(
            matrix.reshape(-1, self.width), notes, lambda at, rows: [cells[row][at] for row in rows]
        )

    def from_cells(self, given: object, notes: Notes) -> Array:
        if type(given) is not dict or not given:
            raise InputError('`given` is an object of columns and values, such as {"age": 40}')
        try:
            found = self._by_place(0, given)
            [row] = self.from_records([list(map(found.get, range(self.width)))], notes)
        except RowError as error:
            raise InputError(f"`given`{str(error).removeprefix('row 0')}") from None
        for place in found:
            if place >= self.width or np.isnan(row[place]):
                name = self._all_names[place]
                cause = "training left it out" if place >= self.width else "its value is a gap"
                raise InputError(f"`given`, column {quote(name)}: {cause}, so it is no condition")
        return row  # type: ignore[no-any-return]

    def from_data(self, data: Table | Images, notes: Notes | None = None) -> Array:
        """The table has the model's columns under the model's names, but perhaps not its dates."""
        if not isinstance(data, Table):
            raise InputError("this model takes a table, not images")
        data = replace(data, conventions=self._conventions_of(data))
        matrix = np.full((len(data), self.width), np.nan)
        for place, column in enumerate(self.columns):
            if column.name in data.columns:
                matrix[:, place] = self._read_column(data, column)

        def given(place: int, rows: Array) -> Iterable[Any]:
            values, codes = data.columns[self.names[place]].take(rows).distinct()
            return map(values.__getitem__, codes)

        return self._finished(matrix, notes, given)

    def to_objects(self, matrix: Array) -> Array:
        flat = matrix.reshape(-1, self.width)  # it may hold several completions of each row
        cells = np.empty(flat.shape, dtype=object)
        for place, column in enumerate(self.columns):
            cells[:, place] = values = column.write(flat[:, place])
            if column.is_whole and not column.is_text:
                whole = (values == values.round()) & (np.abs(values) < EXACT)
                cells[whole, place] = values[whole].astype(np.int64)
        return cells.reshape(matrix.shape)

    def tidy(self, matrix: Array, whole_only: bool = False) -> Array:
        for column, values in zip(self.columns, matrix.T, strict=True):
            values[:] = column.tidy(values, whole_only)
        return matrix

    def _is_whole(self, length: int) -> bool:
        """Whether a row of this length also has the columns that training left out."""
        return self.width < length == len(self._whole_names)

    def _conventions_of(self, data: Table) -> Conventions:
        ours, theirs = self._conventions, data.conventions
        missing, keep = ours.missing + theirs.missing, ours.keep + theirs.keep
        return replace(theirs, missing=missing, keep=keep, mark=theirs.mark or ours.mark)

    def _read_column(self, data: Table, column: Field) -> Array:
        return data.read(column)

    def _with_seconds(self, matrix: Array) -> Array:
        matrix = matrix.copy()
        for place, column in self._dated_by_digits:
            try:
                matrix[:, place] = column.from_numbers(matrix[:, place], self._conventions)
            except RowError as error:
                raise RowError(error.row, error.problem, column.name) from None
        return matrix

    def _cells(self, row: int, record: Any, notes: Notes | None) -> Sequence[Any]:
        """A list or an object, as the list of its values in the model's order."""
        if type(record) is list and self._is_whole(len(record)):
            return [record[place] for place in self._modelled_places]
        if type(record) is not dict:
            self._check_length(row, record)
            return record  # type: ignore[no-any-return]
        found = self._by_place(row, record)
        for place in self._optional:
            if place not in found:
                found[place] = None
                if notes:
                    notes.absent[self.names[place]] += 1
        try:
            return [found[place] for place in range(self.width)]
        except KeyError as absent:
            problem = "this column is absent; give null for a missing cell"
            raise RowError(row, problem, self.names[absent.args[0]]) from None

    def _by_place(self, row: int, record: dict[str, Any]) -> dict[int, Any]:
        found = {}
        for key, value in record.items():
            places = self._names.find(key)
            if len(places) != 1:
                problem = "has several columns like this" if places else "has no such column"
                raise RowError(row, f"the model {problem}; GET /model lists them", key)
            if places[0] in found:
                raise RowError(row, "this column is given twice", key)
            found[places[0]] = value
        return found

    def _read(self, row: int, cells: Sequence[Any]) -> list[float]:
        values = []
        for column, cell in zip(self.columns, cells, strict=True):
            try:
                values.append(column.read(cell, self._conventions))
            except BadCell as error:
                raise RowError(row, str(error), column.name) from None
        return values

    def _finished(self, matrix: Array, notes: Notes | None, given: Given) -> Array:
        """The checks and the notes that rows get however they came."""
        if self._unit:
            outside = np.zeros(matrix.shape, dtype=bool)
            outside[:, self._unit] = np.abs(matrix[:, self._unit] - 0.5) > 0.5
            matrix = self._without(matrix, outside, "a value in [0, 1]")
        if notes:
            notes.key = self.key
            for place, column in self._categorical:
                if (rows := column.unseen(matrix[:, place])) is not None:
                    cells = list(given(place, rows))
                    notes.add_unseen(column.name, cells)
                    for row, cell in zip(rows.tolist(), cells, strict=True):
                        if cell != matrix[row, place]:  # an array's index is no label
                            notes.labels[notes.first_row + row, column.name] = cell
            if notes.echo:
                self._keep_verbatim(matrix, notes, given)
        return matrix

    def _keep_verbatim(self, matrix: Array, notes: Notes, given: Given) -> None:
        for place in self.textual:
            if not len(rows := np.flatnonzero(~np.isnan(matrix[:, place]))):
                continue  # a column of dates may even be absent
            codes = matrix[rows, place]
            column = self.columns[place]
            cells = zip(rows.tolist(), given(place, rows), column.write(codes), codes, strict=True)
            for row, cell, written, code in cells:
                is_code = column.is_coded and cell == code and type(cell) is not bool
                if cell != written and not is_code:  # an array's index is no label
                    notes.verbatim[notes.first_row + row, place] = cell
        for row, place in np.argwhere(np.abs(matrix) >= EXACT).tolist():
            [cell] = given(place, np.array([row]))
            if str(cell).strip().lstrip("+-").isdecimal() and int(cell) != float(cell):
                problem = f"{quote(cell)} has more digits than a number keeps, so it would change"
                raise RowError(row, problem, self.names[place])

    def _without(self, matrix: Array, wrong: Array, expected: str) -> Array:
        """The matrix with no wrong cell. A strict reader has only one way to that."""
        if wrong.any():
            row, place = divmod(int(wrong.argmax()), self.width)
            problem = f"expected {expected}, not {matrix[row, place]:g}"
            raise RowError(row, problem, self.names[place])
        return matrix


def _surely_within_float32(matrix: Array) -> bool:
    if matrix.size <= 64:  # NumPy's cost for each call would be most of a small request's
        return math.hypot(*matrix.ravel().tolist()) <= FLOAT32_MAX
    return bool(np.abs(matrix).max() <= FLOAT32_MAX)
