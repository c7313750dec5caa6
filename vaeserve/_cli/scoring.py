"""`vaeserve score` and `encode`: figures for each row of a file, or for its most unusual ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._api.columns import flattened
from vaeserve._cli.cells import own_columns
from vaeserve._cli.events import find_events
from vaeserve._cli.pieces import Piece
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model, refuse_overwriting
from vaeserve._files import CsvWriter
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations import Elbo, Encode
from vaeserve_model.operations.elbo import Scores
from vaeserve_model.operations.result import by_column
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class _Unusual:
    """A file's most unusual rows, the most unusual first."""

    x: Array
    numbers: Array  # in the file
    cells: Fields  # as they came, under the file's names
    file_names: dict[str, str]  # by the model's


def score(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    top, events, level = (options.pop(name, None) for name in ("top", "events", "level"))
    if level is not None and not events:
        raise InputError("--level is for --events")
    operation = Elbo.parse(options)
    each_row = operation.changed(explain=False, per_feature=False) if top or events else operation
    with (
        CsvWriter(output) as writer,
        file_rows(runtime, data, reading, each_row.passes(runtime)) as pieces,
    ):
        if events:
            writer.write(find_events(runtime, each_row, pieces, level, top))
        elif top:
            worst = _most_unusual(each_row, pieces, top)
            scores = _explained(runtime, operation, worst)
            writer.write(_joined({"row": worst.numbers}, worst.cells, scores))
        else:
            for piece in pieces:
                scores = flattened(piece.answer(operation), runtime.schema.names, by_column(Scores))
                writer.write(_joined({}, _beside_scores(piece), scores))


def encode(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation = Encode.parse(options)
    with (
        CsvWriter(output) as writer,
        file_rows(runtime, data, reading, operation.passes(runtime)) as pieces,
    ):
        for piece in pieces:
            mean = flattened({"mean": piece.answer(operation)["mean"]})
            writer.write(_joined({}, _beside_scores(piece), mean))


def _beside_scores(piece: Piece) -> Fields:
    """The columns that the model does not use and, for a series, those that say when and where."""
    if not isinstance(schema := piece.runtime.schema, SeriesKind):
        return piece.chunk.carried
    cells, kept = own_columns(piece.chunk, schema), (schema.series.time, schema.series.key)
    return {name: cells[name] for name, role in piece.chunk.roles.items() if role in (None, *kept)}


def _most_unusual(operation: Elbo, pieces: Iterable[Piece], count: int) -> _Unusual:
    """Only `count` rows are ever kept."""
    kept = list[Array]()
    for piece in pieces:
        score = unusualness(piece.answer(operation))
        best = np.argsort(-score, kind="stable")[:count]
        cells = own_columns(piece.chunk.take(best), piece.runtime.schema)
        found = [score[best], piece.batch.modelled(best), piece.first + best + 1, *cells.values()]
        found = list(map(np.concatenate, zip(kept, found, strict=True))) if kept else found
        order = np.argsort(-found[0], kind="stable")[:count]
        kept = [values[order] for values in found]
    _, x, numbers, *columns = kept
    return _Unusual(x, numbers, dict(zip(cells, columns, strict=True)), piece.chunk.file_names)


def _explained(runtime: Runtime, operation: Elbo, rows: _Unusual) -> Fields:
    fields = operation.changed(explain=True).run_modelled(runtime, rows.x)
    surprise = fields["surprise"] if operation.explain else fields.pop("surprise")
    given = {column: rows.cells[name] for column, name in rows.file_names.items()}
    why = np.array(runtime.modelled.reasons(runtime, rows.x, surprise, given), object)
    return {"reason": why} | flattened(fields, runtime.schema.names, by_column(Scores))


def _joined(before: Fields, own: Fields, after: Fields) -> Fields:
    """A column of the user's is renamed if one of ours has its name, as in a file scored before."""

    def unused(name: str) -> str:
        if name in before or name in after:
            while name in before or name in after or name in own:
                name = f"input_{name}"
        return name

    return before | {unused(name): values for name, values in own.items()} | after
