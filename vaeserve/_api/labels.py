"""Which rows are known anomalies: 1 for one, 0 for an ordinary row, and NaN if it is not known."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from vaeserve._files.folders import picture_names
from vaeserve._files.sorted_folders import defective_or_not, masks_among, subfolders
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.data.sets import find_column
from vaeserve_model.errors import InputError, RowError, quote, warn
from vaeserve_model.types import Array


def label_column(label: str, names: Sequence[str], unused: Collection[str]) -> str:
    """Which of the `names` it means. That must be one that the model does not use."""
    name = find_column(names, label, "--label")
    if name not in unused:
        raise InputError(
            f"the model was trained on {quote(label)}, so its scores would give the "
            "labels away; train again with --ignore for that column"
        )
    return name


def read_labels(cells: Sequence[str | None], column: str) -> Array:
    meanings = {cell: _meaning(cell) for cell in set(cells)}
    labels = np.array([meanings[cell] for cell in cells], float)
    if len(wrong := np.flatnonzero(np.isinf(labels))):
        problem = f"{quote(cells[wrong[0]])} is not 1 or true for an anomaly, nor 0 or false"
        raise RowError(int(wrong[0]), problem, column)
    return labels


def sorted_pictures(folder: Path, masks: Path | None = None) -> tuple[list[str], dict[str, bool]]:
    """A folder's pictures, less masks. If it has good ones and others, also which are defective."""
    try:
        names = picture_names(folder)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    if masks and folder.resolve() in masks.resolve().parents:
        within = f"{masks.resolve().relative_to(folder.resolve()).as_posix()}/"
        names = [name for name in names if not name.startswith(within)]
    others = masks_among(names)
    names = [name for name in names if name not in others]
    if (defective := defective_or_not(names)) and others:
        warn(f"left out, as named like masks: {len(others):,} in {subfolders(others)}")
    return names, defective or {}


def _meaning(cell: str | None) -> float:
    """1, 0, NaN for a gap, or infinity for anything else."""
    try:
        value = Conventions().number(cell, True)
    except BadCell:
        return np.inf
    return value if value in (0, 1) or np.isnan(value) else np.inf
