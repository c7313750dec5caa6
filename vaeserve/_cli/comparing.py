"""`vaeserve compare`: two models on the same file."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from vaeserve._api.comparing import contest_of
from vaeserve._api.labels import sorted_pictures
from vaeserve._api.model import Device, load
from vaeserve._cli.labels import labels_in
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows
from vaeserve_model.data.batch import Batch
from vaeserve_model.kinds import PictureKind
from vaeserve_model.operations.comparison.contest import LEVEL
from vaeserve_model.operations.comparison.result import Comparison, Difference
from vaeserve_model.operations.evaluation import EVALUATION_SAMPLES
from vaeserve_model.types import Array


def compare(
    old: Path,
    new: Path,
    data: Path,
    as_json: bool,
    label: str | None = None,
    level: float = LEVEL,
    device: Device = "auto",
    **flags: Any,
) -> None:
    contest = contest_of(load(old, device=device), load(new, device=device), level)
    schema, defective = contest.scorings[0].runtime.schema, dict[str, bool]()
    if isinstance(schema, PictureKind) and data.is_dir() and not label:
        _, defective = sorted_pictures(data)
    for path, scoring in zip((old, new), contest.scorings, strict=True):
        print(f"Scoring with {path}", file=sys.stderr)  # any warnings that follow are its own
        runtime, parts = scoring.runtime, list[Array]()
        reading = read_options(runtime, data, dict(flags))
        with file_rows(runtime, data, reading, EVALUATION_SAMPLES) as pieces:
            for piece in pieces:
                batch = piece.batch
                if label:
                    parts.append(labels_in(piece.chunk, label))
                elif defective:
                    names = piece.chunk.carried["file"].to_pylist()
                    batch = Batch(batch.rows[[name in defective for name in names]])  # no masks
                    parts.append(np.array([defective[n] for n in names if n in defective], float))
                scoring.add(batch)
    result = contest.result(np.concatenate(parts) if parts else None)
    print(json.dumps(asdict(result), indent=2) if as_json else _in_words(result, schema.row_noun))


def _in_words(result: Comparison, row: str) -> str:
    ordinary = " on ordinary ones" * bool(result.anomalies)
    figures = [
        (f"fit, in nats a {row}", result.fit, ",.2f"),
        (f"alerts{ordinary}", result.alerts, ".2%"),
        ("alerts on anomalies", result.recall, ".1%"),
        ("AUROC", result.auroc, ".3f"),
    ]
    table: list[tuple[str, ...]] = [("", "old", "new", "difference", "favours")]
    table += [(name, *_cells(figure, form)) for name, figure, form in figures if figure]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, own, widths)]) for name, *own in table]
    known = "" if result.anomalies is None else f", of which {result.anomalies:,} are anomalies"
    rows = f"{result.rows:,} {row}{'s' * (result.rows > 1)}"
    head = f"{rows}{known}. An alert is a p_value of at most {result.level:.2g}."
    paragraphs = [
        head,
        "\n".join(lines),
        *result.notes,
        f"better: {result.better}\n{result.reason}",
    ]
    return "\n\n".join(paragraphs)


def _cells(figure: Difference, form: str) -> list[str]:
    error = "?" if figure.std_error is None else f"{figure.std_error:{form}}"
    difference = f"{figure.difference:+{form}} ± {error}"
    return [f"{figure.old:{form}}", f"{figure.new:{form}}", difference, figure.favours]
