"""A user's data as rows to train on, split three ways."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.data.column import ColumnSummary
from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.schema import ImageSchema, Schema, TableSchema
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.data.signature import rows_of
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.nn.likelihoods import LIKELIHOODS
from vaeserve_model.types import Array
from vaeserve_training.data.columns import likelihood_named
from vaeserve_training.data.split import FEWEST_ROWS, Split, originals_of, row_hashes

MOST_TYPICAL_ROWS = 50_000
CHUNK_VALUES = 4_000_000
MOST_RESIDENT_BYTES = 2**30  # on a CPU; larger data is read from where it lies, a batch at a time
# Stored checkpoints hold a hash of these fields. The others follow from the rows and the settings.
_FINGERPRINTED: dict[str, Any] = {
    **dict.fromkeys(("kind", "shape", "likelihood", "resize", "ignored", "missing"), True),
    "columns": {"__all__": set(ColumnSummary.model_fields)},
}


def image_schema(images: Images, likelihood: str) -> ImageSchema:
    if likelihood in ("auto", "simple"):
        head = np.asarray(images.pixels[:: len(images) // 1000 + 1], dtype=np.float32)
        levels = head if images.pixels.dtype == np.uint8 else head * 255
        if np.isin(levels, (0, 255)).all():
            likelihood = "bernoulli"
        else:
            likelihood = "pixel" if np.allclose(levels, levels.round(), atol=1e-3) else "gaussian"
    kind = likelihood_named(likelihood, "--likelihood")
    if not kind.suits_pixels:
        suitable = ", ".join(name for name, other in LIKELIHOODS.items() if other.suits_pixels)
        raise InputError(f"for images, --likelihood is one of {suitable}")
    shape = images.pixels.shape[1:]
    return ImageSchema(
        shape=shape,
        likelihood=likelihood,
        traits=kind.traits,
        resize=images.resize,
        grey_range=images.grey_range,
    )


class Dataset:
    """Reads every row once on construction, to refuse bad ones and to take a fingerprint."""

    may_reside = True  # whether all its rows may be held on the training device

    def __init__(
        self, data: Table | Images, schema: Schema, seed: int, copies_together: bool = True
    ) -> None:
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
        originals = np.arange(len(data))
        if copies_together:
            originals = originals_of(np.concatenate(hashes), self.rows, self.chunk_rows)
        self.split = Split.of(originals, seed)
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


class Batches:
    """Rows on the training device, where they all stay if they fit."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.dataset, self.device = dataset, device
        data, schema = dataset.data, dataset.schema
        pixels = data.pixels if isinstance(data, Images) and data.pixels.dtype == np.uint8 else None
        size = len(data) * schema.width * (np.dtype(schema.dtype).itemsize if pixels is None else 1)
        room = (
            torch.cuda.mem_get_info(device)[0] // 2
            if device.type == "cuda"
            else MOST_RESIDENT_BYTES
        )
        self._resident = None
        if dataset.may_reside and size <= min(room, 8 * MOST_RESIDENT_BYTES):
            self._resident = (
                self._gathered()
                if pixels is None
                else torch.tensor(pixels.reshape(len(data), -1), device=device)
            )

    def take(self, index: Array) -> Tensor:
        if self._resident is None:
            return torch.from_numpy(self.dataset.features(index)).to(self.device)
        rows = self._resident.index_select(0, torch.from_numpy(index).to(self.device))
        return rows / 255 if rows.dtype == torch.uint8 else rows

    def _gathered(self) -> Tensor:
        """A chunk at a time, so that a memory map reaches a GPU without a copy on the host."""
        schema, done = self.dataset.schema, 0
        shape, dtype = (
            (len(self.dataset.data), len(schema.features)),
            getattr(torch, schema.dtype.__name__),
        )
        rows = torch.empty(shape, dtype=dtype, device=self.device)
        for chunk in self.dataset.chunks():
            rows[done : done + len(chunk)] = torch.tensor(self.dataset.feature_map.features(chunk))
            done += len(chunk)
        return rows
