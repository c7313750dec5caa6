"""`calibrate`: a bundle with the same networks, whose scales come from recent rows."""

from dataclasses import dataclass

import numpy as np

from vaeserve_model.bundle.folder import revised
from vaeserve_model.fields.allowances import Allowances
from vaeserve_model.fields.bins import Baseline, Rates
from vaeserve_model.manifest import Calibration, Parent
from vaeserve_model.operations.calibration.allowing import allowances_of
from vaeserve_model.operations.calibration.recent import RecentRows
from vaeserve_model.operations.calibration.review import Review
from vaeserve_model.operations.calibration.scales import (
    calibration_from_maps,
    calibration_of,
    drift_baseline,
    held_out_of,
)
from vaeserve_model.operations.calibration.scored import Scored
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

MOST_ELBOS = 10_000  # that are stored, where they only serve to draw a histogram


@dataclass(frozen=True)
class Recalibration:
    bundle: Bundle
    summary: list[str]
    warnings: list[str]


def recalibrated(bundle: Bundle, recent: RecentRows) -> Recalibration:
    """`recent` has the bundle's runtime."""
    old, scored = recent.runtime, Scored.of(recent)
    rates, allowances = _rates(recent, scored.rows), Allowances()
    if old.schema.fields:
        flaws, rows = np.array(rates.flaws), len(scored.rows)
        allowances = allowances_of(old, _without_copies(old, scored.modelled), flaws, rows)
    new, scores = old.allowing(allowances), scored.allowing(allowances)
    if old.has_one_graph:
        calibration = calibration_from_maps(scores)
    else:
        calibration = calibration_of(new, scored.modelled, scored.modelled, scores)
    new = new.calibrated(calibration)
    review, held_out = Review(scored, new, rates), held_out_of(new, scores)
    made = revised(
        bundle,
        parent=Parent(id=bundle.manifest.id, method="calibrate", rows=held_out.rows),
        held_out=held_out,
        calibration=_thinned(calibration).changed(original=review.original),
        baseline=_baseline(new, scored).changed(rates=rates),
        allowances=allowances,
        verdicts=bundle.manifest.verdicts | {"alerts": review.verdict},
    )
    return Recalibration(made, review.summary(recent.count), review.warnings)


def _rates(recent: RecentRows, rows: Array) -> Rates:
    schema, (text_gaps, misfits) = recent.runtime.schema, recent.text_shares()
    gaps = {name: np.isnan(own).mean() for name, own in zip(schema.names, rows.T, strict=False)}
    return Rates(gaps=gaps | text_gaps, misfits=misfits, flaws=schema.flaws(rows).sum(0).tolist())


def _baseline(runtime: Runtime, scored: Scored) -> Baseline:
    if not runtime.schema.rows_stand_alone:
        return drift_baseline(runtime, scored.rows, scored.places)
    baseline = drift_baseline(runtime, _without_copies(runtime, scored.rows))
    columns = zip(baseline.columns, scored.rows.T, strict=False)
    return baseline.changed(columns=[bins.counting(cells) for bins, cells in columns])


def _without_copies(runtime: Runtime, rows: Array) -> Array:
    """A row that was entered twice is still one person's, and counts once towards `--protect`."""
    if all(column.protect == 1 for column in runtime.schema.fields):
        return rows
    _, firsts = np.unique(np.nan_to_num(rows, nan=np.inf), return_index=True, axis=0)
    # Where most rows repeat, the table has few different ones, and each stands for itself.
    return rows[firsts] if 2 * len(firsts) >= len(rows) else rows


def _thinned(calibration: Calibration) -> Calibration:
    if not calibration.anomaly_scores or len(calibration.scores) <= MOST_ELBOS:
        return calibration
    ranks = np.linspace(0, len(calibration.scores) - 1, MOST_ELBOS).round().astype(int)
    return calibration.changed(scores=np.take(calibration.scores, ranks).tolist())
