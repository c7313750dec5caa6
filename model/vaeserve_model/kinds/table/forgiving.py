"""A table's rows, read to the end whatever is wrong with them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from vaeserve_model.cells.conventions import BadCell, Cells, Conventions
from vaeserve_model.cells.findings import Findings
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import RowError
from vaeserve_model.fields import Field
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.kinds.table.rows import TableRows
from vaeserve_model.types import Array


class ForgivingRows(TableRows):
    """What cannot be read becomes a gap, and goes into the notes' `findings`.

    So do the cells of the columns that training left out, and which columns there were.
    """

    def __init__(self, schema: Tabular, decimal: str | None = None) -> None:
        markers, key = (schema.missing, schema.keep), schema.codec.key
        super().__init__(schema.columns, schema.ignored, *markers, key, schema.texts)
        self._conventions = replace(self._conventions, mark=decimal)
        self._texts = {field.name: field for field in schema.texts if field.role != "ignored"}
        self._places_of = lru_cache(4096)(self._names.find)  # every record spells a name alike

    def from_array(self, array: Array, gaps: bool = False, notes: Notes | None = None) -> Array:
        findings = self._start(notes)
        findings.present.update(self.names)
        if array.ndim == 2 and self._is_whole(array.shape[1]):
            findings.present.update(self._whole_names)
            for name, field in self._texts.items():
                cells = array[:, self._whole_names.index(name)].tolist()
                texts = (field.read(cell, self._conventions) for cell in cells)
                findings.texts[name].update(enumerate(texts, self._notes.first_row))
        return super().from_array(array, gaps, notes)

    def from_records(self, records: Sequence[Any], notes: Notes | None = None) -> Array:
        self._start(notes)
        return super().from_records(records, notes)

    def from_data(self, data: Table | Images, notes: Notes | None = None) -> Array:
        """The table may lack any column, and has those that are not modelled under any names."""
        findings = self._start(notes)
        if not isinstance(data, Table):
            return super().from_data(data, notes)
        data = replace(data, conventions=self._conventions_of(data))
        findings.present.update(data.columns.keys() & self.names)
        for name in (name for name in data.columns if name not in self.names):
            place = self._place_of(name)
            if place is None or self._all_names[place] in findings.present:
                findings.add_unknown(name)
                continue
            findings.present.add(known := self._all_names[place])
            if field := self._texts.get(known):
                values, codes = data.columns[name].distinct()
                texts = np.array([field.read(cell, data.conventions) for cell in values], object)
                findings.texts[known] = dict(enumerate(texts[codes].tolist()))
        matrix = super().from_data(data, notes)
        for row, problem in data.broken.items():
            self._add(row, None, problem)
            matrix[row] = np.nan
        return matrix

    def _start(self, notes: Notes | None) -> Findings:
        self._notes = notes or Notes()
        self._findings = self._notes.findings = self._notes.findings or Findings()
        return self._findings

    def _add(self, row: int, column: str | None, problem: str) -> None:
        self._findings.add_unreadable(self._notes.first_row + row, column, problem)

    def _place_of(self, name: str) -> int | None:
        places = self._places_of(name)
        return places[0] if len(places) == 1 else None

    def _cells(self, row: int, record: Any, notes: Notes | None) -> Sequence[Any]:
        if type(record) is list and self._is_whole(len(record)):
            record = dict(zip(self._whole_names, record, strict=True))
        if type(record) is dict:
            return self._named_cells(row, record)
        self._findings.present.update(self.names)
        try:
            return super()._cells(row, record, notes)
        except RowError as error:
            self._add(row, None, error.problem)
            return [None] * self.width

    def _named_cells(self, row: int, record: dict[str, Any]) -> Sequence[Any]:
        findings, found = self._findings, dict[str, Any]()
        for key, cell in record.items():
            place = self._place_of(key)
            name = None if place is None else self._all_names[place]
            # Of two spellings of one name, the exact one counts, or else the first.
            if name is None or name in found or (name != key and name in record):
                findings.add_unknown(key)
            else:
                found[name] = cell
        findings.present.update(found)
        for name, field in self._texts.items():
            text = field.read(found.get(name), self._conventions)
            findings.texts[name][self._notes.first_row + row] = text
        return list(map(found.get, self.names))

    def _read(self, row: int, cells: Sequence[Any]) -> list[float]:
        values = [math.nan] * self.width
        for place, cell in enumerate(cells):
            if cell is not None:
                try:
                    values[place] = self.columns[place].read(cell, self._conventions)
                except BadCell as error:
                    self._add(row, self.names[place], str(error))
        return values

    def _read_column(self, data: Table, column: Field) -> Array:
        cells = data.columns[column.name]
        try:
            return column.read_all(cells, data.conventions)
        except RowError:
            readable = self._readable_rows(cells, column, data.conventions)
        values = np.full(len(cells), np.nan)
        values[readable] = column.read_all(cells.take(readable), data.conventions)
        return values

    def _readable_rows(self, cells: Cells, column: Field, conventions: Conventions) -> Array:
        values, codes = cells.distinct()
        problems = {}
        for code, value in enumerate(values):
            try:
                column.read(None if value != value else value, conventions)
            except BadCell as error:
                problems[code] = str(error)
        return np.flatnonzero(~self._report(column, codes, problems))

    def _with_seconds(self, matrix: Array) -> Array:
        with suppress(RowError):
            return super()._with_seconds(matrix)
        matrix = matrix.copy()
        for place, column in self._dated_by_digits:
            values, codes = np.unique(matrix[:, place], return_inverse=True)
            problems = {}
            for code in range(len(values)):
                try:
                    column.from_numbers(values[[code]], self._conventions)
                except RowError as error:
                    problems[code] = error.problem
            matrix[self._report(column, codes, problems), place] = np.nan
        return super()._with_seconds(matrix)

    def _report(self, column: Field, codes: Array, problems: dict[int, str]) -> Array:
        """Which rows have one of the column's distinct values that cannot be read."""
        is_bad = np.isin(codes, list(problems))
        for row in np.flatnonzero(is_bad).tolist():
            self._add(row, column.name, problems[codes[row]])
        return is_bad

    def _without(self, matrix: Array, wrong: Array, expected: str) -> Array:
        for row, place in zip(*np.nonzero(wrong), strict=True):
            problem = f"expected {expected}, not {matrix[row, place]:g}"
            self._add(int(row), self.names[place], problem)
        return np.where(wrong, np.nan, matrix)
