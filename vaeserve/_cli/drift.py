"""`vaeserve drift`: which of a file's columns have shifted since training."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows, open_model
from vaeserve_model.errors import quote
from vaeserve_model.operations import Drift
from vaeserve_model.operations.drift import DriftReport, series_of
from vaeserve_model.types import Array


def drift(model: Path, data: Path, as_json: bool, **options: Any) -> None:
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation, counts, series = Drift.parse(options), list[Array](), Counter[int]()
    operation.check(runtime)
    with file_rows(runtime, data, reading, operation.passes(runtime)) as pieces:
        for piece in pieces:
            more = operation.counts(runtime, fields := piece.answer(operation))
            series.update(series_of(fields))
            counts = [a + b for a, b in zip(counts, more, strict=True)] if counts else more
    report = operation.report(runtime, counts, series)
    rows = f"{runtime.schema.row_noun}s"
    print(json.dumps(asdict(report), indent=2) if as_json else _in_words(report, rows))


def _in_words(report: DriftReport, rows: str) -> str:
    by_size = sorted(report.columns.items(), key=lambda pair: (-pair[1].drifted, -pair[1].shift))
    shifts = [*((quote(name), shift) for name, shift in by_size), (f"whole {rows}", report.overall)]
    width = max(len(name) for name, _ in shifts)
    lines = [f"{'':<{width}}  shift  p_value  drifted"]
    for name, own in shifts:
        verdict = f"yes      {own.change}" if own.drifted else "no"
        figures = f"{own.shift:5.3f}  {own.p_value:7.1g}"
        if own.compared.startswith("gaps") and not own.drifted:
            figures, verdict = f"{'-':>5}  {'-':>7}", f"no       only {own.compared} are compared"
        lines.append(f"{name:<{width}}  {figures}  {verdict}")
    if report.drifted:
        verdict = f"{len(report.drifted)} of {len(report.columns)} columns drifted"
    elif report.overall.drifted:
        verdict = f"the {rows} as a whole drifted" + ", though no one column did" * bool(by_size)
    else:
        verdict = "nothing drifted"
    return "\n".join([f"In {report.rows:,} {rows}, {verdict}.", "", *lines])
