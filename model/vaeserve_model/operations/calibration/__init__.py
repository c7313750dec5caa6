"""What ordinary rows say of a model, in training or later. None of it needs torch."""

from vaeserve_model.operations.calibration.recent import RecentRows
from vaeserve_model.operations.calibration.renewal import recalibrated
from vaeserve_model.operations.calibration.scales import (
    calibration_from_maps,
    calibration_of,
    drift_baseline,
    held_out_of,
    plain_scores,
)

__all__ = [
    "RecentRows",
    "calibration_from_maps",
    "calibration_of",
    "drift_baseline",
    "held_out_of",
    "plain_scores",
    "recalibrated",
]
