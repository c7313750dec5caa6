"""Telling a rule from a coincidence."""

import math

import numpy as np

from vaeserve_model.rules import Rule
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Amount
from vaeserve_training.rules.sample import Sample

BAD_ROWS = 0.01  # the share of a file that may break a rule without hiding it
LEAST_CONTRAST = 10  # shuffled rows break a rule at least this many times as often as real ones
LEAST_EVIDENCE = 14  # in nats: chance gives that much less than once in a million tries
FEWEST_BREAKS = 4  # that shuffling any one of its columns must add
SHUFFLED_ROWS = 2000  # a smaller sample is shuffled several times over


def allowance(rows: Amount) -> Amount:
    """How many of so many rows may break a rule. A small file's count varies more."""
    expected = BAD_ROWS * rows
    return expected + 2 * np.sqrt(expected)


def is_confirmed(rule: Rule, sample: Sample, least_chance: float = 0.0) -> bool:
    """Whether held-out rows keep it, and would not if any one of its columns were shuffled.

    `least_chance` is the share of rows that shuffling must then break.
    """
    applied, exceptions = rule.applies(sample.rows).sum(), rule.breaks(sample.rows).sum()
    applies = rule.applies(sample.held_out)
    if exceptions > allowance(applied) or not applies.any():
        return False
    held_out = {name: sample.held_out[name][applies] for name in rule.columns}
    rate, witnesses = float(rule.breaks(held_out).mean()), sample.distinct * applies.sum()
    chances = [chance_of_breaking(rule, held_out, name) for name in rule.columns]
    return bool(
        min(chances) - rate >= max(least_chance, FEWEST_BREAKS / witnesses)
        and max(chances) >= LEAST_CONTRAST * exceptions / applied
        and witnesses * _divergence(rate, max(chances)) >= LEAST_EVIDENCE
    )


def chance_of_breaking(rule: Rule, values: Values, shuffled: str) -> float:
    """The share of rows that break it once one column is shuffled."""
    times = math.ceil(SHUFFLED_ROWS / len(values[shuffled]))
    rows = {name: np.tile(values[name], times) for name in rule.columns}
    np.random.default_rng(0).shuffle(rows[shuffled])
    return float(rule.breaks(rows).mean())


def _divergence(rate: float, chance: float) -> float:
    """Chernoff's bound: n rows do as well as `rate` with a probability below exp(-n × this)."""
    chance = min(chance, 0.99)
    pairs = (rate, chance), (1 - rate, 1 - chance)
    return sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)
