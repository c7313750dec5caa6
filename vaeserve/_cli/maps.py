"""Maps over a user's own pictures: for `score --maps`, and for the page of `validate`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vaeserve._cli.cells import Cells
from vaeserve._cli.levels import reachable
from vaeserve._files.destination import blaming, destination
from vaeserve._files.folders import folder_of, read_picture
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.maps import as_shown, maps_of, overlaid
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

LONGEST_SIDE = 1024
ENDING = ".map.png"  # after the picture's whole name, so that a.jpg and a.png do not clash


def with_maps(
    runtime: Runtime, operation: Elbo, x: Array, files: Sequence[Path], longest: int
) -> Iterator[Image.Image]:
    """Each over its file or, if the rows come from an array and there are none, over the row."""
    schema, calibration = runtime.schema, runtime.manifest.calibration
    assert isinstance(schema, PictureKind)
    assert calibration
    explain = operation.changed(explain=True, per_feature=False)
    for place, row in enumerate(x):
        [surprise] = maps_of(explain.run_modelled(runtime, row[None])["surprise"], schema)
        pixels = row.reshape(schema.shape)
        if files:
            pixels = as_shown(read_picture(files[place]), schema, longest)
        yield overlaid(pixels, surprise, calibration.surprise_scale)


class MapFolder:
    """Where `score --maps` writes. It has the subfolders that the pictures have."""

    def __init__(
        self, folder: Path, data: Path, runtime: Runtime, operation: Elbo, level: float | None
    ) -> None:
        if not isinstance(runtime.schema, PictureKind):
            raise InputError("--maps is for a model of pictures")
        self._folder, self._data, self._runtime, self._operation = folder, data, runtime, operation
        self._level, self._written = reachable(runtime, level), 0
        self._refuse_within_data(folder)
        with blaming(folder):
            folder.mkdir(parents=True, exist_ok=True)

    def write(self, x: Array, p_values: Array, numbers: Array, cells: Cells) -> Array:
        """The maps of those rows that alert. It returns each row's file, or None."""
        rows = np.flatnonzero(p_values <= self._level)
        names = cells["file"].take(rows).to_pylist() if "file" in cells else []
        files = [folder_of(self._data) / name for name in names]
        pictures = with_maps(self._runtime, self._operation, x[rows], files, LONGEST_SIDE)
        paths = np.full(len(x), None)
        for row, name, picture in zip(rows, names or numbers[rows], pictures, strict=True):
            path = self._folder / f"{name}{ENDING}"
            self._refuse_within_data(path)
            with blaming(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            with destination(path) as file, blaming(path):
                picture.save(file, "PNG", compress_level=3)
            paths[row] = str(path)
        self._written += len(rows)
        return paths

    def report(self) -> None:
        maps = f"{self._written:,} map{'s' * (self._written != 1)}"
        which = f", for p_value up to {self._level:.2g}" * (self._level < 1)
        print(f"Wrote {maps} to {self._folder}{which}", file=sys.stderr)

    def _refuse_within_data(self, path: Path) -> None:
        if path.resolve().is_relative_to(self._data.resolve()):
            raise InputError(
                f"--maps would write {path} within {self._data}, where maps would be taken for "
                "pictures; name a folder outside it"
            )
