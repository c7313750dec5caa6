"""What is measured of a trained model, for its verdicts to rest on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.evidence import Evidence, LeakTest
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset

LEVELS = (0.01, 0.02, 0.05)  # alerts are tried at the first that the calibration rows allow
ENOUGH_ROWS = 1000  # in a file, for the first of them
FEWEST_PLANTED = 10  # rows, for a trial to count
Z = 1.96  # the standard errors on each side of a 95% interval


@dataclass(frozen=True)
class Share:
    """A measured share, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: Array) -> Self:
        """With Wilson's interval, which holds near 0 and 1 too."""
        value, prior = float(hits.mean()), Z**2 / len(hits)
        middle = value + prior / 2
        half = math.sqrt(prior * value * (1 - value) + prior**2 / 4)
        return cls(value, max(0.0, middle - half) / (1 + prior), (middle + half) / (1 + prior))


@dataclass(frozen=True)
class RealRows:
    """Some of the user's rows, as they are modelled and in random order."""

    training: Array
    held_out: Array  # the model has not learnt from these
    validation: Array  # those held-out rows that did not set `p_value` either

    @classmethod
    def of(cls, dataset: Dataset, most: int) -> Self:
        split = dataset.split
        held_out = random_part(np.r_[split.validation, split.calibration], most)
        rows = dataset.held_out(held_out)
        validation = dataset.as_fresh(rows[np.isin(held_out, split.validation)])
        return cls(dataset.held_out(split.training[:most]), rows, validation)

    @classmethod
    def all_held_out(cls, rows: Array, most: int) -> Self:
        """For a model that was trained elsewhere. Half of the rows stand in for training rows."""
        training, held_out = np.array_split(random_part(rows, 2 * most), 2)
        return cls(training, held_out, rows[:0])


@dataclass(frozen=True)
class Fault:
    """Held-out rows, each with one fault of the same kind planted in it."""

    name: str
    rows: Array
    is_gross: bool = False  # whether a model that misses it is of no use


@dataclass(frozen=True)
class Trial:
    """How a model did on one kind of fault."""

    name: str
    rows: int
    caught: Share
    is_gross: bool


@dataclass(frozen=True)
class AlertEvidence:
    level: float | None  # None if too few rows calibrate `p_value` for any of `LEVELS`
    trials: Sequence[Trial] = ()
    ordinary_rows: int = 0  # validation rows that were scored as they are
    false_alerts: Share | None = None  # among those
    enough_rows: int = ENOUGH_ROWS


@dataclass(frozen=True)
class Relation:
    """How strongly two columns go together, from 0 to 1."""

    columns: tuple[str, str]
    real: float
    sampled: float
    real_clashes: float  # the share of held-out rows whose two values almost never go together
    sampled_clashes: float


@dataclass(frozen=True)
class SampleEvidence:
    rows: int  # held-out rows that the samples were compared with
    detection: Share | None  # None if those are too few
    weakened: Relation | None = None  # the strong relation that samples keep worst
    checked: int = 0  # samples, against the rules if there are any
    broken: int = 0  # those of them that break one
    leak_tests: Sequence[LeakTest] = ()

    @property
    def stored(self) -> Evidence:
        """As the manifest has it."""
        return Evidence(
            detection=self.detection and self.detection.value,
            samples=self.checked,
            broken_rules=self.broken,
            leak_tests=self.leak_tests,
            leaks=any(test.failed for test in self.leak_tests) if self.leak_tests else None,
        )


@dataclass(frozen=True)
class Findings:
    """All that a kind of data adds to a report."""

    alerts: AlertEvidence
    samples: SampleEvidence | None  # None for a model that draws none
    sections: Sequence[str]  # as HTML


def alert_evidence(
    runtime: Runtime,
    ordinary: Array,
    faults: Iterable[Fault],
    levels: Sequence[float] = LEVELS,
    enough_rows: int = ENOUGH_ROWS,
) -> AlertEvidence:
    """Scores come from the served graphs with the default options, exactly as a request's do."""
    assert runtime.p_values
    lowest = runtime.p_values.lowest
    level = next((level for level in levels if level >= lowest), None)
    if level is None:
        return AlertEvidence(None, enough_rows=enough_rows)

    def alerting(rows: Array) -> Share:
        return Share.of(Elbo().run_modelled(runtime, rows)["p_value"] <= level)

    trials = [
        Trial(fault.name, len(fault.rows), alerting(fault.rows), fault.is_gross)
        for fault in faults
        if len(fault.rows) >= FEWEST_PLANTED
    ]
    false_alerts = alerting(ordinary) if len(ordinary) else None
    return AlertEvidence(level, trials, len(ordinary), false_alerts, enough_rows)


def expected_false_alerts(calibration_rows: int, level: float, independent: float = 0) -> Share:
    """The share of new ordinary rows that alert, which depends on the luck of the split.

    An alert outdoes the k-th most unusual of n calibration rows, so the share has the
    distribution Beta(k, n + 1 - k) (Vovk, 2012). The rows of a series are worth fewer
    `independent` ones, which widens it.
    """
    places = calibration_rows + 1
    rank = math.floor(level * places + 1e-9)
    worth = (independent + 1) / places if independent else 1
    shares = np.random.default_rng(0).beta(worth * rank, worth * (places - rank), 20_000)
    return Share(rank / places, *np.quantile(shares, [0.025, 0.975]).tolist())
