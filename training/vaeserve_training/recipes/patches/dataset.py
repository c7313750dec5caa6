"""Patches to train on."""

import numpy as np

from vaeserve_model.kinds import PictureKind
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.split import MOST_HELD_OUT, Split
from vaeserve_training.recipes.patches.design import LIKELIHOOD
from vaeserve_training.recipes.patches.patches import Patches


class PatchDataset(Dataset):
    """Each row is a patch: first those kept of the training pictures, then some to validate."""

    has_gaps = False
    may_reside = False  # a copy would double the memory, and taking a batch is quick

    def __init__(self, seen: Patches, unseen: Patches, fingerprint: str, seed: int) -> None:
        _, self._each, depth = seen.features.shape
        self._seen, self._seed = seen.features.reshape(-1, depth), seed
        unseen_rows = unseen.features.reshape(-1, depth)
        some = np.random.default_rng(seed).permutation(len(unseen_rows))[: MOST_HELD_OUT[1]]
        self._unseen, self.fingerprint = unseen_rows[some], fingerprint
        # To the VAE, a patch is a picture of one pixel with a channel for each feature.
        schema = PictureKind(shape=(1, 1, depth), likelihood=LIKELIHOOD)
        super().__init__(schema, len(self._seen) + len(self._unseen))

    def rows(self, index: Array | slice) -> Array:
        places = np.arange(len(self))[index] if isinstance(index, slice) else index
        rows: Array = self._seen.take(places, 0, mode="clip")
        later = places >= len(self._seen)
        rows[later] = self._unseen[places[later] - len(self._seen)]
        return rows

    def typical_rows(self) -> Array:
        return self._unseen

    def split_without(self, pictures: Array) -> Split:
        """No patch calibrates: whole pictures do, once the bundle is made."""
        order = np.random.default_rng(self._seed).permutation(len(self._seen))
        training = order[~np.isin(order // self._each, pictures)]
        return Split(training, np.arange(len(self._seen), len(self)), training[:0])

    @property
    def learnt_from(self) -> Array:
        """The places, among the training pictures, of those that the split does not leave out."""
        return np.unique(self.split.training // self._each)
