"""Results as named columns, which a data frame and a CSV file lay out alike."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from vaeserve_model.types import Fields


def flattened(fields: Fields, names: Sequence[str] = (), by_column: Container[str] = ()) -> Fields:
    """One for each value of a row, such as `mean.0` or, if it is `by_column`, `surprise.age`."""
    columns = {}
    for field, values in fields.items():
        if values.ndim == 1:
            columns[field] = values
        else:
            each = values.reshape(len(values), -1).T
            pairs = zip((field in by_column and names) or range(len(each)), each, strict=True)
            columns |= {f"{field}.{name}": cells for name, cells in pairs}
    return columns


def with_draw_numbers(columns: dict[str, Any], rows: int, draws: int) -> dict[str, Any]:
    """A first column counts each row's completions, under a name that no other has."""
    name = "draw"
    while name in columns:
        name = f"_{name}"
    return {name: np.tile(np.arange(1, draws + 1), rows)} | columns
