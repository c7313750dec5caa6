"""Which rows count towards `--protect`. A row that was entered twice is still one person's."""

import numpy as np

from vaeserve_model.data.sets import Table
from vaeserve_model.types import Array

MOST_COPIES = 10  # a row with more is simply a common one, as an empty form is
FEWEST_LEFT = 4  # times `protect`; a smaller table needs every row


def counted_rows(table: Table, protect: int) -> Array:
    """A mask of all rows but the later copies of one.

    Where most rows repeat, the table has few different ones, and each stands for itself.
    """
    everything = np.ones(len(table), bool)
    if protect == 1:
        return everything
    groups = np.zeros(len(table), np.int64)
    for cells in table.columns.values():
        values, codes = cells.distinct()
        _, first, groups, sizes = np.unique(groups * len(values) + codes, True, True, True)
        if len(first) == len(table):
            return everything
    if len(first) < max(len(table) / 2, FEWEST_LEFT * protect):
        return everything
    counted: Array = sizes[groups] > MOST_COPIES
    counted[first] = True
    return counted
