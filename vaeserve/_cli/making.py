"""`vaeserve impute` and `sample`: cells that the model makes up, written in flat memory."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import (
    chunk_rows,
    file_rows,
    open_model,
    progress_bar,
    refuse_overwriting,
)
from vaeserve._files import CsvWriter
from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import draw_grid
from vaeserve_model.operations import Impute, Sample, SampleGiven
from vaeserve_model.operations.limits import Limits


def impute(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    from vaeserve._cli.cells import filled_columns  # which loads Arrow

    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation = Impute.parse(options)
    operation.check(runtime)
    with (
        CsvWriter(output) as writer,
        file_rows(runtime, data, reading, operation.passes(runtime)) as pieces,
    ):
        for piece in pieces:
            filled = piece.answer(operation)["x"]
            writer.write(filled_columns(piece.chunk, runtime.schema, piece.batch.rows, filled))


def sample(model: Path, output: Path, options: dict[str, Any]) -> None:
    runtime = open_model(model, options)
    given, schema = _conditions(options.pop("given", ())), runtime.schema
    operation = (SampleGiven if given else Sample).parse(options)
    operation.check(runtime)
    if (output.suffix.lower() == ".png") != bool(schema.picture_types):
        raise InputError(
            f"this model's samples are written as {'.png' if schema.picture_types else '.csv'}"
        )
    if isinstance(schema, PictureKind):
        if operation.n > (most := Limits().max_reply_values // schema.width):
            raise InputError(f"one picture holds at most {most:,} of these images; lower -n")
        output.write_bytes(
            draw_grid(operation.run(runtime, operation.blank_rows())["x"].clip(0, 1), schema)
        )
    else:
        size = chunk_rows(runtime, operation.passes(runtime))
        with CsvWriter(output) as writer, progress_bar() as bar:
            for start in bar.track(range(0, operation.n, size), description="Sampling"):
                part = operation.model_copy(
                    update={"offset": start, "n": min(size, operation.n - start)}
                )
                rows = (
                    part.rows_given(runtime, given, Notes())
                    if isinstance(part, SampleGiven)
                    else part.blank_rows()
                )
                cells = zip(schema.fields, part.run(runtime, rows)["x"].T, strict=True)
                writer.write({column.name: column.write(values) for column, values in cells})
    if "seed" not in options:
        print(f"Seed {operation.seed}", file=sys.stderr)


def _conditions(pairs: Sequence[str]) -> dict[str, str]:
    """A value may hold `=`, as the label <=50K does."""
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or name in given:
            raise InputError(f"--given takes NAME=VALUE, once for each name, not {quote(pair)}")
        given[name] = value
    return given
