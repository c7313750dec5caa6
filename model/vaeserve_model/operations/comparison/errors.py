"""The standard error of a mean over rows that need not be independent."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from vaeserve_model.estimators.dependence import Steps, dependence_of
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.runtime.draws import error_factor
from vaeserve_model.types import Array

FEWEST_WINDOWS = 4  # of a series, for its rows to show how much they vary


class Sampling(ABC):
    """Which of some rows go together."""

    @abstractmethod
    def where(self, some: Array) -> Self:
        """The same for the rows that are marked."""

    @property
    @abstractmethod
    def worth(self) -> float:
        """At most how many independent rows they are worth."""

    @abstractmethod
    def _variance(self, deviations: Array) -> tuple[float, float]:
        """That of their mean, and its degrees of freedom."""

    def error(self, values: Array) -> float:
        """It is widened for few rows, so that two of it hold Student's 95% interval."""
        if len(values) < 2:
            return math.inf
        variance, freedom = self._variance(values - values.mean())
        if freedom <= 0:
            return math.inf
        freedom = max(1, round(freedom))
        return math.sqrt(variance * freedom) * error_factor(freedom + 1)


@dataclass(frozen=True)
class Copies(Sampling):
    """Rows that are independent, except for copies of each other (Liang and Zeger, 1986)."""

    originals: Array  # the same number for a row and its copies

    def where(self, some: Array) -> Self:
        return type(self)(self.originals[some])

    @property
    def worth(self) -> float:
        return len(self.originals) ** 2 / float(np.square(np.bincount(self.originals)).sum())

    def _variance(self, deviations: Array) -> tuple[float, float]:
        sums, freedom = np.bincount(self.originals, deviations), self.worth - 1
        # Each sum is a part of the mean that it is compared with.
        variance = float(sums @ sums) / len(deviations) ** 2 * (1 + 1 / (freedom or math.inf))
        return variance, freedom


@dataclass(frozen=True)
class Stretches(Sampling):
    """The rows of a series, in order. As in drift, stretches of them show how much means vary."""

    steps: Steps
    schema: SeriesKind

    def where(self, some: Array) -> Self:
        return type(self)(self.steps.where(some), self.schema)

    @property
    def worth(self) -> float:
        rows = self._windows * self.schema.series.window
        return min(len(self.steps), self.schema.independent_rows(rows))

    @property
    def _windows(self) -> int:
        """How many the rows fill, side by side. A row with no time goes by its place."""
        steps = np.where(np.isnan(self.steps.steps), np.arange(len(self.steps)), self.steps.steps)
        is_new = np.diff(steps // self.schema.series.window) != 0
        return 1 + int(np.sum(is_new | (np.diff(self.steps.series) != 0)))

    def _variance(self, deviations: Array) -> tuple[float, float]:
        if self._windows < FEWEST_WINDOWS:
            return math.inf, 0
        if not np.ptp(deviations):
            return 0.0, len(deviations) - 1
        dependence = dependence_of([deviations], self.steps)
        return dependence.earlier * float(deviations.var()), dependence.freedom[-1]
