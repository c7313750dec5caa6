"""`vaeserve validate`: one verdict on a file, and its alerts as they are found."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from PIL import Image

from vaeserve._cli.maps import with_maps
from vaeserve._cli.output import Columns, open_output
from vaeserve._cli.pieces import Piece
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model, refuse_overwriting
from vaeserve._cli.worst_rows import Shortlist, WorstRows, in_file
from vaeserve._files import Chunk
from vaeserve._files.destination import blaming, destination
from vaeserve._files.folders import folder_of
from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations import Elbo, Validate
from vaeserve_model.operations.validation.gate import Gate
from vaeserve_model.operations.validation.operation import Screen
from vaeserve_model.operations.validation.result import Alert, Validation, columns_of
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Fields

SHOWN_ROWS, REPORTED_ROWS = 6, 10
EXPLAINED_ROWS = 200  # from which to choose the shown ones, if no others are asked for
MAP_SIDE = 512  # pixels, at most
FAILED, CUT_SHORT = 3, 141


def run(
    model: Path, data: Path, output: Path | None, report: Path | None, options: dict[str, Any]
) -> int:
    """The exit status."""
    try:
        return 0 if _validate(model, data, output, report, options) else FAILED
    except BrokenPipeError:  # other commands take `| head` for success, but here 0 is a verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CUT_SHORT


def _validate(
    model: Path, data: Path, output: Path | None, report: Path | None, options: dict[str, Any]
) -> bool:
    """Whether the file passed."""
    as_json = options.pop("as_json")
    _check_destinations(data, [path for path in (output, report) if path], as_json)
    runtime = open_model(model, options)
    options["forgiving"] = True
    reading = read_options(runtime, data, options)
    operation = Validate.parse(options)
    is_brief = not (output or report or as_json)
    gate, worst = Gate(runtime, operation.level, is_brief), WorstRows(REPORTED_ROWS)
    shortlist = Shortlist(EXPLAINED_ROWS) if is_brief else None
    # JSON has the verdict first, so its alerts wait on disk.
    with tempfile.TemporaryFile("w+") as waiting:
        with ExitStack() as files:
            out = files.enter_context(open_output(output)) if output else None
            page = files.enter_context(destination(report)) if report else None
            with file_rows(runtime, data, reading, Elbo().passes(runtime)) as pieces:
                for piece in pieces:
                    fields = _fields(piece, operation, shortlist)
                    gate.tally.wiped += piece.chunk.wiped
                    alerts = gate.add(fields, piece.notes)
                    worst.add(piece, alerts, fields["unusualness"])
                    alerts = [in_file(piece, alert) for alert in alerts]
                    if out:
                        out.write(_columns(alerts, piece.chunk))
                    if as_json:
                        waiting.writelines(f"{json.dumps(vars(alert))}\n" for alert in alerts)
            result = gate.verdict(worst.alerts)
            if page and report:
                from vaeserve._cli.validation_page import validation_page

                names = {"model_name": model.resolve().name, "data_name": data.name}
                maps = _maps(runtime, data, worst) if runtime.schema.picture_types else None
                html = validation_page(result, **names, cells=worst.cells, maps=maps)
                with blaming(report):
                    page.write(html.encode())
        if as_json:
            _print_json(result, waiting)
        else:
            is_taken = Path("-") in (output, report)
            words = _in_words(result, runtime.schema.row_noun, output, _files(worst))
            print(words, file=sys.stderr if is_taken else sys.stdout)
    sys.stdout.flush()
    return result.passed


def _check_destinations(data: Path, paths: list[Path], as_json: bool) -> None:
    for path in paths:
        refuse_overwriting(data, path)
    places = [path.resolve() for path in [*paths, *[Path("-")] * as_json]]
    if len(set(places)) < len(places):
        raise InputError("-o, --report and --json each need a place of their own to write to")


def _fields(piece: Piece, operation: Validate, shortlist: Shortlist | None) -> Fields:
    """Explaining a row costs many times what scoring it does, and the verdict does not need it."""
    if not shortlist:
        return piece.answer(operation)
    fields = piece.answer(Screen.parse(operation.model_dump()))
    rows = shortlist.add(np.flatnonzero(fields["alerts"]), fields["unusualness"])
    return operation.finished(operation.explain(piece.runtime, piece.batch, fields, rows))


def _files(worst: WorstRows) -> dict[int, str]:
    """The names of the worst rows, if they are picture files."""
    return {row: worst.cells[row]["file"] for row in worst.pictures if "file" in worst.cells[row]}


def _maps(runtime: Runtime, data: Path, worst: WorstRows) -> dict[int, Image.Image]:
    x = np.array(list(worst.pictures.values()))
    files = [folder_of(data) / name for name in _files(worst).values()]
    return dict(zip(worst.pictures, with_maps(runtime, Elbo(), x, files, MAP_SIDE), strict=True))


def _columns(alerts: Sequence[Alert], chunk: Chunk) -> Columns:
    rows = np.array([alert.row + 1 for alert in alerts], np.int64)
    columns = {name: pa.array(*own) for name, own in columns_of(alerts).items()} | {"row": rows}
    files = chunk.carried if isinstance(chunk.data, Images) else {}
    return columns | {name: own.take(chunk.rows.searchsorted(rows)) for name, own in files.items()}


def _print_json(result: Validation, alerts: IO[str]) -> None:
    """With an alert on each line. They are the last field."""
    print(json.dumps(asdict(replace(result, alerts=[])), indent=2).removesuffix("]\n}"), end="")
    alerts.seek(0)
    for place, line in enumerate(alerts):
        print(f"{',' * bool(place)}\n    {line.rstrip()}", end="")
    print("\n  ]\n}")


def _in_words(result: Validation, noun: str, output: Path | None, files: dict[int, str]) -> str:
    """The result has only the alerts of the worst rows."""
    expected = round(result.expected_alerting_rows)
    usual = f", and about {expected:,} would in an ordinary batch" * bool(expected)
    lines = [
        f"{'Passed' if result.passed else 'FAILED'}: {result.alerting_rows:,} of {result.rows:,} "
        f"{noun}{'s' * (result.rows > 1)} alert{usual}.",
        *(f"  Problem: {problem}" for problem in result.problems),
        *(f"  Note: {note}" for note in result.notes),
    ]
    reasons: dict[int, list[str]] = {}
    for alert in result.alerts:
        reasons.setdefault(alert.row, []).append(alert.reason)
    if shown := list(reasons.items())[:SHOWN_ROWS]:
        lines += ["", f"The worst {noun}s:"]
    for row, own in shown:
        more = f"; and {len(own) - 2} more" * (len(own) > 2)
        name = f"{quote(files[row], 200)}: " if row in files else ""
        lines.append(f"  {row + 1:>7}  {name}{'; '.join(own[:2])}{more}")
    if result.alerting_rows > len(shown) and not output:
        lines += ["", "-o alerts.csv lists every alert."]
    return "\n".join(lines)
