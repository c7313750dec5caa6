"""Data in memory, as readers hand it to training and scoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from vaeserve_model.types import Array


@dataclass(frozen=True)
class Table:
    """Named columns of one length.

    A column is float64 with NaN for a gap, or an object array of `str` with None for a gap.
    """

    columns: Mapping[str, Array]
    unusable: Mapping[str, str] = field(default_factory=dict)  # name -> why, such as "dates"

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


@dataclass(frozen=True)
class Images:
    """[count, height, width] or [count, height, width, channels], perhaps a memory map.

    uint8 pixels run from 0 to 255, and those of any other type from 0 to 1.
    """

    pixels: Array
    resize: Literal["none", "cover"] = "none"
    grey_range: tuple[int, int] | None = None  # the 16-bit values that became 0 and 255

    def __len__(self) -> int:
        return len(self.pixels)
