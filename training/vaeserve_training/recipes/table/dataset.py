"""A table to train on."""

from functools import cached_property

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.fields import LabelField
from vaeserve_model.fields.category import Category
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import PlainDataset
from vaeserve_training.fields.copies import counted_rows


class TableDataset(PlainDataset):
    def __init__(self, table: Table, schema: Kind, seed: int) -> None:
        super().__init__(table, schema, seed)
        self._table = table
        self._counted = counted_rows(table, max(field.protect for field in schema.fields))
        self.distinct = self.distinct[self._counted[self.distinct]]

    def scaling_rows(self) -> Array:
        """The copies of one row must not make its values seem frequent."""
        rows = super().scaling_rows()
        counted: Array = rows[self._counted[rows]]
        return counted if len(counted) else rows

    def as_fresh(self, rows: Array) -> Array:
        """A label that only one row has would be unseen, had the file lacked that row."""
        rows = rows.copy()
        for place, lone in self._lone_labels.items():
            column, cells = self.schema.fields[place], rows[:, place]
            for row in np.flatnonzero(np.isin(cells, lone)):
                if isinstance(column, LabelField):
                    own = int(cells[row])
                    cells[row] = column.unseen_code(column.labels[own], besides=own)
                else:
                    cells[row] = column.categories[0] - 1
        return rows

    @property
    def novelty(self) -> dict[str, float]:
        """Labels that are withheld, or seen only once, suggest that unknown ones will come."""
        rows = {self.schema.names[place]: 1 for place in self._lone_labels}
        for column in self.schema.fields:
            if isinstance(column, Category) and column.withheld:
                unseen = column.unseen(self._table.read(column)[self.distinct])
                rows |= {} if unseen is None else {column.name: len(unseen)}
        return {name: 0.5 * count / len(self.distinct) for name, count in rows.items()}

    @cached_property
    def _lone_labels(self) -> dict[int, Array]:
        """By the column's place, the categories that only one row has. `--protect` leaves none."""
        found = {}
        for place, column in enumerate(self.schema.fields):
            if column.categories and column.protect == 1:
                cells = self._table.read(column)[self.distinct]
                values, counts = np.unique(cells, return_counts=True)
                if len(lone := values[(counts == 1) & ~np.isnan(values)]):
                    found[place] = lone
        return found
