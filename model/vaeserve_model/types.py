"""The types that every layer passes around."""

import math
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Fields = dict[str, Array]  # named results, each with one entry for each row
Json = dict[str, Any]  # such as a JSON Schema


def surely_finite(fields: Fields) -> bool:
    """A quick test. It also fails for finite values whose sum overflows."""
    total = 0.0
    for values in fields.values():  # on a few values, NumPy's cost for each call is most of it
        if values.dtype.kind == "f":
            total += sum(values.ravel().tolist()) if values.size <= 64 else float(values.sum())
    return math.isfinite(total)
