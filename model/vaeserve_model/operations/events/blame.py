"""Which columns an alert is about, and how long ago each of them was last at fault.

A bad reading goes on raising alerts for as long as it is in the window. To tell those from a fault
that goes on, a row is scored again with only the column's newest readings: one, then two, and so
on. The oldest of the fewest that still alert is the last that is known to be part of the fault.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.window_table import WindowTable
from vaeserve_model.kinds.series.windows import Windows
from vaeserve_model.kinds.table.reasons import causes_of, notable_cells
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


class Blame(NamedTuple):
    column: str
    reason: str
    surprise: float
    stands_out: bool  # or else the row is unusual as a whole, and this is only its worst column
    age: int  # the steps since the column's last reading that is known to be at fault
    jump: float  # from the column's reading before or, for a total, from its increment before
    p_value: float  # of the row, without the other columns that stand out
    anomaly_score: float


class _Finding(NamedTuple):
    steps: int  # the fewest of the newest that it takes to alert
    p_value: float
    anomaly_score: float


def trials_of(table: WindowTable) -> int:
    """About how many times a row is scored again for one column."""
    return 1 + int(np.bincount(table.owners).max())


def blames_of(
    runtime: Runtime, scoring: Elbo, batch: SeriesBatch, alerts: Array, threshold: float
) -> Generator[None, None, list[list[Blame]]]:
    """For each of some rows of the batch. A row alerts if its score is above the `threshold`."""
    windows, x, index = batch.windows, batch.modelled(alerts), batch.index[alerts]
    fields = yield from scoring.changed(explain=True).figures(runtime, x)
    fields["flaws"] = windows.table.flaws(x)
    blames = []
    for place, reaches in enumerate(windows.reaches(batch.timeline, index)):
        trial = _Trial(runtime, scoring, windows.table.owners, reaches, threshold)
        scores = {name: values[place] for name, values in fields.items()}
        [window] = batch.timeline.windows(index[[place]])
        blames.append((yield from _blames(trial, windows, x[place], scores, window)))
    return blames


def _blames(
    trial: "_Trial", windows: Windows, row: Array, scores: Fields, window: Array
) -> Generator[None, None, list[Blame]]:
    """Of one modelled row. Its `window` has the readings that it was made of, the newest first."""
    runtime, names = trial.runtime, windows.names
    causes = yield from causes_of(runtime, row, scores, windows.table.clause, most=len(names))
    reasons = {names.index(column): clause for column, clause in causes if column}
    is_notable = notable_cells(runtime.estimation, scores)
    guilty = yield from trial.guilty(row, [column for column in reasons if is_notable[column]])
    stands_out = bool(guilty)
    if reasons and not stands_out:
        worst, all_parts = next(iter(reasons)), np.ones(len(row), bool)
        guilty = {worst: (yield from trial.finding(row, all_parts))}
    blames = []
    for column, finding in guilty.items():
        readings, change = window[:, column], windows.series.changes.get(names[column])
        blame = Blame(
            column=names[column],
            reason=reasons[column],
            surprise=float(scores["surprise"][column]),
            stands_out=stands_out,
            age=_age(readings, finding.steps),
            jump=_jump(-np.diff(readings) if change and change.total else readings),
            p_value=finding.p_value,
            anomaly_score=finding.anomaly_score,
        )
        blames.append(blame)
    return blames


def _age(readings: Array, steps: int) -> int:
    """Of a run of equal readings, as from a stuck sensor, the newest is as bad as any."""
    return 0 if np.all(readings[:steps] == readings[0]) else steps - 1


def _jump(readings: Array) -> float:
    known = readings[~np.isnan(readings)]
    return float(np.nan_to_num(readings[0] - known[1])) if len(known) > 1 else 0.0


@dataclass(frozen=True)
class _Trial:
    """Scores a modelled row again, with parts of its window hidden."""

    runtime: Runtime
    scoring: Elbo
    owners: Array  # for each part, its column
    reaches: Array  # and how many of the newest steps it takes
    threshold: float

    def guilty(self, row: Array, suspects: list[int]) -> Generator[None, None, dict[int, _Finding]]:
        """The columns for which the row alerts even without the other suspects."""
        findings = {}
        for column in suspects:
            is_own = self.owners == column
            alone = np.where(np.isin(self.owners, suspects) & ~is_own, np.nan, row)
            findings[column] = yield from self.finding(alone, is_own)
        return {at: own for at, own in findings.items() if own.anomaly_score > self.threshold}

    def finding(self, row: Array, parts: Array) -> Generator[None, None, _Finding]:
        """From the row with none of some parts, and then with ever more steps of them."""
        spans = np.union1d(0, self.reaches[parts])
        hidden = np.where(parts & (self.reaches > spans[:, None]), np.nan, row)
        yield
        fields = yield from self.scoring.figures(self.runtime, hidden)
        scores = fields["anomaly_score"]
        # To pass only just may be chance, so the worse the whole row, the wider the margin.
        least = max(self.threshold, scores[0])
        enough = min(scores[-1], least + np.log1p(max(0, scores[-1] - least)) / 2)
        steps = int(spans[1:][np.argmax(scores[1:] >= enough)])
        return _Finding(steps, float(fields["p_value"][-1]), float(scores[-1]))
