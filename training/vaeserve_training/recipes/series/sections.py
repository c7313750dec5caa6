"""What the report shows of a series: how a stretch of the training rows scores."""

import numpy as np

from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.recipes.series.dataset import SeriesDataset
from vaeserve_training.report.charts import Axis, Mark, plot
from vaeserve_training.report.html import grid, section

MOST_ROWS = 1000


def series_section(runtime: Runtime, dataset: SeriesDataset, level: float) -> str:
    """The end of the last series, scored as a request would have it, with no reading or time."""
    timeline, split = dataset.timeline, dataset.split
    index = timeline.order[-MOST_ROWS:]
    index = index[timeline.keys[index] == timeline.keys[index[-1]]]
    found = Elbo().run(runtime, timeline.rows[index])
    scores, alerts, rows = found["anomaly_score"], found["p_value"] <= level, np.arange(len(index))
    across, up = Axis.over(0, len(index) - 1, whole=True), Axis.over(scores.min(), scores.max())
    held_out = np.isin(index, np.r_[split.validation, split.calibration])
    band = np.r_[up.low, np.where(held_out, up.high, up.low), up.low]
    marks = [
        Mark("area", "shade", np.r_[0, rows, rows[-1]], band),
        Mark("line", "model", rows, scores),
        Mark("dots", "alarm", rows[alerts], scores[alerts]),
    ]
    meaning = (
        f"The last {len(index):,} rows. Red marks an alert, a p_value of at most {level:.2g}. "
        "Shaded rows were held out; the model has seen the others."
    )
    chart = plot("anomaly_score", across, up, marks, "row")
    return section("The series' scores and alerts", meaning, grid([chart], "wide"))
