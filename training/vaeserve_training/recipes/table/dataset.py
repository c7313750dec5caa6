"""A table to train on."""

from functools import cached_property

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Table
from vaeserve_model.fields import LabelField
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import PlainDataset


class TableDataset(PlainDataset):
    def __init__(self, table: Table, schema: Kind, seed: int) -> None:
        super().__init__(table, schema, seed)
        self._table = table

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
        """Labels seen only once suggest that new ones will come, each about half as likely."""
        return {self.schema.names[place]: 0.5 / len(self.distinct) for place in self._lone_labels}

    @cached_property
    def _lone_labels(self) -> dict[int, Array]:
        """By the column's place, the categories that only one row has."""
        found = {}
        for place, column in enumerate(self.schema.fields):
            if column.categories:
                cells = self._table.read(column)[self.distinct]
                values, counts = np.unique(cells, return_counts=True)
                if len(lone := values[(counts == 1) & ~np.isnan(values)]):
                    found[place] = lone
        return found
