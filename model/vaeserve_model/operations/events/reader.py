"""Reads the rows of a series, and keeps each one's time and series as they were written."""

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.kinds.series.kind import SeriesKind
from vaeserve_model.kinds.table.rows import Given, TableRows
from vaeserve_model.types import Array


class LabelledRows(TableRows):
    """Those cells go into the notes' `written`."""

    def __init__(self, schema: SeriesKind) -> None:
        series, markers = schema.series, (schema.missing, schema.keep)
        super().__init__(schema.columns, schema.ignored, *markers, series.key, schema.texts)
        self._kept = [self.names.index(name) for name in (series.time, series.key) if name]

    def _finished(self, matrix: Array, notes: Notes | None, given: Given) -> Array:
        for place in self._kept if notes else ():
            assert notes
            column, codes = self.columns[place], matrix[:, place]
            cells = np.fromiter(given(place, np.arange(len(matrix))), object, len(matrix))
            if column.is_coded:  # an array holds a label's index, and a date's seconds
                is_code = cells == codes
                cells[is_code] = column.write(codes[is_code])
            cells[np.isnan(codes)] = None
            notes.written.setdefault(column.name, []).extend(cells)
        return super()._finished(matrix, notes, given)
