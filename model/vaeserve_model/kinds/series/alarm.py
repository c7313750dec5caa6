"""The anomaly score of a series. This module needs torch."""

from torch import Tensor

from vaeserve_model.nn.alarms.base import FARTHEST
from vaeserve_model.nn.alarms.neighbourhoods import softened
from vaeserve_model.nn.alarms.table import TableAlarm


class SeriesAlarm(TableAlarm):
    """Improbability is compressed, so that for extreme rows the distance decides.

    Otherwise a level that has only drifted, which is very improbable, would outrank real faults.
    """

    def _largest(self, parts: Tensor) -> Tensor:
        return softened(parts[:, 0].clamp(max=FARTHEST)).maximum(parts[:, 1])
