"""The scale of a model's scores, and the baseline of its drift, from rows that did not train it."""

import math

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.errors import TrainingError
from vaeserve_model.estimators.anomaly import with_flaws
from vaeserve_model.estimators.bounds import LOWEST
from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.fields.number import Numeric
from vaeserve_model.kinds import PictureKind, SeriesKind
from vaeserve_model.kinds.picture.maps import maps_of, scale_of
from vaeserve_model.kinds.series.baseline import baseline_of
from vaeserve_model.manifest import Calibration, HeldOut, Ladder
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_model.runtime.cell_p_values import ladder_of
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

USUAL_DRAWS, MOST_USUAL_ROWS = 500_000, 256  # spent on finding each value's usual surprise
LADDER_WORK, LADDER_ROWS = 3_000_000, (100, 2000)  # the most work, and the fewest and most rows
SCALE_PICTURES = 100  # at most, whose maps set the colour scale
PLAIN_BLEMISH = 5.0  # nats above an ordinary peak, short of which a map is never full red
MOST_SCORED = 20_000  # rows of a series that are scored to see how scores follow each other
MEANS = ("elbo", "reconstruction", "kl", "log_likelihood")


def plain_scores(runtime: Runtime, rows: Array) -> Fields:
    """Of modelled rows, exactly as a request gets them, but before any calibration has a say."""
    return Elbo().run_modelled(runtime.calibrated(None), rows)


def calibration_of(
    runtime: Runtime,
    rows: Array,
    fresh: Array,
    scores: Fields | None = None,
) -> Calibration:
    """From modelled rows. Any earlier calibration plays no part.

    `fresh` is the same rows, as they would be read had the training file lacked them. `scores` are
    their `plain_scores`, if the caller has those.
    """
    runtime, scores = runtime.calibrated(None), scores or plain_scores(runtime, fresh)
    if scores["elbo"].min() <= LOWEST:
        raise TrainingError(
            "a held-out row is too extreme to score; is a marker such as 1e30 meant for --missing?"
        )
    scorings = 1 + runtime.schema.passes_to_explain(runtime.estimation)  # no cell is redrawn yet
    draws = scorings * runtime.default_samples.elbo
    some = random_part(rows, min(MOST_USUAL_ROWS, 10 + USUAL_DRAWS // draws))
    surprise = np.ma.array(
        _surprise(runtime, some), mask=runtime.modelled.has_usual_surprise(some) == 0
    )
    calibration = Calibration(
        scores=np.sort(scores["elbo"]).tolist(),
        usual_surprise=np.ma.median(surprise, axis=0).filled(0).tolist(),  # type: ignore[no-untyped-call]
    )
    if runtime.has_anomaly_score:
        calibration = calibration.changed(floors=_floors(runtime, fresh, scores["anomaly_score"]))
        served = with_flaws(runtime.calibrated(calibration), fresh, scores["anomaly_score"])
        calibration = calibration.changed(anomaly_scores=runtime.schema.ranked(served).tolist())
    if runtime.has_cell_p_values:
        return calibration.changed(cells=_ladders(runtime.calibrated(calibration), fresh))
    if isinstance(runtime.schema, PictureKind):
        ordinary = _surprise(runtime.calibrated(calibration), some[:SCALE_PICTURES])
        scale = scale_of(maps_of(ordinary, runtime.schema), PLAIN_BLEMISH)
        return calibration.changed(surprise_scale=scale)
    return calibration


def calibration_from_maps(scores: Fields) -> Calibration:
    """For a model with a backbone, whose pictures are scored once, with their `surprise`."""
    return Calibration(
        scores=np.sort(scores["elbo"]).tolist(),
        usual_surprise=(),
        anomaly_scores=np.sort(scores["anomaly_score"]).tolist(),
        surprise_scale=scale_of(scores["surprise"]),
    )


def held_out_of(runtime: Runtime, scores: Fields) -> HeldOut:
    """The means of some `plain_scores`."""
    elbo, schema = scores["elbo"].astype(float), runtime.schema
    bits = -elbo.mean() / (schema.width * math.log(2)) if schema.traits.discrete else None
    return HeldOut(
        rows=len(scores.get("anomaly_score", elbo)),
        elbo_std_error=elbo.std(ddof=1) / len(elbo) ** 0.5,
        active_latents=sum(own.spread**2 > ACTIVE_VARIANCE for own in runtime.manifest.latents),
        bits_per_dim=bits,
        **{name: scores[name].mean(dtype=float) for name in MEANS},
    )


def drift_baseline(runtime: Runtime, rows: Array, held_out: Array | None = None) -> Baseline:
    """From the user's own rows. The runtime must be calibrated already.

    For a series, `held_out` has the places of the rows that calibrated it.
    """
    schema = runtime.schema
    if held_out is None:
        assert runtime.p_values
        overall = Bins.by_quantile(runtime.p_values.of_held_out())
        return Baseline(columns=schema.bins(rows), overall=overall)
    assert isinstance(schema, SeriesKind)
    batch = schema.batch(rows)
    order = batch.timeline.order
    is_held_out = np.isin(order, held_out)
    is_scored = is_held_out | (np.arange(len(order)) >= len(order) - MOST_SCORED)
    scored = order[is_scored]
    pieces = np.array_split(scored, len(scored) // 2048 + 1)
    p_values = [Elbo().run_modelled(runtime, batch.modelled(some))["p_value"] for some in pieces]
    return baseline_of(schema, rows, np.concatenate(p_values), scored, is_held_out[is_scored])


def _ladders(runtime: Runtime, rows: Array) -> list[Ladder]:
    work = Elbo(explain=True).passes(runtime) * runtime.work_per_pass
    some = random_part(rows, int(np.clip(LADDER_WORK // work, *LADDER_ROWS)))
    surprise, known = _surprise(runtime, some), runtime.feature_map.share(~np.isnan(some)) > 0
    return [ladder_of(own[where]) for own, where in zip(surprise.T, known.T, strict=True)]


def _floors(runtime: Runtime, rows: Array, scores: Array) -> list[float]:
    """A flaw that k of the rows have ranks in the middle of their k most unusual scores.

    So one that all but never comes outranks every row, and a common one does not crowd out others.
    """
    highest = runtime.schema.ranked(scores)[::-1].tolist()
    ranked = [highest[0] + 1 + 0.01 * abs(highest[0]), *highest]
    floors = [ranked[count // 2] for count in runtime.modelled.flaws(rows).sum(0)]
    for place, column in enumerate(runtime.modelled.fields[: len(floors)]):
        if isinstance(column, Numeric):  # the score already ranks a number by how far out it is
            floors[place] = LOWEST
    return floors


def _surprise(runtime: Runtime, rows: Array) -> Array:
    explain = Elbo(explain=True)
    return explain.finished(explain.figures(runtime, rows))["surprise"]
