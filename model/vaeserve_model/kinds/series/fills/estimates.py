"""One track's values at any moments, worked out for a bounded number of gaps at a time."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vaeserve_model.kinds.series.courses import Prior
from vaeserve_model.kinds.series.fills.clock import moments
from vaeserve_model.kinds.series.fills.kriging import Layout, conditioned, hedged
from vaeserve_model.kinds.series.fills.paths import Dice, name_of, uniform, unit_errors
from vaeserve_model.kinds.series.fills.tracks import Track, picked
from vaeserve_model.types import Array

LONGEST_BLOCK = 256  # targets of one gap that are worked out together
MOST_POINTS = 1024  # anchors and targets at once, which take a few milliseconds


@dataclass(frozen=True)
class Estimate:
    mean: Array  # NaN where there is too little to go by
    spread: Array
    reach: Array  # the steps to the nearest known value
    scores: Array  # [moments, draws], standard normal

    def values(self, track: Track, prior: Prior) -> Array:
        """[moments, draws], with errors of the sizes that training met. Or else the one mean."""
        if not self.scores.size:
            return self.mean[:, None]
        errors = sum(
            share[:, None] * np.interp(self.scores, track.fills.scores, own)
            for share, own in zip(track.fills.shares(self.reach), prior.errors, strict=True)
        )
        return np.asarray(self.mean[:, None] + self.spread[:, None] * errors)


def estimated(
    track: Track, prior: Prior, at: Array, dice: Dice, partners: Sequence[Array], rows: Array
) -> Generator[None, None, Estimate]:
    """`at` is in rising order. Its `rows` are places in the columns of the `partners`."""
    fills, after = track.fills, track.at.searchsorted(at)
    edges = np.geomspace(fills.slowest_wave, np.pi, fills.waves + 1)
    mean, spread, reach = np.full((3, len(at)), np.nan)
    found = Estimate(mean, spread, reach, np.zeros((len(at), len(dice.turns))))
    for block in _blocks(moments(at.real, after), 2 * len(fills.ranks)):
        gaps = track.gaps(at.real[block[:, 0]], after[block[:, 0]])
        gaps, enough = track.shared(gaps, partners)
        if not enough.any():
            continue
        gaps, block = gaps[enough], block[enough]
        anchors, targets, values, hints = track.problem(gaps, at.imag[block], partners, rows[block])
        layout = Layout(fills.kernels, anchors, targets)
        posterior = hedged(
            layout, values, hints, conditioned(layout, values, hints, prior, fills), fills
        )
        found.mean[block], found.spread[block] = posterior.mean, posterior.spread
        found.reach[block] = layout.reach
        yield
        if dice.turns:
            edge = np.where(np.isfinite(gaps.since), gaps.since, -gaps.until)
            names = name_of(gaps.keys, edge), name_of(at.real[block], at.imag[block])
            chosen = posterior.chances.argmax(1)
            for turns, scores in unit_errors(layout, fills.kernels, chosen, edges, dice, names):
                found.scores[block, turns] = scores
                yield
    return found


def estimated_total(
    track: Track, prior: Prior, at: Array, dice: Dice
) -> Generator[None, None, Array]:
    """[moments, draws] of a running total. After a restart, they count back from the far side.

    A meter was reset where that count reaches zero. Otherwise any time in the gap is as likely.
    """
    values = yield from _unbroken(track, prior, at, dice)
    after = track.at.searchsorted(at)
    if not len(some := np.flatnonzero(track.restarts(at.real, after))):
        return values
    at, after, backwards = at[some], after[some], track.backwards()
    since, until = track.clock[after - 1], track.clock[after]
    earlier, later = values[some], (yield from _unbroken(backwards, prior, at, dice))
    passed = ((at.imag - since) / (until - since))[:, None]
    normals = dice.normals(name_of(at.real, until), np.array(dice.turns or [0]), 1)[..., 0]
    is_late = passed > (uniform(normals) if dice.turns else 0.5)
    if track.course.direction > 0:
        starts = moments(at.real, since + np.minimum(1, until - since) / 2)
        lowest = yield from _unbroken(backwards, prior, starts, dice)
        is_late = np.where((lowest <= 0) & (track.values[after, None] >= 0), later >= 0, is_late)
    elif not dice.turns:  # a refill may take many steps
        values[some] = earlier + passed * (later - earlier)
        return values
    values[some] = np.where(is_late, later, earlier)
    return values


def _unbroken(track: Track, prior: Prior, at: Array, dice: Dice) -> Generator[None, None, Array]:
    """A total that never turns back, and meets the far side of its gap if that is of the same run.

    Each gap is worked out at knots that do not depend on which of its cells are asked for.
    """
    after, count = track.at.searchsorted(at), track.fills.knots
    _, firsts, which = np.unique(moments(at.real, after), return_index=True, return_inverse=True)
    gaps = track.gaps(at.real[firsts], after[firsts])
    origin, start = track.clock[gaps.anchors[:, 0]], track.values[gaps.anchors[:, 0]]
    way, span = np.where(np.isfinite(gaps.since), 1, -1), gaps.until - gaps.since
    is_closed, far = np.isfinite(span), np.abs(at.imag - origin[which])
    # With no far side there is a knot at each step at first, and then ever fewer.
    ladder = np.r_[np.arange(count // 2), np.geomspace(count // 2, 1e8, count // 2 + 1)]
    reach = ladder.searchsorted(np.maximum.reduceat(far, firsts))
    parts = np.where(is_closed, span.round(), reach).clip(2, count).astype(int)

    gap = np.arange(len(firsts)).repeat(parts + 1)
    turn = np.arange(len(gap)) - gap.searchsorted(gap)
    knots = np.where(
        is_closed[gap], turn * np.nan_to_num(span / parts, posinf=0)[gap], ladder[turn]
    )
    is_end = is_closed[gap] & (turn == parts[gap])
    inner = np.flatnonzero((turn > 0) & ~is_end)
    wanted = moments(gaps.keys[gap], origin[gap] + way[gap] * knots)[inner]
    order = wanted.argsort()
    estimate = yield from estimated(track, prior, wanted[order], dice, (), inner)

    # If the far side is a step back, which is no restart, the fill goes back to meet it.
    across = picked(track.values, after[firsts]) - start
    sign = np.where(is_closed, np.sign(across), way * track.course.direction)[:, None]
    most = np.where(is_closed, np.abs(across), np.inf)
    gained = np.zeros((len(gap), max(1, len(dice.turns))))
    inner = inner[order]
    gained[inner] = sign[gap[inner]] * (estimate.values(track, prior) - start[gap[inner], None])
    gained[is_end] = np.inf
    gained = np.nan_to_num(gained).clip(0, most[gap, None])
    gained = np.maximum.accumulate(moments(gap[:, None], gained)).imag

    above = moments(gap, knots).searchsorted(moments(which, far))
    above = np.minimum(above, (parts + 1).cumsum()[which] - 1)
    share = ((far - knots[above - 1]) / (knots[above] - knots[above - 1]))[:, None]
    gained = gained[above - 1] + share * (gained[above] - gained[above - 1])
    return np.where(gaps.exist[which, :1], start[which, None] + sign[which] * gained, np.nan)


def _blocks(gap_of: Array, anchors: int) -> Iterator[Array]:
    """[G, T] places, each line within one gap. A short line repeats its last place."""
    places = np.arange(len(gap_of))
    starts = np.flatnonzero((places - gap_of.searchsorted(gap_of)) % LONGEST_BLOCK == 0)
    lengths = np.diff(starts, append=len(places))
    widths = 2 ** np.ceil(np.log2(lengths)).astype(int)
    for width in np.unique(widths).tolist():
        own, size = np.flatnonzero(widths == width), max(1, MOST_POINTS // (anchors + width))
        for some in np.split(own, range(size, len(own), size)):
            yield starts[some, None] + np.minimum(np.arange(width), lengths[some, None] - 1)
