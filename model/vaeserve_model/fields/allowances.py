"""What training would call wrong, but `calibrate` found to have become ordinary.

The networks give such a cell an extreme score. If that stood, the few rows that have one would use
up the whole share that may alert, and hide every real fault.
"""

import numpy as np
from pydantic import Field

from vaeserve_model.frozen import Frozen
from vaeserve_model.types import Array

COMMON, FEWEST_COMMON = 0.03, 10  # a share of the rows, and a number of them


def is_common(share: float, rows: int) -> bool:
    """Whether what a share of so many rows had is too frequent to alert on."""
    return share >= COMMON and round(share * rows) >= FEWEST_COMMON


class WiderRange(Frozen):
    """A number within `now` is judged as the nearest one within `trained`.

    One that lies beyond `now` is judged as if it lay as far beyond `trained`.
    """

    place: int
    trained: tuple[float, float]
    now: tuple[float, float]


class NewValues(Frozen):
    """Codes of labels, or levels, that are judged as a gap is."""

    place: int
    values: tuple[float, ...]


class Allowances(Frozen):
    """Places are among the modelled columns."""

    waived: tuple[int, ...] = Field((), description="The checks that no row is held to.")
    ranges: tuple[WiderRange, ...] = ()
    labels: tuple[NewValues, ...] = ()
    rounded: tuple[int, ...] = Field((), description="Once whole numbers, now with fractions.")

    @property
    def excuses_cells(self) -> bool:
        return bool(self.ranges or self.labels or self.rounded)

    def excused(self, x: Array) -> Array:
        """Modelled rows as the anomaly score sees them. With nothing to excuse, `x` itself."""
        if not self.excuses_cells:
            return x
        x = x.copy()
        for wider in self.ranges:
            cells = x[:, wider.place]
            cells[:] = cells.clip(*wider.trained) + (cells - cells.clip(*wider.now))
        for new in self.labels:
            cells = x[:, new.place]
            cells[np.isin(cells, new.values)] = np.nan
        x[:, self.rounded] = x[:, self.rounded].round()
        return x
