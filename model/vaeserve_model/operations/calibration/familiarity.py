"""Whether some rows are those that trained a model. A bundle holds no row, so it is a guess."""

import math

import numpy as np

from vaeserve_model.estimators.drift import g_test
from vaeserve_model.estimators.excess import chance_of_as_many
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations.calibration.allowing import BY_CHANCE
from vaeserve_model.operations.calibration.scored import Scored
from vaeserve_model.types import Array

MOST_OVERLAP = 0.25  # of the rows of a series, that may have times within those of training


def seem_trained_on(scored: Scored) -> bool:
    schema, baseline = scored.runtime.schema, scored.runtime.baseline
    if baseline and baseline.rates:  # it was calibrated before, so training's counts are gone
        return False
    if isinstance(schema, SeriesKind):
        return bool(baseline and _share_in_training(schema, baseline, scored.rows) > MOST_OVERLAP)
    return bool(baseline and _spread_too_alike(baseline, scored.rows)) or _score_too_well(scored)


def _share_in_training(schema: SeriesKind, baseline: Baseline, rows: Array) -> float:
    """Training is taken to have had as many series, side by side. A mere counter tells nothing."""
    series, timeline = schema.series, schema.windows.timeline(rows)
    if not (series.second and baseline.stretches):
        return 0
    end = series.start + series.step * baseline.stretches.rows / len(np.unique(timeline.keys))
    return float(np.mean((timeline.times >= series.start) & (timeline.times < end)))


def _spread_too_alike(baseline: Baseline, rows: Array) -> bool:
    """Whether every column matches training's counts more closely than other rows ever do."""
    as_close = [
        1 - g_test(np.array(bins.counts), bins.count(bins.place(cells)))
        for bins, cells in zip(baseline.columns, rows.T, strict=False)
        if np.count_nonzero(bins.counts) > 2
    ]
    return len(as_close) > 1 and max(as_close) < 0.5 and math.prod(as_close) < BY_CHANCE**2


def _score_too_well(scored: Scored) -> bool:
    """Whether under a tenth of the rows are as unusual as a fifth of the held-out ones were."""
    assert scored.runtime.p_values
    count, held_out = (
        int(np.sum(scored.old_p_values <= 0.2)),
        round(1 / scored.runtime.p_values.lowest),
    )
    chance = chance_of_as_many(held_out // 5, held_out, count, len(scored))
    return count < len(scored) / 10 and chance <= BY_CHANCE
