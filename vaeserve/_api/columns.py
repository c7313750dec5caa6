"""Results as named columns, which a data frame and a file lay out alike."""

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from vaeserve_model.types import Fields

LEADING = ("p_value", "anomaly_score", "reason")  # what users act on, which comes first


def flattened(fields: Fields, names: Sequence[str] = (), by_column: Container[str] = ()) -> Fields:
    """One for each value of a row, such as `mean.0` or, if it is `by_column`, `surprise.age`."""
    columns = {}
    for field, values in ({k: fields[k] for k in LEADING if k in fields} | fields).items():
        if values.ndim == 1:
            columns[field] = values
        else:
            each = values.reshape(len(values), math.prod(values.shape[1:])).T
            pairs = zip((field in by_column and names) or range(len(each)), each, strict=True)
            columns |= {f"{field}.{name}": cells for name, cells in pairs}
    return columns


def with_draw_numbers(columns: dict[str, Any], rows: int, draws: int) -> dict[str, Any]:
    """A first column counts each row's completions."""
    return {unused_name("draw", columns): np.tile(np.arange(1, draws + 1), rows)} | columns


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"_{name}"
    return name
