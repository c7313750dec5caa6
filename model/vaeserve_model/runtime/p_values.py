"""Conformal p-values (Vovk et al., 2005): where a score stands among those of held-out rows."""

import numpy as np

from vaeserve_model.manifest import Calibration
from vaeserve_model.types import Array, Fields


def unusualness(scores: Fields) -> Array:
    """What `p_value` ranks rows by: the anomaly score, or minus the ELBO if a bundle has none."""
    return scores["anomaly_score"] if "anomaly_score" in scores else -scores["elbo"]


def unreachable(lowest: float) -> str:
    """The warning for a level that is lower than any `p_value`."""
    return f"this model's p_value is never below {lowest:.2g}, so that is the level of an alert"


class PValues:
    def __init__(self, calibration: Calibration) -> None:
        # Kept with the sign of an ELBO, in rising order.
        self._scores, slack = np.array(calibration.scores), 1e-4
        if calibration.anomaly_scores:
            self._scores, slack = -np.array(calibration.anomaly_scores[::-1]), 1e-3
        # A row equal to a held-out one must tie with it, however each was rounded.
        self._thresholds = (self._scores - slack - 1e-5 * np.abs(self._scores)).astype(np.float32)
        self._values: Array = np.arange(1, len(self._scores) + 2) / (len(self._scores) + 1)

    @property
    def lowest(self) -> float:
        return float(self._values[0])

    def of(self, unusualness: Array) -> Array:
        """(1 + the held-out rows that are at least as unusual) / (1 + the held-out rows)"""
        lower: Array = self._thresholds.searchsorted(-unusualness, "right")
        return self._values[lower]

    def threshold(self, level: float) -> float:
        """The unusualness above which `p_value` is at most `level`, or else is at its lowest."""
        within = int(self._values[:-1].searchsorted(level, "right"))
        return -float(self._thresholds[max(1, within) - 1])

    def of_held_out(self) -> Array:
        return self.of(-self._scores)
