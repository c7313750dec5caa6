"""What to believe of a column's gaps, from filling stretches whose values are known."""

import math
from collections.abc import Sequence

import numpy as np

from vaeserve_model.kinds.series.courses import Course, Fills, Prior
from vaeserve_model.kinds.series.fills.kriging import Layout, conditioned, hedged
from vaeserve_model.kinds.series.fills.tracks import Track, beside
from vaeserve_model.types import Array

LENGTHS = (1, 4, 16, 48)  # of the hidden stretches
TARGETS = 6  # in each
ROUNDS = 3
LEAST_CHANCE = 0.01  # of a kernel, since a column may behave otherwise later
LEAST_ECHO_GAIN = 0.25
NORMAL_ERRORS = 20  # that count beside the measured ones, so that a few cannot mislead


def fitted_prior(
    track: Track, guess: Prior, partners: Sequence[Array], stretches: int
) -> Prior | None:
    """`guess`, improved by empirical Bayes. None if no stretch can be hidden."""
    fills, random = track.fills, np.random.default_rng(0)
    first = random.integers(len(track.at), size=stretches)
    ends = track.keys.searchsorted(track.keys[first], "right")
    lengths = np.minimum(np.resize(LENGTHS, stretches), ends - first)
    hidden = first[:, None] + (random.random((stretches, TARGETS)) * lengths[:, None]).astype(int)
    gaps = track.gaps(track.keys[first], first + lengths, lengths)
    gaps, enough = track.shared(gaps, partners)
    enough &= ~np.isnan(beside(partners, track.rows[hidden])).any((1, 2))
    if not enough.any():
        return None
    gaps, hidden = gaps[enough], hidden[enough]
    anchors, targets, values, hints = track.problem(
        gaps, track.clock[hidden], partners, track.rows[hidden]
    )
    layout, prior = Layout(fills.kernels, anchors, targets), guess
    for _ in range(ROUNDS):
        found = conditioned(layout, values, hints, prior, fills)
        prior = prior.changed(
            gains=found.gains.mean(0),
            chances=found.chances.mean(0) + LEAST_CHANCE,
            scales=np.maximum(np.quantile(found.scales, 0.75, 0), 1e-6 * np.array(guess.scales)),
        )
    prior = _with_earned_echoes(prior, track.course)
    found = hedged(layout, values, hints, conditioned(layout, values, hints, prior, fills), fills)
    errors = (track.values[hidden] - found.mean) / (found.spread + 1e-300)
    groups = (
        np.argmax(fills.shares(layout.reach), 0) == np.arange(len(fills.reaches))[:, None, None]
    )
    return prior.changed(errors=[_quantiles(errors[own], hidden[own], fills) for own in groups])


def _quantiles(errors: Array, cells: Array, fills: Fills) -> list[float]:
    """At each of the normal scores, and nearer to those the fewer cells were hidden."""
    scores, count = np.array(fills.scores), len(np.unique(cells))
    levels = [(1 + math.erf(score / 2**0.5)) / 2 for score in scores]
    measured = np.quantile(errors, levels) if count else scores
    return list((count * measured + NORMAL_ERRORS * scores) / (count + NORMAL_ERRORS))


def _with_earned_echoes(prior: Prior, course: Course) -> Prior:
    """Echoes that barely helped are all but switched off, lest they repeat yesterday's spikes."""
    gains, leeways = np.array(prior.gains), np.array(prior.leeways)
    echoes = 1 + bool(course.profiles) + np.arange(2 * len(course.periods))
    gains[echoes] = gains[echoes].clip(min=0)  # below that, they only undo an overfitted profile
    if not course.profiles and gains[echoes].sum() < LEAST_ECHO_GAIN:
        gains[echoes], leeways[echoes] = 0, leeways[echoes] / 10
    return prior.changed(gains=gains, leeways=leeways)
