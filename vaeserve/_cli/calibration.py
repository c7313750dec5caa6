"""`vaeserve calibrate`: a new bundle, whose p-values and drift are measured against a file."""

import sys
from pathlib import Path
from typing import Any

from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import file_rows
from vaeserve._files import ReadOptions
from vaeserve_model.bundle.folder import check_destination, read_bundle, require_apart, write_bundle
from vaeserve_model.data.batch import Batch
from vaeserve_model.errors import warn
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.calibration import RecentRows, recalibrated
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime


def run(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    bundle = read_bundle(model)
    require_apart(model, output)
    check_destination(output)
    runtime = Runtime(bundle, DeviceSettings(device=options.pop("device", "auto")))
    # Only a forgiving reader gives the cells of the columns that training left out.
    reading = read_options(runtime, data, options | {"forgiving": True})
    done = recalibrated(bundle, _recent_rows(runtime, data, reading))
    manifest = write_bundle(output, done.bundle)
    print(*done.summary, f"Wrote {output}, with the id {manifest.id}.", sep="\n", flush=True)
    for warning in done.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _recent_rows(runtime: Runtime, data: Path, reading: ReadOptions) -> RecentRows:
    """A series is read once and in any order, since its rows are not scored as they come."""
    recent, draws = RecentRows(runtime), Elbo().passes(runtime)
    with file_rows(
        runtime, data, reading, draws, lambda read: ((Batch(x), more) for x, more in read())
    ) as pieces:
        for piece in pieces:
            recent.add(piece.batch.rows, piece.notes)
    for doubt in runtime.schema.batch(recent.rows).warnings():
        warn(doubt)
    return recent
