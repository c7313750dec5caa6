"""Trying a series' model on its held-out rows."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.recipes.series.dataset import SeriesDataset
from vaeserve_training.recipes.series.sections import series_section
from vaeserve_training.recipes.table.examination import TRIAL_ROWS, examine_samples, rows_to_examine
from vaeserve_training.recipes.table.faults import wild_cells
from vaeserve_training.report.evidence import Fault, Findings, RealRows, alert_evidence

JUMP = 10  # times a column's mean change from one step to the next
PASSES = 4  # each plants one fault in a window's length of the held-out rows


def examine_series(runtime: Runtime, schema: SeriesKind, dataset: SeriesDataset) -> Findings:
    real = RealRows.of(dataset, rows_to_examine(dataset.schema.width))
    newest = sum(part.is_own for part in schema.modelled.parts)
    samples, sections = examine_samples(runtime, real, schema.modelled.fields[:newest])
    # Every held-out row helped to set `p_value`, so none is left to count false alerts on.
    alerts = alert_evidence(runtime, real.validation[:0], _faults(schema, dataset))
    assert runtime.p_values
    traces = series_section(runtime, dataset, alerts.level or runtime.p_values.lowest)
    return Findings(alerts, samples, [traces, *sections])


def _faults(schema: SeriesKind, dataset: SeriesDataset) -> list[Fault]:
    series, typical = schema.series, dataset.typical_rows()
    places = [at for at, name in enumerate(schema.names) if name not in (series.time, series.key)]
    columns, random = [schema.columns[place] for place in places], np.random.default_rng(0)
    jitter = np.array([series.jitter.get(column.name, 0.0) for column in columns])

    def wild(cells: Array) -> Fault:
        return wild_cells(columns, cells, typical[:, places])

    def jump(cells: Array) -> Fault:
        may_move = (jitter > 0) & ~np.isnan(cells)
        moved, rows = (random.random(cells.shape) * may_move).argmax(1), np.arange(len(cells))
        cells[rows, moved] += JUMP * jitter[moved] * random.choice([-1, 1], len(cells))
        return Fault(f"a reading that jumps by {JUMP} times its usual step", cells)

    plants = [wild, jump] if jitter.any() else [wild]
    return [_in_windows(plant, places, dataset, series.window) for plant in plants]


def _in_windows(
    plant: Callable[[Array], Fault], places: list[int], dataset: SeriesDataset, window: int
) -> Fault:
    """Faults are planted in the user's rows, so that a window's summaries have them too.

    Those of one pass lie a whole window apart, so each window has one, in its newest row.
    """
    timeline, split = copy.copy(dataset.timeline), dataset.split
    timeline.rows, held_out = timeline.rows.copy(), np.r_[split.validation, split.calibration]
    phases, windows = timeline.ranks[held_out] % window, []
    for phase in random_part(np.unique(phases), PASSES):
        index = random_part(held_out[phases == phase], TRIAL_ROWS // PASSES)
        cells = index[:, None], places
        fault = plant(timeline.rows[cells])
        if not len(fault.rows):
            return fault
        timeline.rows[cells] = fault.rows
        windows.append(dataset.windows.at(timeline, index))
        timeline.rows[cells] = dataset.timeline.rows[cells]
    return replace(fault, rows=np.concatenate(windows))
