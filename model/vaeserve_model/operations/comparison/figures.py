"""Two models' scores of the same rows, as differences with their errors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.estimators.dependence import Steps
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations.comparison.errors import Copies, Sampling, Stretches
from vaeserve_model.operations.comparison.result import Difference
from vaeserve_model.operations.detection import placements
from vaeserve_model.types import Array, Fields

EXTREME = 0.01  # the share of rows whose fit counts no more than that of the next
BY_CHANCE = 0.1  # a row that is expected this often among so many may repeat without being a copy


@dataclass(frozen=True)
class Pairs:
    old: Fields
    new: Fields
    labels: Array  # 1 for an anomaly, 0 for an ordinary row, and NaN if that is not known
    sampling: Sampling

    @classmethod
    def of(cls, old: Fields, new: Fields, labels: Array, series: SeriesKind | None) -> "Pairs":
        """If the rows are a `series` to either model, they are put in its order."""
        if not series:
            return cls(old, new, labels, Copies(_originals(old, new)))
        places = old if "step" in old else new
        order = np.lexsort((places["step"], places["series"]))
        steps = Steps(places["series"], places["step"]).where(order)
        old, new = ({name: own[order] for name, own in fields.items()} for fields in (old, new))
        return cls(old, new, labels[order], Stretches(steps, series))

    @cached_property
    def ordinary(self) -> Array:
        """Which rows are no anomaly and, in a series, have none in their window."""
        is_anomaly: Array = self.labels == 1
        if not isinstance(sampling := self.sampling, Stretches):
            return ~is_anomaly
        places = np.arange(len(is_anomaly)) + self._window * sampling.steps.series
        latest = np.maximum.accumulate(np.where(is_anomaly, places, -self._window))
        return np.asarray(places - latest >= self._window)

    def fit(self) -> Difference | None:
        """None if the two models see gaps in different cells of every row."""
        some = self.ordinary & (self.old.get("known", 0) == self.new.get("known", 0))
        if not some.any():
            return None
        old, new = (own["fit"][some].astype(float) for own in (self.old, self.new))
        sampling = self.sampling.where(some)
        # A row counts once however many copies it has, and a step is in a whole window of rows.
        once: Array | slice = slice(None)
        if isinstance(sampling, Copies):
            once = np.unique(sampling.originals, return_index=True)[1]
        count = len(old[once])
        extremes = min(max(math.ceil(EXTREME * count), self._window), count // 4)
        best = np.maximum(old, new)
        least = np.sort(best[once])[extremes]
        widest = np.sort(abs(new - old)[once])[-1 - extremes]
        old, new = (best.clip(min=least) - (best - own).clip(max=widest) for own in (old, new))
        return _difference(old, new, sampling.error(new - old))

    def alerting(self, some: Array, level: float) -> Difference:
        """The share of some rows that alert."""
        old, new = (1.0 * (own["p_value"][some] <= level) for own in (self.old, self.new))
        return _difference(old, new, self.sampling.where(some).error(new - old))

    def alert_errors(self, level: float) -> list[float]:
        """Of each model's own share of alerts: at least that of a model which keeps its promise."""
        sampling = self.sampling.where(self.ordinary)
        alerts = (1.0 * (own["p_value"][self.ordinary] <= level) for own in (self.old, self.new))
        least = math.sqrt(level * (1 - level) / sampling.worth)
        return [max(least, sampling.error(own)) for own in alerts]

    def auroc(self) -> Difference:
        """Its error is that of DeLong et al. (1988), from each row's part in it."""
        kinds = self.labels == 1, self.labels == 0
        old, new = (placements(*(own["score"][k] for k in kinds)) for own in (self.old, self.new))
        errors = (self.sampling.where(kinds[at]).error(new[at] - old[at]) for at in (0, 1))
        return _difference(old[0], new[0], math.hypot(*errors))

    @property
    def _window(self) -> int:
        return self.sampling.schema.series.window if isinstance(self.sampling, Stretches) else 1


def _originals(old: Fields, new: Fields) -> Array:
    """Equal rows are copies, unless fresh rows would be equal too, as in a table of few labels."""
    digests = old["digest"] + 2 * new["digest"]
    _, firsts, places = np.unique(digests, return_index=True, return_inverse=True)
    chance = np.minimum(old.get("chance", -np.inf), new.get("chance", -np.inf))
    is_likely = chance > math.log(BY_CHANCE / len(digests))
    return np.where(is_likely, np.arange(len(digests)), firsts[places])


def _difference(old: Array, new: Array, error: float) -> Difference:
    means = float(old.mean()), float(new.mean()), float((new - old).mean())
    return Difference(*means, error if math.isfinite(error) else None)
