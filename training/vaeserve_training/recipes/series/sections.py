"""What the report shows of a series: a stretch of the training rows, with its alerts."""

import numpy as np

from vaeserve_model.cells.spelling import spell
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.recipes.series.dataset import SeriesDataset
from vaeserve_training.report.charts import ALARM, LINE, MODEL, SOFT, panel, shortened, svg
from vaeserve_training.report.html import grid, section

MOST_ROWS, MOST_TRACES = 2000, 8
LEVEL = 0.01  # the p_value up to which a row is an alert


def series_section(runtime: Runtime, schema: SeriesKind, dataset: SeriesDataset) -> str:
    """The end of the last series, scored as a request would have it."""
    assert runtime.p_values
    timeline, split, series = dataset.timeline, dataset.split, schema.series
    index = timeline.order[-MOST_ROWS:]
    index = index[timeline.keys[index] == timeline.keys[index[-1]]]
    scores, level = Elbo().run(runtime, timeline.rows[index]), max(LEVEL, runtime.p_values.lowest)
    alerts, held_out = (
        scores["p_value"] <= level,
        np.isin(index, np.r_[split.validation, split.calibration]),
    )
    cells = dict(zip(schema.names, schema.batch(timeline.rows[index]).to_fill().T, strict=True))
    times = cells.pop(series.time)
    cells.pop(series.key or "", None)
    ticks = np.quantile(times, [0.15, 0.85], method="lower")
    written = schema.columns[schema.names.index(series.time)].write(ticks).tolist()

    def trace(name: str, values: Array, colour: str = SOFT) -> str:
        axes = panel(shortened(name, 60), (5.2, 1.7))
        axes.set_position((0.12, 0.17, 0.86, 0.66))
        axes.plot(times, values, color=colour, lw=0.7)
        axes.plot(times[alerts], values[alerts], ".", color=ALARM, ms=4)
        band = axes.get_xaxis_transform()
        axes.fill_between(
            times, 0, 1, held_out.tolist(), color=LINE, alpha=0.4, lw=0, transform=band
        )
        axes.set_xticks(ticks, [spell(time) or "" for time in written])
        return svg(axes)

    traces = [trace("anomaly_score", scores["anomaly_score"], MODEL)]
    traces += [trace(*column) for column in list(cells.items())[:MOST_TRACES]]
    meaning = (
        f"The last {len(index):,} rows. Red marks an alert, a p_value of at most {level:.2g}. "
        "Shaded rows were held out; the model has seen the others."
    )
    return section("The series and its alerts", meaning, grid(traces, "wide"))
