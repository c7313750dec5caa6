"""The column that says which of a file's rows are known anomalies."""

import numpy as np

from vaeserve._api.labels import label_column, read_labels
from vaeserve._files import Chunk
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations.detection import Detection
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.types import Array, Fields


def labels_in(chunk: Chunk, column: str) -> Array:
    name = label_column(column, list(chunk.roles or chunk.carried), chunk.carried)
    return read_labels(text_of(chunk.carried[name]).to_pylist(), column)


class Labelled:
    """Gathers the scores of the rows that have a label. One whose label is a gap is passed over."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._parts: list[tuple[Array, ...]] = []

    def add(self, chunk: Chunk, scores: Fields) -> None:
        labels = labels_in(chunk, self._column)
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
