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
FEWEST_BREAKS = 3  # that shuffling any one of its columns must add
SHUFFLED_ROWS = 2000  # a smaller sample is shuffled several times over


def allowance(rows: Amount) -> Amount:
    """How many of so many rows may break a rule. A small file's count varies more."""
    expected = BAD_ROWS * rows
    return expected + 2 * np.sqrt(expected)


def is_confirmed(rule: Rule, sample: Sample, least_chance: float = 0.0) -> bool:
    """Whether held-out rows keep it, and would not if any one of its columns were shuffled.

    `least_chance` is the share of rows that shuffling must then break.
    """
    rows, held_out = _applicable(rule, sample.rows), _applicable(rule, sample.held_out)
    broken, held_out_broken = rule.breaks(rows), rule.breaks(held_out)
    if broken.sum() > allowance(len(broken)) or not len(held_out_broken):
        return False
    chances = [_chance_of_breaking(rule, rows, name) for name in rule.columns]
    least_added = max(least_chance, FEWEST_BREAKS / (sample.distinct * len(broken)))
    witnesses = sample.distinct * len(held_out_broken)
    return bool(
        min(chances) >= broken.mean() + least_added
        and max(chances) >= max(LEAST_CONTRAST * broken.mean(), held_out_broken.mean())
        and witnesses * _divergence(held_out_broken.mean(), max(chances)) >= LEAST_EVIDENCE
    )


def _applicable(rule: Rule, values: Values) -> Values:
    applies = rule.applies(values)
    return {name: values[name][applies] for name in rule.columns}


def _chance_of_breaking(rule: Rule, values: Values, shuffled: str) -> float:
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
