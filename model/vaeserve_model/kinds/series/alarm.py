"""The anomaly score of a series. This module needs torch."""

from collections import Counter

import torch
from torch import Tensor, nn

from vaeserve_model.kinds.series.window_table import WindowTable
from vaeserve_model.nn.alarms.neighbourhoods import Coordinates, standardised
from vaeserve_model.nn.alarms.table import TableAlarm
from vaeserve_model.nn.likelihoods.base import Scaling

RANGE_LENGTH = 0.25  # shared among the axes of the columns' ranges, where a summary's is 1
CELL_WEIGHT, MOST_IMPROBABILITY = 0.5, 3.0


class SeriesAlarm(TableAlarm):
    """The distance, plus how improbable the window or its worst cell is, up to a limit.

    Without the limit, a level that has only drifted, which is very improbable, would outrank
    real faults. Without the worst cell, one wrong reading would be lost in a long window.
    """

    def _combined(self, parts: Tensor) -> Tensor:
        improbability = parts[:, 0].maximum(CELL_WEIGHT * parts[:, 2])
        return parts[:, 1] + improbability.clamp(max=MOST_IMPROBABILITY)


class WindowCoordinates(Coordinates):
    """A table's, with one more axis for each column's range in the window.

    That alone is not compressed, so a fresh change lies further out than a level that has settled.
    """

    def __init__(self, rows: Tensor, table: WindowTable, units: Tensor) -> None:
        """`units` are NaN for the features that are measured in their own spread."""
        super().__init__(rows, table.features)
        self.scaling.spread.copy_(units.where(~units.isnan(), self.scaling.spread))
        # A column's whole steps are noisy, so together they count as one of its summaries.
        steps = Counter((part.column, part.of) for part in table.parts if part.kind == "cell")
        shares = [1 / steps[p.column, p.of] if p.kind == "cell" else 1.0 for p in table.parts]
        lengths = torch.tensor(shares).sqrt()
        lengths[list(table.unjudged)] = 0
        self.length.mul_(lengths[self.owner])
        self.highest, self.lowest = (
            nn.Buffer(torch.tensor([part.kind == kind for part in table.parts]).nonzero()[:, 0])
            for kind in ("highest", "lowest")
        )
        self.of_ranges = Scaling(self._ranges(rows)) if len(self.highest) else None

    @property
    def owners(self) -> Tensor:
        return torch.cat([self.owner, self.highest])

    def forward(self, x: Tensor) -> Tensor:
        point = super().forward(x)
        if self.of_ranges is None:
            return point
        ranges = standardised(self.of_ranges, self._ranges(x))
        return torch.cat([point, RANGE_LENGTH / len(self.highest) * ranges], 1)

    def _ranges(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.highest) - x.index_select(1, self.lowest)
