"""The column that says which of a file's rows are known anomalies."""

import numpy as np

from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.data.sets import find_column
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.operations.detection import Detection
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.types import Array, Fields


class Labelled:
    """Gathers the scores of the rows that have a label. One whose label is a gap is passed over."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._parts: list[tuple[Array, ...]] = []

    def add(self, chunk: Chunk, scores: Fields) -> None:
        cells = text_of(chunk.carried[self._name_in(chunk)]).to_pylist()
        meanings = {cell: _meaning(cell) for cell in set(cells)}
        labels = np.array([meanings[cell] for cell in cells])
        if len(wrong := np.flatnonzero(np.isinf(labels))):
            problem = f"{quote(cells[wrong[0]])} is not 1 or true for an anomaly, nor 0 or false"
            raise RowError(int(wrong[0]), problem, self._column)
        known = ~np.isnan(labels)
        self._parts.append(
            (labels[known] == 1, unusualness(scores)[known], scores["p_value"][known])
        )

    def detection(self) -> Detection:
        anomalous, score, p_value = map(np.concatenate, zip(*self._parts, strict=True))
        if anomalous.all() or not anomalous.any():
            raise InputError(
                f"--label needs anomalies and other rows, and column {quote(self._column)} marks "
                f"{anomalous.sum():,} of {len(anomalous):,} as anomalies"
            )
        return Detection.of(anomalous, score, p_value)

    def _name_in(self, chunk: Chunk) -> str:
        name = find_column(list(chunk.roles or chunk.carried), self._column, "--label")
        if name not in chunk.carried:
            raise InputError(
                f"the model was trained on {quote(self._column)}, so its scores would give the "
                "labels away; train again with --ignore for that column"
            )
        return name


def _meaning(cell: str | None) -> float:
    """1, 0, NaN for a gap, or infinity for anything else."""
    try:
        value = Conventions().number(cell, True)
    except BadCell:
        return np.inf
    return value if value in (0, 1) or np.isnan(value) else np.inf
