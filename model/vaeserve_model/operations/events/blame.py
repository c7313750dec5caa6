"""Which columns an alert is about, and how long ago each of them was last at fault.

A bad reading goes on raising alerts for as long as it is in the window. To tell those from a fault
that goes on, a row is scored again with only the column's newest readings: one, then two, and so
on. The oldest of the fewest that still alert is the last that is known to be part of the fault.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.window_table import WindowTable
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
    blames = []
    for place, row in enumerate(x):
        scores = {name: values[place] for name, values in fields.items()}
        causes = yield from causes_of(runtime, row, scores, table.clause, most=len(names))
        blamed = [names.index(cause.column) for cause in causes if cause.column]
        stands_out = bool(notable_cells(runtime.estimation, scores)[blamed].any())
        [window] = batch.timeline.windows(batch.index[alerts[[place]]])
        own = []
        for column, (_, reason) in zip(blamed, causes, strict=False):
            suspects = [column] if stands_out else _judged_columns(table)
            alone = np.where(np.isin(table.owners, list({*blamed} - {*suspects})), np.nan, row)
            span = yield from _fewest_steps(runtime, scoring, table, alone, suspects, threshold)
            # Of a run of equal readings, as from a stuck sensor, the newest is as bad as any.
            age = 0 if np.all(window[:span, column] == window[0, column]) else span - 1
            surprise = float(scores["surprise"][column])
            own.append(Blame(names[column], reason, surprise, stands_out, age))
        blames.append(own)
    return blames


def _judged_columns(table: WindowTable) -> list[int]:
    return [place for place, name in enumerate(table.series_columns) if name not in table.unblamed]


def _fewest_steps(
    runtime: Runtime,
    scoring: Elbo,
    table: WindowTable,
    row: Array,
    columns: list[int],
    threshold: float,
) -> Generator[None, None, int]:
    """How many of the newest steps of some columns it takes for a modelled row to alert."""
    spans = np.array([0, *spans_of(table)])
    reaches = np.array([part.steps.stop for part in table.parts])
    hidden = np.isin(table.owners, columns) & (reaches > spans[:, None])
    yield
    fields: Fields = yield from scoring.figures(runtime, np.where(hidden, np.nan, row))
    scores = fields["anomaly_score"]
    # The rest of the row may be unusual by itself, so the steps must also do half of the harm.
    is_enough = scores[1:] >= min(scores[-1], max(threshold, (scores[0] + scores[-1]) / 2))
    return int(spans[1:][is_enough.argmax()])
