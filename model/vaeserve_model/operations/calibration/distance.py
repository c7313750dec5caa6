"""Whether recent rows are too far from what the networks have learnt for calibration to do.

Rows that have moved get higher scores, so the threshold of an alert rises with them. That keeps
the rate of false alerts, and the cost is that a fault must be larger to alert.
"""

import math

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.errors import quote
from vaeserve_model.estimators.excess import chance_of_as_many
from vaeserve_model.fields.allowances import Allowances
from vaeserve_model.manifest import Original
from vaeserve_model.operations.calibration.allowing import BY_CHANCE
from vaeserve_model.operations.calibration.scales import plain_scores
from vaeserve_model.operations.calibration.scored import Scored
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.validation.verdict import percent
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

LEVELS = 0.01, 0.25  # the lowest and highest level at which thresholds are compared
FEWEST_BEYOND = 5  # held-out rows that pass a threshold, for it to be worth comparing with
MOST_ALERTING = 0.5  # the share of rows past training's threshold at which the networks are lost
LEAST_KEPT = 2 / 3  # of the planted faults that training's threshold catches
FEWEST_CAUGHT = 0.1  # of those faults, for a loss to be told
PLANTED_ROWS, BLAMED_ROWS = 1000, 100
LEAST_BLAME, MOST_NAMED = 0.15, 3  # a named column's share of the blame, and how many are named


def original_of(runtime: Runtime) -> Original:
    manifest, p_values = runtime.manifest, runtime.p_values
    assert manifest.calibration
    assert p_values
    if manifest.calibration.original:
        return manifest.calibration.original
    held_out = manifest.held_out.rows if manifest.held_out else len(manifest.calibration.scores)
    level = float(np.clip(FEWEST_BEYOND * p_values.lowest, *LEVELS))
    return Original(
        rows=math.ceil(runtime.schema.independent_rows(held_out)),
        level=level,
        threshold=p_values.threshold(level),
        verdict=manifest.verdicts.get("alerts"),
    )


def too_far(scored: Scored, new: Runtime, original: Original) -> str | None:
    """If the rows have moved too far, a sentence that says so. `new` is calibrated on them."""
    is_beyond = unusualness(scored.scores) > original.threshold
    share, usual = float(is_beyond.mean()), math.floor(original.level * original.rows)
    chance = chance_of_as_many(round(share * scored.worth), scored.worth, usual, original.rows)
    if chance > BY_CHANCE:
        return None
    evidence = (
        f"{percent(share)} are unusual by training's measure, against {percent(original.level)}"
    )
    if share <= MOST_ALERTING:
        before, now = _caught(scored, new, original, is_beyond) if new.schema.fields else (0, 0)
        if before < FEWEST_CAUGHT or now >= LEAST_KEPT * before:
            return None
        evidence += (
            f", and {now:.0%} of wrong cells planted as a test alert, down from {before:.0%}"
        )
    names = ", ".join(map(quote, _blamed(scored, is_beyond)))
    columns = f", mostly in {names}" * bool(names)
    return f"the {scored.noun} have moved too far for calibration to be enough{columns}: {evidence}"


def _caught(
    scored: Scored, new: Runtime, original: Original, is_beyond: Array
) -> tuple[float, float]:
    """The share of planted faults that alert, before any calibration and now.

    Before, it counts only the rows that did not alert anyway.
    """
    assert new.p_values
    some = random_part(np.arange(len(scored)), PLANTED_ROWS)
    spoilt = _with_wrong_cells(scored.modelled[some])
    before = plain_scores(new.allowing(Allowances()), spoilt[~is_beyond[some]])
    now = plain_scores(new, spoilt)
    return (
        float(np.mean(unusualness(before) > original.threshold)),
        float(np.mean(unusualness(now) > new.p_values.threshold(original.level))),
    )


def _with_wrong_cells(rows: Array) -> Array:
    """In each row, one value gives way to that which lies half its column's ranks away."""
    order, swapped = rows.argsort(0, kind="stable"), np.empty_like(rows)
    others = np.take_along_axis(rows, np.roll(order, len(rows) // 2, 0), 0)
    np.put_along_axis(swapped, order, others, 0)
    differs = np.abs(swapped - rows) > 0
    chosen = (np.random.default_rng(0).random(rows.shape) * differs).argmax(1)
    return np.where(np.arange(rows.shape[1]) == chosen[:, None], swapped, rows)


def _blamed(scored: Scored, is_beyond: Array) -> list[str]:
    """The columns that are most often the least usual, in rows past training's threshold."""
    runtime, explain = scored.runtime.allowing(Allowances()), Elbo(explain=True)
    if not (names := runtime.schema.names):
        return []
    rows = scored.modelled[random_part(np.flatnonzero(is_beyond), BLAMED_ROWS)]
    blame = np.bincount(explain.finished(explain.figures(runtime, rows))["surprise"].argmax(1))
    least = min(LEAST_BLAME * len(rows), blame.max())
    return [names[place] for place in np.argsort(-blame)[:MOST_NAMED] if blame[place] >= least]
