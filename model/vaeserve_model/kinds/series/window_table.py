"""The wider table that the VAE of a series models. Each of its rows stands for a window."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import InstanceOf

from vaeserve_model.data.cause import Cause
from vaeserve_model.data.feature_map import FeatureMap
from vaeserve_model.kinds.series.timeline import Cycle
from vaeserve_model.kinds.table.clauses import (
    Expected,
    beside_expected,
    beside_range,
    unseen_clause,
)
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

# What a part takes of each step. An offset is a reading less the usual one of its own series.
Source = Literal["values", "readings", "changes", "rises", "falls", "offsets"]
NEARLY = 0.2  # a reason names the newest step if it has this share of the worst part's error
PLAIN = 5  # and is this many standard deviations off
REST = "the rest of the window"


@dataclass(frozen=True)
class Part:
    """A column of the wider table."""

    kind: Literal["cell", "mean", "highest", "lowest", "jitter", "sine", "cosine"]
    column: int  # the user's column that it comes from
    steps: range = range(1)  # how far back from the newest it looks
    cycle: Cycle = "day"
    of: Source = "values"

    @property
    def is_own(self) -> bool:
        return self.kind == "cell" and not self.steps.start and self.of == "values"

    def name(self, column: str) -> str:
        first, last = self.steps[0], self.steps[-1]
        if self.kind == "cell":
            return f"{column} {first} step{'s' * (first > 1)} before" if first else column
        if self.kind == "mean":
            span = f"{first} to {last} steps before" if first else f"in {last + 1} steps"
            return f"the mean of {column} {span}"
        if self.kind in ("sine", "cosine"):
            return f"the {self.kind} of {column} in the {self.cycle}"
        column = f"of {column}" if self.kind == "jitter" else column.removeprefix("the ")
        return f"the {self.kind} {column} in {last + 1} steps"


class WindowTable(Tabular):
    """It follows from the series' own schema, and is never stored."""

    parts: tuple[InstanceOf[Part], ...]  # one for each of its columns
    series_columns: tuple[str, ...]
    unblamed: tuple[str, ...]  # when and where a row was taken is never to blame for it
    unjudged: tuple[int, ...]  # the places of the parts that only samples and embeddings need
    by_ratio: tuple[str, ...]  # the series' columns whose changes are logarithms of ratios
    readings: tuple[str, ...]  # what the jitter of each of the series' columns is of

    @cached_property
    def owners(self) -> Array:
        """For each of its columns, the place of the series' column that it comes from."""
        return np.array([part.column for part in self.parts])

    @cached_property
    def feature_map(self) -> FeatureMap:
        may_be_blamed = [name not in self.unblamed for name in self.series_columns]
        return WindowFeatureMap(self.owners, may_be_blamed, self.unjudged)

    def surprise(
        self, runtime: Runtime, x: Array, eps: Array, seed: int, per_feature: Array
    ) -> Steps:
        return super().surprise(runtime, self.feature_map.judged(x), eps, seed, per_feature)

    def causes(
        self, runtime: Runtime, row: Array, scores: Fields
    ) -> Generator[None, None, list[Cause]]:
        """A level that training never saw must not shape what is expected of other columns."""
        return super().causes(runtime, self.feature_map.judged(row), scores)

    def clause(self, row: Array, place: int, expected: Expected | None) -> str:
        """Of a column to blame, the part of its window that is furthest from what is expected."""
        parts = np.flatnonzero((self.owners == place) & ~np.isnan(self.feature_map.judged(row)))
        if expected is None or not len(parts):
            return f"{self.series_columns[place]} is the least usual"
        drawn, weights = expected
        errors = np.abs(row - weights @ drawn)
        spreads = np.sqrt(weights @ np.square(drawn - weights @ drawn))
        errors = np.nan_to_num(errors / (spreads + 1e-3 * errors).clip(min=1e-300))
        least = max(PLAIN, NEARLY * errors[parts].max())
        newest = [at for at in parts if self.parts[at].steps == range(1) and errors[at] >= least]
        part = max(newest or parts, key=errors.__getitem__)
        column, value = self.columns[part], row[part]
        if self.parts[part].kind == "jitter":
            manner = "steadier" if value < weights @ drawn[:, part] else "more restless"
            return f"{self.readings[place]} is {manner} than usual"
        if self.series_columns[place] in self.by_ratio:
            beside = beside_range(value, drawn[:, part], weights, _percent, REST)
            return f"{column.name} is {_percent(value)}{beside}"
        beside = beside_expected(column, value, drawn[:, part], weights, REST)
        return unseen_clause(column, value) or f"{column.name} is {column.shown(value, 4)}{beside}"


class WindowFeatureMap(FeatureMap):
    """Each column of the wider table is a feature, and results are by the series' own columns."""

    def __init__(self, owners: Array, may_be_blamed: list[bool], unjudged: tuple[int, ...]) -> None:
        super().__init__(len(may_be_blamed))
        self._owners, self._may_be_blamed = owners, may_be_blamed
        self._is_judged, self._judges_all = ~np.isin(range(len(owners)), unjudged), not unjudged
        self._members = [np.flatnonzero(owners == place) for place in range(self.width)]

    def by_column(self, per_feature: Array) -> Array:
        return np.column_stack([per_feature[:, own].sum(1) for own in self._members])

    def cells_of(self, per_column: Array) -> Array:
        return per_column[:, self._owners]

    def share(self, cells: Array) -> Array:
        sizes = self.by_column(self._is_judged[None]).clip(min=1)
        shares = self.by_column(cells * self._is_judged) / sizes
        return np.asarray(shares * self._may_be_blamed, np.float32)

    def judged(self, features: Array) -> Array:
        return features if self._judges_all else np.where(self._is_judged, features, np.nan)


def _percent(log_ratio: float) -> str:
    percent = 100 * np.expm1(min(log_ratio, 20))
    return f"{percent:+,.0f}%" if abs(percent) >= 10 else f"{percent:+.2g}%"
