"""A user's data as rows to train on, split three ways."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.rows import random_part
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import RowError
from vaeserve_model.manifest import ROLES
from vaeserve_model.types import Array
from vaeserve_training.data import roles
from vaeserve_training.data.split import (
    MOST_HELD_OUT,
    Split,
    originals_of,
    require_enough,
    row_hashes,
)
from vaeserve_training.parent import ParentModel

MOST_TYPICAL_ROWS = 50_000
CHUNK_VALUES = 4_000_000  # that are read at once


class Dataset(ABC):
    """The modelled rows, each made when it is asked for."""

    split: Split
    fingerprint: str  # a hash of the data, by which a checkpoint knows it again
    has_gaps: bool
    binarised = False  # whether each value is drawn afresh as 0 or 1 at every pass
    may_reside = True  # whether all its rows may be held on the training device
    pixels: Array | None = None  # all its rows as bytes, if that is how they came
    usual_gaps: Array | None = None  # [patterns, features] that requests often have

    def __init__(self, schema: Kind, count: int) -> None:
        self.schema, self.feature_map, self._count = schema, schema.feature_map, count
        self.chunk_rows = max(1, CHUNK_VALUES // schema.width)

    def __len__(self) -> int:
        return self._count

    @abstractmethod
    def rows(self, index: Array | slice) -> Array: ...

    @abstractmethod
    def typical_rows(self) -> Array:
        """A random part of the user's own rows, against which drift is measured."""

    @property
    def novelty(self) -> dict[str, float]:
        """The chance of any one new label, for each column that is expected to bring some."""
        return {}

    def follow(self, parent: ParentModel) -> None:  # noqa: B027 (not every kind of data can)
        """Split the rows anew, so that none which trained the parent is held out."""

    def files(self) -> dict[str, bytes]:
        """What the bundle holds for a later run that goes on from it."""
        return {}

    def held_out(self, index: Array) -> Array:
        """Rows as the model is to be judged on them: binarised once, if training binarises."""
        rows = self.rows(index)
        if not self.binarised:
            return rows
        return (np.random.default_rng(0).random(rows.shape, np.float32) < rows).astype(rows.dtype)

    def as_fresh(self, rows: Array) -> Array:
        """Held-out rows as they would be read, had the training file lacked them."""
        return rows

    def held_out_features(self, index: Array) -> Array:
        return self.feature_map.features(self.held_out(index))

    def features(self, index: Array) -> Array:
        return self.feature_map.features(self.rows(index))

    def scaling_rows(self) -> Array:
        """Enough training rows to fit a likelihood's scaling."""
        return self.split.training[: max(200, 4 * CHUNK_VALUES // self.schema.width)]

    def first_features(self) -> Array:
        return self.features(self.scaling_rows())

    def chunks(self) -> Iterator[Array]:
        for start in range(0, len(self), self.chunk_rows):
            try:
                yield self.rows(slice(start, start + self.chunk_rows))
            except RowError as error:
                raise error.shifted(start) from None


class PlainDataset(Dataset):
    """Rows that each stand alone. It reads them all once, to refuse bad ones and to find copies."""

    def __init__(
        self,
        data: Table | Images,
        schema: Kind,
        seed: int,
        most_held_out: tuple[int, int] = MOST_HELD_OUT,
    ) -> None:
        require_enough(len(data))
        super().__init__(schema, len(data))
        self._data, self.has_gaps, hashes = data, False, []
        digest = hashlib.sha256(
            repr([(f.name, f.category_names) for f in schema.features]).encode()
        )
        for chunk in self.chunks():
            digest.update(chunk.data)
            self.has_gaps |= bool(np.isnan(chunk).any())
            hashes.append(row_hashes(chunk))
        self.fingerprint = digest.hexdigest()
        self._hashes, self._seed, self._most_held_out = np.concatenate(hashes), seed, most_held_out
        self._originals = originals_of(self._hashes, self.rows, self.chunk_rows)
        self.split = self._roles = Split.of(self._originals, seed, most_held_out)
        self.distinct = self._firsts = np.flatnonzero(self._originals == np.arange(len(data)))

    def follow(self, parent: ParentModel) -> None:
        if not (table := parent.bundle.files.get(ROLES)):
            return
        starts = range(0, len(self), self.chunk_rows)
        chunks = (self._data.take(slice(start, start + self.chunk_rows)) for start in starts)
        hashes = np.concatenate([row_hashes(parent.rows(chunk)) for chunk in chunks])
        places = roles.places_in(table, hashes, self._firsts, self._seed)
        self.split = Split.of(self._originals, self._seed, self._most_held_out, places)
        self._roles = self.split

    def files(self) -> dict[str, bytes]:
        if len(self._firsts) > roles.MOST_ROWS:
            return {}
        secret = int(self.fingerprint, 16)
        return {ROLES: roles.role_table(self._hashes, self._roles, self._firsts, secret)}

    def rows(self, index: Array | slice) -> Array:
        return self.schema.codec.from_data(self._data.take(index))

    def typical_rows(self) -> Array:
        most = min(MOST_TYPICAL_ROWS, max(1000, self.chunk_rows))
        return self.rows(np.sort(random_part(self.distinct, most)))
