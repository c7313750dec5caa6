"""The rows that rules are sought in: one half suggests them, and the other confirms them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vaeserve_model.data.sets import Table
from vaeserve_model.fields import DateField, Field
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Cell
from vaeserve_training.data.split import originals_of, row_hashes

MOST_ROWS, MOST_COLUMNS = 20_000, 300


@dataclass(frozen=True)
class Sample:
    fields: dict[str, Field]  # in the file's order
    rows: Values
    searched: Values  # one half of them, in random order
    held_out: Values  # the other half
    distinct: float  # the share of the rows that are no copies, and so count as evidence

    @classmethod
    def of(cls, table: Table, fields: Sequence[Field]) -> Self:
        """A row's copies stay in its half, or they would confirm any coincidence in it."""
        random, fields = np.random.default_rng(0), fields[:MOST_COLUMNS]
        if len(table) > MOST_ROWS:
            table = table.take(np.sort(random.choice(len(table), MOST_ROWS, replace=False)))
        matrix = np.column_stack([table.read(field) for field in fields])
        originals = originals_of(row_hashes(matrix), matrix.__getitem__, MOST_ROWS)
        distinct = random.permutation(np.unique(originals))
        is_held_out = np.isin(originals, distinct[len(distinct) // 2 :])
        order = random.permutation(len(matrix))
        order = order[np.argsort(is_held_out[order], kind="stable")]
        rows = {field.name: cells[order] for field, cells in zip(fields, matrix.T, strict=True)}
        half = np.sum(~is_held_out)
        return cls(
            {field.name: field for field in fields},
            rows,
            {name: cells[:half] for name, cells in rows.items()},
            {name: cells[half:] for name, cells in rows.items()},
            len(distinct) / len(matrix),
        )

    def without_rare(self, name: str) -> Self:
        """With gaps for one column's pooled or withheld labels, whose rows are not alike."""
        if not (field := self.fields[name]).labels:
            return self
        pool = getattr(field, "pool", None)

        def masked(values: Values) -> Values:
            cells = values[name]
            return {**values, name: np.where((cells < 0) | (cells == pool), np.nan, cells)}

        rows, searched, held_out = map(masked, (self.rows, self.searched, self.held_out))
        return replace(self, rows=rows, searched=searched, held_out=held_out)

    def quantities(self) -> list[Cell]:
        """The columns that arithmetic makes sense on: dates, and numbers that are not codes."""
        return [
            Cell(column=name, is_date=isinstance(field, DateField))
            for name, field in self.fields.items()
            if not field.labels
            and (field.is_ordered or len(field.levels) == 2)
            and np.fmin.reduce(self.searched[name]) < np.fmax.reduce(self.searched[name])
        ]
