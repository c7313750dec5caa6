"""The anomaly score of a series. This module needs torch."""

from torch import Tensor

from vaeserve_model.nn.alarms.base import FARTHEST
from vaeserve_model.nn.alarms.neighbourhoods import softened
from vaeserve_model.nn.alarms.table import TableAlarm


class SeriesAlarm(TableAlarm):
    """Far out, the distance decides: a level that has only wandered is very improbable too."""

    def _largest(self, parts: Tensor) -> Tensor:
        return softened(parts[:, 0].clamp(max=FARTHEST)).maximum(parts[:, 1])
