"""`calibrate`: a bundle with the same networks, whose scales come from recent rows."""

from dataclasses import dataclass

import numpy as np

from vaeserve_model.bundle.folder import revised
from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.bounds import LOWEST
from vaeserve_model.fields.bins import COMMON, Baseline, Rates
from vaeserve_model.manifest import Calibration, Parent
from vaeserve_model.operations.calibration.recent import RecentRows
from vaeserve_model.operations.calibration.review import Review
from vaeserve_model.operations.calibration.scales import (
    calibration_from_maps,
    calibration_of,
    drift_baseline,
    held_out_of,
    plain_scores,
)
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

FEWEST_ROWS, FEWEST_PICTURES = 100, 20  # for a p_value of 0.01, and of 0.05
MOST_ELBOS = 10_000  # that are stored, where they only serve to draw a histogram


@dataclass(frozen=True)
class Recalibration:
    bundle: Bundle
    summary: list[str]
    warnings: list[str]


def recalibrated(bundle: Bundle, recent: RecentRows) -> Recalibration:
    """`recent` has the bundle's runtime."""
    runtime = recent.runtime
    _require_enough(runtime.schema, recent.count, recent.count)
    if runtime.has_one_graph:
        modelled, scores = np.empty((0, 0)), recent.scores
        calibration = calibration_from_maps(scores)
        baseline = drift_baseline(runtime.calibrated(calibration), modelled).changed(rates=Rates())
    else:
        modelled, scores, calibration, baseline = _from_rows(recent)
    review = Review(runtime, recent.rows, modelled, scores, calibration, baseline)
    held_out = held_out_of(runtime, scores)
    new = revised(
        bundle,
        parent=Parent(id=bundle.manifest.id, method="calibrate", rows=held_out.rows),
        held_out=held_out,
        calibration=_thinned(calibration).changed(original=review.original),
        baseline=baseline,
        verdicts=bundle.manifest.verdicts | {"alerts": review.verdict},
    )
    return Recalibration(new, review.summary(recent.count), review.warnings)


def _from_rows(recent: RecentRows) -> tuple[Array, Fields, Calibration, Baseline]:
    """The modelled rows that were scored, their plain scores, and all that follows from them."""
    runtime, rows, schema = recent.runtime, recent.rows, recent.runtime.schema
    places, batch = recent.to_score(), schema.batch(rows)
    _require_enough(schema, len(places), recent.count)
    modelled = rows
    if not schema.rows_stand_alone:
        pieces = np.array_split(places, len(places) // 2048 + 1)
        modelled = np.concatenate([batch.modelled(some) for some in pieces])
    scores = plain_scores(runtime, modelled)
    if not (is_scored := scores["elbo"] > LOWEST).all():  # a cell such as 1e30 is off any scale
        places, modelled = places[is_scored], modelled[is_scored]
        scores = {name: values[is_scored] for name, values in scores.items()}
        if len(places) < (1 - COMMON) * len(is_scored):
            raise InputError(
                f"{(~is_scored).mean():.0%} of the rows are too extreme to score; "
                "is a marker such as 1e30 meant for --missing?"
            )

    flaws, (text_gaps, misfits) = schema.flaws(rows).sum(0), recent.text_shares()
    gaps = {name: np.isnan(own).mean() for name, own in zip(schema.names, rows.T, strict=False)}
    rates = Rates(gaps=gaps | text_gaps, misfits=misfits, flaws=flaws.tolist())
    waived = np.flatnonzero(flaws >= COMMON * len(rows)).tolist()
    calibration = calibration_of(runtime, modelled, modelled, scores, waived)
    baseline = _baseline(runtime.calibrated(calibration), rows, places)
    return modelled, scores, calibration, baseline.changed(rates=rates)


def _baseline(runtime: Runtime, rows: Array, places: Array) -> Baseline:
    """A row that was entered twice is still one person's, so copies do not set a bin's edge."""
    if not runtime.schema.rows_stand_alone:
        return drift_baseline(runtime, rows, places)
    if all(column.protect == 1 for column in runtime.schema.fields):
        return drift_baseline(runtime, rows)
    _, firsts = np.unique(np.nan_to_num(rows, nan=np.inf), return_index=True, axis=0)
    # Where most rows repeat, the table has few different ones, and each stands for itself.
    baseline = drift_baseline(runtime, rows[firsts] if 2 * len(firsts) >= len(rows) else rows)
    return baseline.changed(
        columns=[bins.counting(own) for bins, own in zip(baseline.columns, rows.T, strict=True)]
    )


def _thinned(calibration: Calibration) -> Calibration:
    if not calibration.anomaly_scores or len(calibration.scores) <= MOST_ELBOS:
        return calibration
    ranks = np.linspace(0, len(calibration.scores) - 1, MOST_ELBOS).round().astype(int)
    return calibration.changed(scores=np.take(calibration.scores, ranks).tolist())


def _require_enough(schema: Kind, usable: int, given: int) -> None:
    fewest = FEWEST_PICTURES if schema.picture_types else FEWEST_ROWS
    if usable < fewest:
        history = f" after the first {schema.lookback:,} of each series" * bool(schema.lookback)
        raise InputError(
            f"calibration needs at least {fewest} {schema.row_noun}s{history}, and got "
            f"{given:,}{' in all' * bool(history)}; n of them allow a p_value of 1 / (n + 1)"
        )
