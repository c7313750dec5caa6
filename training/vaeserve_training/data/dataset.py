"""A user's data as rows to train on, split three ways."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from vaeserve_model.data.column import ColumnSummary
from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.data.signature import rows_of
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.types import Array
from vaeserve_training.data.split import (
    FEWEST_ROWS,
    MOST_HELD_OUT,
    Split,
    most_held_out_pictures,
    originals_of,
    row_hashes,
)

MOST_TYPICAL_ROWS = 50_000
CHUNK_VALUES = 4_000_000
# Stored checkpoints hold a hash of these fields. The others follow from the rows and the settings.
_FINGERPRINTED: dict[str, Any] = {
    **dict.fromkeys(("kind", "shape", "likelihood", "resize", "ignored", "missing"), True),
    "columns": {"__all__": set(ColumnSummary.model_fields)},
}


class Dataset:
    """Reads every row once on construction, to refuse bad ones and to take a fingerprint."""

    may_reside = True  # whether all its rows may be held on the training device

    def __init__(self, data: Table | Images, schema: Schema, seed: int) -> None:
        if len(data) < FEWEST_ROWS:
            raise InputError(f"training needs at least {FEWEST_ROWS} rows, and got {len(data)}")
        self.data, self.schema, self._codec = data, schema, rows_of(schema)
        self.feature_map = feature_map_of(schema)
        self.chunk_rows = max(1, CHUNK_VALUES // schema.width)
        self.binarised = schema.traits.binary and not schema.has_gaps
        self.has_gaps, hashes = False, []
        digest = hashlib.sha256(schema.model_dump_json(include=_FINGERPRINTED).encode())
        for chunk in self.chunks():
            digest.update(chunk.data)
            self.has_gaps |= bool(np.isnan(chunk).any())
            hashes.append(row_hashes(chunk))
        self.fingerprint = digest.hexdigest()
        originals = originals_of(np.concatenate(hashes), self.rows, self.chunk_rows)
        most = MOST_HELD_OUT if schema.has_gaps else most_held_out_pictures(schema.width)
        self.split = Split.of(originals, seed, most)
        self.distinct = np.flatnonzero(originals == np.arange(len(data)))

    def rows(self, index: Array | slice) -> Array:
        return self._codec.from_data(self.data.take(index))

    def held_out(self, index: Array) -> Array:
        """Rows as the model is to be judged on them: binarised once, if training binarises."""
        rows = self.rows(index)
        if self.binarised:
            return (np.random.default_rng(0).random(rows.shape, np.float32) < rows).astype(
                rows.dtype
            )
        return rows

    def typical_rows(self) -> Array:
        """A random part of the file, less any copies."""
        most = min(MOST_TYPICAL_ROWS, max(1000, self.chunk_rows))
        return self.rows(np.sort(np.random.default_rng(0).permutation(self.distinct)[:most]))

    def as_fresh(self, rows: Array) -> Array:
        """Held-out rows as they would be had the file lacked them: their own labels are unseen."""
        rows = rows.copy()
        for place, (lone, unseen) in self._lone_labels.items():
            rows[np.isin(rows[:, place], lone), place] = unseen
        return rows

    @property
    def novelty(self) -> dict[str, float]:
        """A column with labels of one row will bring more, each about half as likely as those."""
        return {self.schema.names[place]: 0.5 / len(self.distinct) for place in self._lone_labels}

    @property
    def units(self) -> Array | None:
        """Of each feature, for distances between rows, if they are not simply its spread."""
        return None

    @cached_property
    def _lone_labels(self) -> dict[int, tuple[Array, float]]:
        """By column: the categories that only one row has, and a value that is no category."""
        found = {}
        if isinstance(self.data, Table) and isinstance(self.schema, TableSchema):
            for place, column in enumerate(self.schema.columns):
                if column.categories:
                    cells = self.data.read(column)[self.distinct]
                    values, counts = np.unique(cells, return_counts=True)
                    if len(lone := values[(counts == 1) & ~np.isnan(values)]):
                        found[place] = lone, column.categories[0] - 1
        return found

    def held_out_features(self, index: Array) -> Array:
        return self.feature_map.features(self.held_out(index))

    def features(self, index: Array) -> Array:
        return self.feature_map.features(self.rows(index))

    def chunks(self) -> Iterator[Array]:
        for start in range(0, len(self.data), self.chunk_rows):
            try:
                yield self.rows(slice(start, start + self.chunk_rows))
            except RowError as error:
                raise error.shifted(start) from None
