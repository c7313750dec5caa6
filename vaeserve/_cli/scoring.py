"""`vaeserve score` and `encode`: figures for each row of a file, or for its most unusual ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._api.origin import flattened
from vaeserve._cli.pieces import Piece
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model, refuse_overwriting
from vaeserve._files import CsvWriter
from vaeserve_model.errors import InputError
from vaeserve_model.inference.detection import unusualness
from vaeserve_model.inference.operations import Elbo, Encode
from vaeserve_model.inference.reasons import reasons
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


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
            from vaeserve._cli.events import find_events  # which loads Arrow

            writer.write(find_events(runtime, each_row, pieces, level, top))
        elif top:
            x, numbers, cells = _most_unusual(each_row, pieces, top)
            scores = _explained(runtime, operation, x, cells)
            writer.write(_joined({"row": numbers}, cells, scores))
        else:
            for piece in pieces:
                scores = flattened(piece.answer(operation), runtime.rows.names)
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
    series = piece.runtime.schema.series
    if not series:
        return piece.chunk.carried
    from vaeserve._cli.cells import own_columns  # which loads Arrow

    cells, kept = own_columns(piece.chunk, piece.runtime.schema), (series.time, series.key)
    return {name: cells[name] for name, role in piece.chunk.roles.items() if role in (None, *kept)}


def _most_unusual(
    operation: Elbo, pieces: Iterable[Piece], count: int
) -> tuple[Array, Array, Fields]:
    """The rows, their numbers in the file, and their own cells. Only `count` are ever kept."""
    from vaeserve._cli.cells import own_columns  # which loads Arrow

    kept = list[Array]()
    for piece in pieces:
        score = unusualness(piece.answer(operation))
        best = np.argsort(-score, kind="stable")[:count]
        cells = own_columns(piece.chunk.take(best), piece.runtime.schema)
        found = [score[best], piece.alone(best), piece.first + best + 1, *cells.values()]
        found = list(map(np.concatenate, zip(kept, found, strict=True))) if kept else found
        order = np.argsort(-found[0], kind="stable")[:count]
        kept = [values[order] for values in found]
    _, x, numbers, *columns = kept
    return x, numbers, dict(zip(cells, columns, strict=True))


def _explained(runtime: Runtime, operation: Elbo, x: Array, cells: Fields) -> Fields:
    fields = operation.changed(explain=True).run(runtime.alone, x)
    surprise = fields["surprise"] if operation.explain else fields.pop("surprise")
    why = np.array(reasons(runtime.alone, x, surprise, cells), object)
    return {"reason": why} | flattened(fields, runtime.rows.names)


def _joined(before: Fields, own: Fields, after: Fields) -> Fields:
    """A column of the user's is renamed if one of ours has its name, as in a file scored before."""

    def unused(name: str) -> str:
        if name in before or name in after:
            while name in before or name in after or name in own:
                name = f"input_{name}"
        return name

    return before | {unused(name): values for name, values in own.items()} | after
