"""`vaeserve score --events`: a line for each event in a file of a series."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

import pyarrow as pa

from vaeserve._cli.cells import own_columns
from vaeserve._cli.levels import reachable
from vaeserve._cli.output import Columns
from vaeserve._cli.pieces import Piece
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations import Elbo, FindEvents
from vaeserve_model.runtime.runtime import Runtime

# `columns` is `column` again, under the name that this command first gave it.
ORDER = [
    "series",
    "start",
    "end",
    "peak",
    "alerts",
    "anomaly_score",
    "p_value",
    "columns",
    "reason",
    "column",
]


def find_events(
    runtime: Runtime, scoring: Elbo, pieces: Iterable[Piece], level: float | None, top: int | None
) -> Columns:
    """In time order or, for the `top` few, the most unusual first."""
    if not isinstance(runtime.schema, SeriesKind):
        raise InputError("--events is for a model of a series, which --time trains")
    series, level = runtime.schema.series, reachable(runtime, level)
    operation = FindEvents(level=level, samples=scoring.samples, seed=scoring.seed)
    chronicle = operation.chronicle(runtime)
    for piece in pieces:
        cells, names = own_columns(piece.chunk, runtime.schema), piece.chunk.file_names
        blank = pa.nulls(len(piece.batch.rows))
        written = {
            name: text_of(cells[names[name]] if name in names else blank).to_pylist()
            for name in (series.time, series.key)
            if name
        }
        chronicle.add(piece.answer(operation), replace(piece.notes, written=written))
    found = chronicle.events()
    if top:
        worst = sorted(found, key=attrgetter("anomaly_score"), reverse=True)
        found = replace(found, events=worst[:top])
    columns = {name: pa.array(*own) for name, own in found._columns().items()}
    columns["columns"] = columns["column"]
    return {name: columns[name] for name in ORDER if series.key or name != "series"}
