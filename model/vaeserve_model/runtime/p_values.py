"""Conformal p-values (Vovk et al., 2005): where a score stands among those of held-out rows."""

import numpy as np

from vaeserve_model.bundle.manifest import Calibration
from vaeserve_model.types import Array


class PValues:
    def __init__(self, calibration: Calibration) -> None:
        self._scores, slack = np.array(calibration.scores), 1e-4
        if calibration.anomaly_scores:
            self._scores, slack = -np.array(calibration.anomaly_scores[::-1]), 1e-3
        # A row equal to a held-out one must tie with it, however each was rounded.
        self._thresholds = (self._scores - slack - 1e-5 * np.abs(self._scores)).astype(np.float32)
        self._values: Array = np.arange(1, len(self._scores) + 2) / (len(self._scores) + 1)

    def of(self, typicality: Array) -> Array:
        """(1 + the held-out rows that are no more typical) / (1 + the held-out rows)

        `typicality` is minus the anomaly score or, for a model that has none, the ELBO.
        """
        lower: Array = self._thresholds.searchsorted(typicality, "right")
        return self._values[lower]

    def threshold(self, level: float) -> float:
        """The typicality below which `p_value` is at most `level`, or else is at its lowest."""
        within = int(self._values[:-1].searchsorted(level, "right"))
        return float(self._thresholds[max(1, within) - 1])

    def of_held_out(self) -> Array:
        return self.of(self._scores)
