"""What a result keeps of its call, so that it can become a data frame."""

from dataclasses import dataclass
from typing import Any

from vaeserve_model.data.schema import Schema
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Origin:
    schema: Schema
    x: Array | None = None  # the result's rows, before labels and dates became text
    library: str = "pandas"
    index: Any = None  # of a pandas frame that was given
    frame: Any = None  # the frame whose gaps were filled
    gaps: Array | None = None  # where they were
