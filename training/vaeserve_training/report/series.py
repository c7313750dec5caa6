"""A stretch of the training series with its scores, for the report."""

from dataclasses import dataclass

import numpy as np

from vaeserve_model.bundle.manifest import Manifest
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.runtime.p_values import PValues
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.series import SeriesDataset

MOST_ROWS = 2000
LEVEL = 0.01


@dataclass(frozen=True)
class Stretch:
    schema: TableSchema
    rows: Array
    scores: Array
    alerts: Array
    level: float  # the p_value up to which a row is an alert
    held_out: Array


def last_stretch(manifest: Manifest, runtime: Runtime, dataset: SeriesDataset) -> Stretch:
    """The end of the last series, scored as a request would have it."""
    assert manifest.calibration
    timeline, split = dataset.timeline, dataset.split
    index = timeline.order[-MOST_ROWS:]
    index = index[timeline.keys[index] == timeline.keys[index[-1]]]
    uncut = dataset.windows.timeline(timeline.rows[index])
    scores = Elbo().run(runtime, dataset.windows.at(uncut, np.arange(len(index))))["anomaly_score"]
    level = max(LEVEL, 1 / (len(manifest.calibration.scores) + 1))
    alerts = PValues(manifest.calibration).of(-scores) <= level
    held_out = np.isin(index, np.r_[split.validation, split.calibration])
    return Stretch(
        dataset.source, uncut.timed(np.arange(len(index))), scores, alerts, level, held_out
    )
