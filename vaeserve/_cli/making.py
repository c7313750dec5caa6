"""`vaeserve sample`: rows that the model makes up, written in flat memory."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._api.columns import flattened
from vaeserve._cli.output import Columns, open_output
from vaeserve._cli.streaming import (
    chunk_rows,
    open_model,
    progress_bar,
)
from vaeserve._files.destination import blaming, destination
from vaeserve._files.storage import PARQUET_SUFFIXES
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields.number import Numeric
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import draw_grid
from vaeserve_model.operations import Sample, SampleGiven
from vaeserve_model.operations.limits import Limits
from vaeserve_model.types import Array


def sample(model: Path, output: Path, options: dict[str, Any]) -> None:
    runtime = open_model(model, options)
    given, schema = _conditions(options.pop("given", ())), runtime.schema
    operation = (SampleGiven if given else Sample).parse(options)
    operation.check(runtime)
    suffix = output.suffix.lower()
    if suffix not in PARQUET_SUFFIXES and (suffix == ".png") != bool(schema.picture_types):
        usual = ".png" if schema.picture_types else ".csv"
        raise InputError(f"this model's samples are written as {usual} or .parquet")
    if isinstance(schema, PictureKind) and suffix == ".png":
        if operation.n > (most := Limits().max_reply_values // schema.width):
            raise InputError(f"one picture holds at most {most:,} of these images; lower -n")
        png = draw_grid(operation.run(runtime, operation.blank_rows())["x"].clip(0, 1), schema)
        with destination(output) as file, blaming(output):
            file.write(png)
    else:
        size = chunk_rows(runtime, operation.passes(runtime))
        with open_output(output) as out, progress_bar() as bar:
            for start in bar.track(range(0, operation.n, size), description="Sampling"):
                part = operation.model_copy(
                    update={"offset": start, "n": min(size, operation.n - start)}
                )
                rows = (
                    part.rows_given(runtime, given, Notes())
                    if isinstance(part, SampleGiven)
                    else part.blank_rows()
                )
                x, whole = part.run(runtime, rows)["x"], part.whole_rows(runtime)
                columns = _sampled(schema, x, rows[0], out.keeps_types)
                out.write(whole.columns(columns, part.n) if whole else columns)
    if "seed" not in options:
        print(f"Seed {operation.seed}", file=sys.stderr)


def _sampled(schema: Kind, x: Array, given: Array, typed: bool) -> Columns:
    if not schema.fields:
        return flattened({"x": x})
    fields = list(schema.fields)
    for place in np.flatnonzero(~np.isnan(given)).tolist():
        if isinstance(field := fields[place], Numeric):
            fields[place] = field.unrounded()
    pairs = zip(fields, x.T, strict=True)
    return {c.name: c.to_arrow(values) if typed else c.write(values) for c, values in pairs}


def _conditions(pairs: Sequence[str]) -> dict[str, str]:
    """A value may hold `=`, as the label <=50K does."""
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or name in given:
            raise InputError(f"--given takes NAME=VALUE, once for each name, not {quote(pair)}")
        given[name] = value
    return given
