"""`vaeserve score`, `evaluate`, `impute` and `sample`: operations on files, in flat memory."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from vaeserve._files import Chunk, CsvWriter, ReadOptions, stream_rows
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.data.notes import Notes
from vaeserve_model.data.pictures import draw_grid
from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.errors import CellError, InputError, RowError, quote
from vaeserve_model.inference.evaluation import Evaluation, inference_gaps
from vaeserve_model.inference.limits import Limits
from vaeserve_model.inference.operations import Elbo, Impute, Sample, SampleGiven
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

CHUNK_ROWS = 16_384
CHUNK_VALUES = 2**20
GAP_SAMPLES = 500  # the draws that stand in for ln p(x)
GAP_VALUES = 2**31  # activations spent on the gaps by default: some seconds' worth


def score(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    _refuse_overwriting(data, output)
    runtime, reading = _open(model, options), _read_options(options)
    operation, names = Elbo.parse(options), runtime.schema.names
    with (
        CsvWriter(output) as writer,
        _rows(runtime, data, reading, operation.passes(runtime)) as chunks,
    ):
        for x, chunk in chunks:
            scores, carried = {}, chunk.carried
            for field, values in operation.run(runtime, x).items():
                if values.ndim == 1:
                    scores[field] = values
                else:
                    scores |= {
                        f"{field}.{n}": cells for n, cells in zip(names, values.T, strict=True)
                    }
            kept = {_unused(name, scores, carried): values for name, values in carried.items()}
            writer.write(kept | scores)


def evaluate(
    model: Path,
    data: Path,
    refine: int,
    binarize: bool,
    as_json: bool,
    gap_rows: int | None = None,
    **options: Any,
) -> None:
    runtime, reading = _open(model, options), _read_options(options)
    operation, bernoulli = Elbo.parse(options), runtime.schema.traits.binary
    if binarize and not bernoulli:
        raise InputError("--binarize is for a model with the bernoulli likelihood")
    cost = runtime.manifest.values_per_draw * (2 * GAP_SAMPLES + 48 * refine)
    gap_rows = gap_rows or min(256, max(8, GAP_VALUES // cost))
    evaluation = Evaluation(runtime, operation.samples, operation.seed)
    random, grey = np.random.default_rng(operation.seed), False
    kept, keys = runtime.example[:0], np.empty(0)  # the rows with the lowest keys are a fair sample
    with _rows(runtime, data, reading, operation.samples) as chunks:
        for x, _ in chunks:
            if binarize:
                x = np.where(np.isnan(x), x, random.random(x.shape) < x)
            grey = grey or (bernoulli and bool((x * (1 - x) > 0).any()))
            evaluation.add(x)
            keys = np.concatenate([keys, random.random(len(x))])
            lowest = keys.argsort()[:gap_rows]
            kept, keys = np.concatenate([kept, x])[lowest], keys[lowest]
    if grey:
        print(
            "Grey values have no Bernoulli probability; --binarize gives true bounds.",
            file=sys.stderr,
        )

    estimates, counts = (
        dict(evaluation.estimates),
        {"rows": evaluation.rows, "samples": operation.samples},
    )
    if refine and "refine" in runtime.sessions:
        estimates |= inference_gaps(runtime, kept, refine, GAP_SAMPLES, operation.seed)
        counts["gap_rows"] = len(kept)
    figures: dict[str, Any] = {**counts, "active_latents": evaluation.active_latents}
    if bits := evaluation.bits_per_dim("log_likelihood"):
        figures["bits_per_dim"] = bits
    if as_json:
        print(
            json.dumps(
                figures | {name: asdict(value) for name, value in estimates.items()}, indent=2
            )
        )
    else:
        print(*(f"{name:<19}{round(value, 4):>12}" for name, value in figures.items()), sep="\n")
        print(
            *(f"{k:<19}{v.mean:>12.3f} ± {v.std_error:.3f}" for k, v in estimates.items()), sep="\n"
        )


def impute(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    from vaeserve._cli.filling import filled_columns  # which loads Arrow

    _refuse_overwriting(data, output)
    runtime, reading = _open(model, options), _read_options(options)
    operation = Impute.parse(options)
    operation.check(runtime)
    with (
        CsvWriter(output) as writer,
        _rows(runtime, data, reading, operation.passes(runtime)) as chunks,
    ):
        for x, chunk in chunks:
            writer.write(filled_columns(chunk, runtime.schema, x, operation.run(runtime, x)["x"]))
            operation = operation.changed(offset=operation.offset + len(x))


def sample(model: Path, output: Path, options: dict[str, Any]) -> None:
    runtime = _open(model, options)
    given, schema = _conditions(options.pop("given", ())), runtime.schema
    operation = (SampleGiven if given else Sample).parse(options)
    operation.check(runtime)
    if (output.suffix.lower() == ".png") != isinstance(schema, ImageSchema):
        raise InputError(
            f"this model's samples are written as {'.png' if schema.kind == 'image' else '.csv'}"
        )
    if isinstance(schema, ImageSchema):
        if operation.n > (most := Limits().max_reply_values // schema.width):
            raise InputError(f"one picture holds at most {most:,} of these images; lower -n")
        output.write_bytes(
            draw_grid(operation.run(runtime, operation.blank_rows())["x"].clip(0, 1), schema)
        )
    else:
        size = _chunk_rows(runtime, operation.passes(runtime))
        with CsvWriter(output) as writer, _bar() as bar:
            for start in bar.track(range(0, operation.n, size), description="Sampling"):
                part = operation.model_copy(
                    update={"offset": start, "n": min(size, operation.n - start)}
                )
                rows = (
                    part.rows_given(runtime, given, Notes())
                    if isinstance(part, SampleGiven)
                    else part.blank_rows()
                )
                writer.write(TableRows(schema).to_columns(part.run(runtime, rows)["x"]))
    if "seed" not in options:
        print(f"Seed {operation.seed}", file=sys.stderr)


@contextmanager
def _rows(
    runtime: Runtime, data: Path, reading: ReadOptions, draws: int
) -> Iterator[Iterator[tuple[Array, Chunk]]]:
    """A file's rows, with the chunks that they are of. An error names its row in the whole file."""
    done, notes = 0, Notes()

    def chunks() -> Iterator[tuple[Array, Chunk]]:
        nonlocal done
        task = bar.add_task("Reading", total=1)
        for chunk in stream_rows(data, runtime.schema, reading, _chunk_rows(runtime, draws)):
            yield runtime.rows.from_data(chunk.data, notes), chunk
            done += len(chunk.data)
            bar.update(task, completed=chunk.progress, description=f"{done:,} rows")
        if not done:
            raise InputError(f"{data} has no rows")

    try:
        with _bar() as bar:
            yield chunks()
    except RowError as error:
        raise InputError(f"{data}: data {error.shifted(done + 1)}") from None
    except CellError as error:
        raise InputError(f"{data}: {error}") from None
    for warning in notes.warnings():
        print(f"Warning: {warning}", file=sys.stderr)


def _refuse_overwriting(data: Path, output: Path) -> None:
    if output.exists() and data.exists() and output.samefile(data):
        raise InputError(f"{output} is the data itself; write the result to another file")


def _conditions(pairs: Sequence[str]) -> dict[str, str]:
    """A value may hold `=`, as the label <=50K does."""
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or name in given:
            raise InputError(f"--given takes NAME=VALUE, once for each name, not {quote(pair)}")
        given[name] = value
    return given


def _open(model: Path, options: dict[str, Any]) -> Runtime:
    return Runtime(read_bundle(model), DeviceSettings(device=options.pop("device", "auto")))


def _read_options(options: dict[str, Any]) -> ReadOptions:
    """Takes its own out of `options`."""
    return ReadOptions(
        **{f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    )


def _chunk_rows(runtime: Runtime, draws: int) -> int:
    """Few enough for flat memory and a bar that moves."""
    return min(
        CHUNK_ROWS,
        max(32, min(CHUNK_VALUES // runtime.schema.width, 1000 * runtime.chunk_draws // draws)),
    )


def _unused(name: str, scores: dict[str, Array], carried: dict[str, Array]) -> str:
    """A carried column's name, changed if a score has it, as in a file that was scored before."""
    if name in scores:
        while name in scores or name in carried:
            name = f"input_{name}"
    return name


def _bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)
