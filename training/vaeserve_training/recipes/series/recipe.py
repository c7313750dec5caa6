"""A time series, from its columns to its report. All that is not here is as for a table."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import torch

from vaeserve_model.cells.dates import DAY
from vaeserve_model.data.sets import Data, Table
from vaeserve_model.data.signature import Estimation
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.alarm import SeriesAlarm, WindowCoordinates
from vaeserve_model.kinds.series.courses import Schedule
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.nn.alarms.neighbourhoods import Neighbourhoods
from vaeserve_model.nn.alarms.table import TableAlarm
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.export.calibration import CalibrationRows
from vaeserve_training.fit.design import Design
from vaeserve_training.reading.series import read_series
from vaeserve_training.recipes.series.dataset import SeriesDataset
from vaeserve_training.recipes.series.examination import examine_series
from vaeserve_training.recipes.series.fills import fitted_fills
from vaeserve_training.recipes.table.alarm import NEAR, SAMPLES, samples_of, unseen_costs
from vaeserve_training.recipes.table.recipe import MANY_ROWS, TableRecipe
from vaeserve_training.report.evidence import Findings
from vaeserve_training.settings import Settings


class SeriesRecipe(TableRecipe):
    # A window narrows z down so far that its candidates' weights must be flattened more than a
    # table's. A better proposal would then gain nothing, so it is trained for fewer steps.
    constants = replace(TableRecipe.constants, estimation=Estimation(fewest_effective=16))
    proposal_steps = 400

    schema: SeriesKind
    dataset: SeriesDataset

    @classmethod
    def of(cls, data: Data, settings: Settings, by_level: bool = False) -> Self | None:
        if not isinstance(data, Table) or not settings.time:
            return None
        schema, rows, decisions = read_series(data, settings.time, settings, by_level)
        fills = fitted_fills(schema.columns, schema.windows.timeline(rows))
        series = schema.series.changed(fills=fills)
        series = series if by_level else _allowing_for_closures(series, fills.schedule)
        schema = schema.changed(series=series)
        return cls(schema, SeriesDataset(schema, rows, settings.seed), settings, decisions)

    def design(self, settings: Settings, rows: int) -> Design:
        design = super().design(settings, rows)
        if rows < MANY_ROWS:  # so few windows are soon overfitted, at any rate
            return design.changed(patience=design.patience.changed(cuts=0))
        return design

    def continued(self, design: Design) -> Design:
        """At a lower rate, it soon learns the parts of its windows by heart and gains no more."""
        return super().continued(design).changed(learning_rate=design.learning_rate)

    def alarm(self, vae: VAE) -> TableAlarm:
        table = self.schema.modelled
        samples = samples_of(vae, table, SAMPLES)
        coordinates = WindowCoordinates(samples, table, torch.from_numpy(self.dataset.units()))
        near = Neighbourhoods(coordinates, samples, [NEAR])
        return SeriesAlarm(vae.likelihood, near, unseen_costs(table, {}))

    def calibration_rows(self) -> CalibrationRows:
        """Held-out rows are worth few independent ones, so those that validated count too."""
        dataset, split = self.dataset, self.dataset.split
        places = np.union1d(split.calibration, split.validation)
        held_out, fresh = dataset.held_out(split.calibration), dataset.held_out(places)
        return CalibrationRows(held_out, fresh, dataset.timeline.rows, places)

    def examine(self, runtime: Runtime) -> Findings:
        return examine_series(runtime, self.schema, self.dataset)


def _allowing_for_closures(series: Series, schedule: Schedule) -> Series:
    """Weekends or nights leave gaps in every window, which must not cost it its summaries."""
    start, end = schedule.closed_hours or (0, 0)
    step = series.step / (series.second or 1)
    closures = {DAY: (end - start) % DAY, 7 * DAY: len(schedule.closed_days) * DAY}  # by cycle
    lag = max((change.lag for change in series.changes.values()), default=0)
    for cycle, seconds in closures.items():
        if 0 < (steps := math.ceil(seconds / step)) < series.window:  # or else it starts afresh
            series = series.changed(
                oldest_steps=series.oldest_steps + steps + lag,
                least_known=series.least_known * (1 - seconds / cycle),
            )
    return series
