"""What a result keeps of its call, so that it can become a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vaeserve_model.data.schema import Schema
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class Origin:
    schema: Schema
    x: Array | None = None  # the result's rows, before labels and dates became text
    library: str = "pandas"
    index: Any = None  # of a pandas frame that was given
    frame: Any = None  # the frame whose gaps were filled
    gaps: Array | None = None  # where they were


def flattened(fields: Fields, names: Sequence[str] = ()) -> Fields:
    """A column for each value of a row, such as `surprise.age` or, with no names, `mean.0`."""
    columns = {}
    for field, values in fields.items():
        if values.ndim == 1:
            columns[field] = values
        else:
            each = values.reshape(len(values), -1).T
            pairs = zip(names or range(len(each)), each, strict=True)
            columns |= {f"{field}.{name}": cells for name, cells in pairs}
    return columns
