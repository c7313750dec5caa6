"""A column's rhythms: its usual profile in each cycle of the calendar, and any other period."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.kinds.series.courses import Profile
from vaeserve_model.kinds.series.fills.clock import moments
from vaeserve_model.types import Array

MOST_PARTS = 336  # of a profile
FEWEST_VALUES = 4  # in each part, on average
LEAST_AGREEMENT = 0.3  # between the profiles of the odd and of the even cycles
LEAST_ECHO = 0.4  # the autocorrelation at a period
FEWEST_REPEATS = 4
MOST_STEPS = 2**14  # that are searched for a period


def profiles_of(at: Array, values: Array, periods: Sequence[float], protect: int) -> list[Profile]:
    """The shortest period first. Each longer one describes what the shorter ones leave."""
    found: list[Profile] = []
    for period in periods:
        rest = values - sum(own.at(at.imag) for own in found)
        swings, is_whole = _swings(at, rest, period)
        if profile := _profile(at.imag[is_whole], swings[is_whole], period, protect):
            found.append(profile)
    return found


def other_period(at: Array, values: Array) -> float | None:
    """The steps after which the longest series repeats itself, if it clearly does."""
    keys, counts = np.unique(at.real, return_counts=True)
    own = at.real == keys[counts.argmax()]
    clock = at.imag[own] - at.imag[own][0]
    steps = np.arange(min(clock[-1] + 1, MOST_STEPS))
    if len(steps) < 8 * FEWEST_REPEATS:
        return None
    even = np.interp(steps, clock, values[own])
    even -= np.polynomial.Polynomial.fit(steps, even, 3)(steps)
    power = np.abs(np.fft.rfft(even, 2 * len(even))) ** 2
    echoes = np.fft.irfft(power)[: len(even) // 2] / (len(even) - steps[: len(even) // 2])
    echoes /= echoes[0] or 1
    # A peak must stand well above the dip before it, as those of a mere wanderer do not.
    heights = np.minimum(echoes, echoes - np.minimum.accumulate(echoes))
    is_peak = (echoes[1:-1] > echoes[:-2]) & (echoes[1:-1] >= echoes[2:])
    peaks = 1 + np.flatnonzero(is_peak & (heights[1:-1] > LEAST_ECHO))
    if not len(peaks := peaks[peaks <= len(even) / FEWEST_REPEATS]):
        return None
    period = float(peaks[(echoes[peaks] >= 0.9 * echoes[peaks].max()).argmax()])
    repeats = 1
    while (repeats + 0.25) * period < len(echoes):  # far peaks tell the period more exactly
        near = np.arange(round((repeats - 0.25) * period), round((repeats + 0.25) * period) + 1)
        near = near[near < len(echoes)]
        if echoes[near].max() < LEAST_ECHO:
            break
        period, repeats = near[echoes[near].argmax()] / repeats, 2 * repeats
    return float(period)


def _swings(at: Array, values: Array, period: float) -> tuple[Array, Array]:
    """Each value less the mean of the cycle around it, and whether its series spans that cycle."""
    first, last = (at.searchsorted(at + 1j * way * period / 2) for way in (-1, 1))
    sums = np.r_[0, (values - values[0]).cumsum()]
    start, end = (at.searchsorted(moments(at.real, np.array(way * 1e300))) for way in (-1, 1))
    room = np.minimum(at.imag - at.imag[start], at.imag[end - 1] - at.imag)
    return values - values[0] - (sums[last] - sums[first]) / (last - first), room >= period / 2 - 1


def _profile(clock: Array, swings: Array, period: float, protect: int) -> Profile | None:
    """Shrunk by how little the odd and the even cycles agree. No part is the mean of few rows."""
    fewest = max(protect, FEWEST_VALUES)
    steps = min(round(period), MOST_PARTS, len(clock) // fewest)
    if steps < 2:
        return None
    part = np.round(clock / period % 1 * steps).astype(int) % steps
    halves = part + steps * (clock // period % 2).astype(int)
    sums, counts = (np.bincount(halves, w, 2 * steps).reshape(2, -1) for w in (swings, None))
    odd, even = (sums / counts.clip(min=1))[:, counts.all(0)]
    is_told = counts.sum(0) >= max(protect, 2)
    if len(odd) < 2 or not is_told.any() or not (odd.std() and even.std()):
        return None
    if (agreement := np.corrcoef(odd, even)[0, 1]) < LEAST_AGREEMENT:
        return None
    means = sums.sum(0)[is_told] / counts.sum(0)[is_told]
    heights = np.interp(np.arange(steps), np.flatnonzero(is_told), means, period=steps)
    heights *= 2 * agreement / (1 + agreement)
    return Profile(period=period, heights=[float(f"{height:.4g}") for height in heights])
