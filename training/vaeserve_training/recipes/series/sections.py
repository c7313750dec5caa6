"""What the report shows of a series: a stretch of the training rows, with its alerts."""

import numpy as np

from vaeserve_model.cells.spelling import spell
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.recipes.series.dataset import SeriesDataset
from vaeserve_training.report.charts import Axis, Colour, Mark, plot
from vaeserve_training.report.html import grid, section

MOST_ROWS, MOST_TRACES = 1000, 8


def series_section(
    runtime: Runtime, schema: SeriesKind, dataset: SeriesDataset, level: float
) -> str:
    """The end of the last series, scored as a request would have it."""
    timeline, split, series = dataset.timeline, dataset.split, schema.series
    index = timeline.order[-MOST_ROWS:]
    index = index[timeline.keys[index] == timeline.keys[index[-1]]]
    scores = Elbo().run(runtime, timeline.rows[index])
    alerts = scores["p_value"] <= level
    held_out = np.isin(index, np.r_[split.validation, split.calibration])
    cells = dict(zip(schema.names, schema.batch(timeline.rows[index]).to_fill().T, strict=True))
    times = cells.pop(series.time)
    cells.pop(series.key or "", None)
    ends = np.array([np.nanmin(times), np.nanmax(times)])
    written = schema.columns[schema.names.index(series.time)].write(ends).tolist()
    ticks = {end: spell(time) or "" for end, time in zip(ends.tolist(), written, strict=True)}
    across = Axis(ends[0], max(ends[1], ends[0] + series.step), ticks)

    def trace(name: str, values: Array, colour: Colour = "soft") -> str:
        if np.isnan(values).all():
            return ""
        up = Axis.over(np.nanmin(values), np.nanmax(values))
        band = np.r_[up.low, np.where(held_out, up.high, up.low), up.low]
        marks = [
            Mark("area", "shade", np.r_[ends[0], times, ends[1]], band),
            Mark("line", colour, times, values),
            Mark("dots", "alarm", times[alerts], values[alerts]),
        ]
        return plot(name, across, up, marks)

    traces = [trace("anomaly_score", scores["anomaly_score"], "model")]
    traces += [trace(*column) for column in list(cells.items())[:MOST_TRACES]]
    meaning = (
        f"The last {len(index):,} rows. Red marks an alert, a p_value of at most {level:.2g}. "
        "Shaded rows were held out; the model has seen the others."
    )
    return section("The series and its alerts", meaning, grid(traces, "wide"))
