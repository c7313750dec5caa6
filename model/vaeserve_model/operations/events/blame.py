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
from vaeserve_model.kinds.table.reasons import causes_of, notable_cells
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


class Blame(NamedTuple):
    column: str
    reason: str
    surprise: float
    stands_out: bool  # or else the row is unusual as a whole, and this is only its worst column
    age: int  # the steps since the column's last reading that is known to be at fault


def spans_of(table: WindowTable) -> list[int]:
    """Each number of a column's newest steps that lets the model see more of it."""
    return sorted({part.steps.stop for part in table.parts})


def blames_of(
    runtime: Runtime, scoring: Elbo, batch: SeriesBatch, alerts: Array, threshold: float
) -> Generator[None, None, list[list[Blame]]]:
    """For each of some rows of the batch. A row alerts if its score is above the `threshold`."""
    table, names, x = batch.windows.table, runtime.schema.names, batch.modelled(alerts)
    fields = yield from scoring.changed(explain=True).figures(runtime, x)
    fields["flaws"] = table.flaws(x)
    trial, blames = _Trial(runtime, scoring, table, threshold), []
    for place, row in enumerate(x):
        scores = {name: values[place] for name, values in fields.items()}
        causes = yield from causes_of(runtime, row, scores, table.clause, most=len(names))
        reasons = {names.index(column): clause for column, clause in causes if column}
        is_notable = notable_cells(runtime.estimation, scores)
        spans = yield from trial.guilty(row, [column for column in reasons if is_notable[column]])
        if not (stands_out := bool(spans)) and reasons:
            whole = yield from trial.fewest_steps(row, np.ones(len(row), bool))
            spans = {next(iter(reasons)): whole or 1}
        [window] = batch.timeline.windows(batch.index[alerts[[place]]])
        own = []
        for column, span in spans.items():
            # Of a run of equal readings, as from a stuck sensor, the newest is as bad as any.
            age = 0 if np.all(window[:span, column] == window[0, column]) else span - 1
            surprise = float(scores["surprise"][column])
            own.append(Blame(names[column], reasons[column], surprise, stands_out, age))
        blames.append(own)
    return blames


@dataclass(frozen=True)
class _Trial:
    """Scores a modelled row again, with parts of its window hidden."""

    runtime: Runtime
    scoring: Elbo
    table: WindowTable
    threshold: float

    def guilty(self, row: Array, suspects: list[int]) -> Generator[None, None, dict[int, int]]:
        """The columns for which the row alerts without the other suspects, and in how few steps."""
        spans = {}
        for column in suspects:
            is_own = self.table.owners == column
            alone = np.where(np.isin(self.table.owners, suspects) & ~is_own, np.nan, row)
            if span := (yield from self.fewest_steps(alone, is_own)):
                spans[column] = span
        return spans

    def fewest_steps(self, row: Array, parts: Array) -> Generator[None, None, int]:
        """How many of the newest steps of some parts it takes to alert, or 0 if all do not."""
        spans = np.array([0, *spans_of(self.table)])
        reaches = np.array([part.steps.stop for part in self.table.parts])
        hidden = np.where(parts & (reaches > spans[:, None]), np.nan, row)
        yield
        scores = (yield from self.scoring.figures(self.runtime, hidden))["anomaly_score"]
        if scores[-1] <= self.threshold:
            return 0
        # The rest of the row may be unusual by itself, so the steps must also do half of the harm.
        enough = min(scores[-1], max(self.threshold, (scores[0] + scores[-1]) / 2))
        return int(spans[1:][np.argmax(scores[1:] >= enough)])
