"""`vaeserve score` and `encode`: figures for each row of a file, or for its most unusual ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._api.columns import LEADING, flattened
from vaeserve._cli.cells import Cells, own_columns, with_numbers
from vaeserve._cli.events import find_events
from vaeserve._cli.maps import MapFolder
from vaeserve._cli.output import Columns, open_output
from vaeserve._cli.pieces import Piece
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model, refuse_overwriting
from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.data.cause import quoting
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
    modelled: Array
    numbers: Array  # in the file
    judged_with: Fields
    cells: Cells  # as they came
    chunk: Chunk  # any one of the file's, for its names and types


def score(
    model: Path, data: Path, output: Path, maps: Path | None, options: dict[str, Any]
) -> None:
    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    top, events, level = (options.pop(name, None) for name in ("top", "events", "level"))
    if level is not None and not (events or maps):
        raise InputError("--level is for --events and --maps")
    operation = Elbo.parse(options)
    each_row = operation.changed(explain=False, per_feature=False) if top or events else operation
    folder = None
    if maps:  # each of the `top` rows gets a map, unless a level is given too
        folder = MapFolder(maps, data, runtime, operation, 1 if top and level is None else level)
    with (
        open_output(output) as out,
        file_rows(runtime, data, reading, each_row.passes(runtime)) as pieces,
    ):
        if events:
            out.write(find_events(runtime, each_row, pieces, level, top))
        elif top:
            worst = _most_unusual(each_row, pieces, top)
            cells = worst.cells
            if out.keeps_types:
                cells = with_numbers(cells, worst.chunk, runtime.schema, worst.x)
            scores = _explained(runtime, operation, worst)
            if folder:
                scores["map"] = folder.write(worst.x, scores["p_value"], worst.numbers, cells)
            out.write({"row": worst.numbers, **_joined(cells, scores)})
        else:
            for piece in pieces:
                cells = own_columns(piece.chunk, runtime.schema) if operation.explain else {}
                fields = piece.answer(operation)
                x, chunk = piece.batch.rows, piece.chunk
                scores = _columns(runtime, fields, x, chunk, cells)
                if folder:
                    scores["map"] = folder.write(x, scores["p_value"], chunk.rows, chunk.carried)
                out.write_beside(chunk, _joined(_beside_scores(piece), scores))
    if folder:
        folder.report()


def encode(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation = Encode.parse(options)
    with (
        open_output(output) as out,
        file_rows(runtime, data, reading, operation.passes(runtime)) as pieces,
    ):
        for piece in pieces:
            mean = flattened({"mean": piece.answer(operation)["mean"]})
            out.write_beside(piece.chunk, _joined(_beside_scores(piece), mean))


def _beside_scores(piece: Piece) -> Cells:
    """The columns that the model does not use and, for a series, those that say when and where."""
    if not isinstance(schema := piece.runtime.schema, SeriesKind):
        return piece.chunk.carried
    cells, kept = own_columns(piece.chunk, schema), (schema.series.time, schema.series.key)
    return {name: cells[name] for name, role in piece.chunk.roles.items() if role in (None, *kept)}


def _most_unusual(operation: Elbo, pieces: Iterable[Piece], count: int) -> _Unusual:
    """Only `count` rows are ever kept."""
    kept: Fields = {}
    cells: Cells = {}
    for piece in pieces:
        score = unusualness(piece.answer(operation))
        best = np.argsort(-score, kind="stable")[:count]
        chunk = piece.chunk.take(best)
        found = {name: values[best] for name, values in piece.batch.judged_with().items()}
        found |= {"x": piece.batch.rows[best], "modelled": piece.batch.modelled(best)}
        found |= {"score": score[best], "numbers": chunk.rows}
        own = own_columns(chunk, piece.runtime.schema)
        if kept:
            found = {name: np.concatenate([kept[name], found[name]]) for name in found}
            own = {name: pa.concat_arrays([cells[name], own[name]]) for name in own}
        order = np.argsort(-found["score"], kind="stable")[:count]
        kept = {name: values[order] for name, values in found.items()}
        cells = {name: column.take(order) for name, column in own.items()}
    _, x, modelled, numbers = map(kept.pop, ("score", "x", "modelled", "numbers"))
    return _Unusual(x, modelled, numbers, kept, cells, chunk)


def _explained(runtime: Runtime, operation: Elbo, rows: _Unusual) -> Fields:
    fields = operation.changed(explain=True).run_modelled(runtime, rows.modelled)
    if not operation.explain:
        fields = {k: own for k, own in fields.items() if k not in ("surprise", "cell_p_value")}
    return _columns(runtime, fields | rows.judged_with, rows.x, rows.chunk, rows.cells)


def _columns(runtime: Runtime, fields: Fields, x: Array, chunk: Chunk, cells: Cells) -> Fields:
    """The fields as a file's columns. Reasons quote each unseen label from the `cells`."""
    if "reason" in fields:
        reasons = fields["reason"].astype(object)
        for column, values in zip(runtime.schema.fields, x.T, strict=False):
            if column.labels and (rows := column.unseen(values)) is not None:
                labels = text_of(cells[chunk.file_names[column.name]].take(rows)).to_pylist()
                for row, label in zip(rows, labels, strict=True):
                    reasons[row] = quoting(reasons[row], column.name, label)
        fields = fields | {"reason": reasons}
    return flattened(fields, runtime.schema.names, by_column(Scores))


def _joined(own: Cells, ours: Fields) -> Columns:
    """What users act on, then their own columns, then our other figures.

    A column of theirs is renamed if one of ours has its name, as in a file that was scored before.
    """
    taken = {"row", *ours}

    def unused(name: str) -> str:
        if name in taken:
            while name in taken or name in own:
                name = f"input_{name}"
        return name

    leading = {name: ours[name] for name in LEADING if name in ours}
    return leading | {unused(name): values for name, values in own.items()} | ours
