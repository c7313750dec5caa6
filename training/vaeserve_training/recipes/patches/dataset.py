"""Patches to train on."""

import numpy as np

from vaeserve_model.kinds import PictureKind
from vaeserve_model.manifest import ROLES
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.roles import places_in, role_table
from vaeserve_training.data.split import MOST_HELD_OUT, Split
from vaeserve_training.parent import ParentModel
from vaeserve_training.recipes.patches.design import LIKELIHOOD
from vaeserve_training.recipes.patches.patches import Patches

MOST_VALIDATING = 16  # pictures


class PatchDataset(Dataset):
    """Each row is a patch. A picture is known by its place in `kept`."""

    has_gaps = False
    may_reside = False  # a copy would double the memory, and taking a batch is quick

    def __init__(self, kept: Patches, hashes: Array, fingerprint: str, seed: int) -> None:
        """`hashes` has one for each picture."""
        _, self._each, depth = kept.features.shape
        self._rows, self.fingerprint = kept.features.reshape(-1, depth), fingerprint
        self._hashes, self._seed = hashes, seed
        self._turns = np.arange(len(hashes))  # the pictures with the lowest validate
        # To the VAE, a patch is a picture of one pixel with a channel for each feature.
        schema = PictureKind(shape=(1, 1, depth), likelihood=LIKELIHOOD)
        super().__init__(schema, len(self._rows))

    def rows(self, index: Array | slice) -> Array:
        return self._rows[index]

    def typical_rows(self) -> Array:
        return self._rows[self.split.validation]

    def follow(self, parent: ParentModel) -> None:
        if table := parent.bundle.files.get(ROLES):
            self._turns = places_in(table, self._hashes, np.arange(len(self._hashes)), self._seed)

    def files(self) -> dict[str, bytes]:
        training, validation = self.pictures
        split, secret = Split(training, validation, training[:0]), int(self.fingerprint, 16)
        return {ROLES: role_table(self._hashes, split, training, secret)}

    def split_of(self, pictures: Array) -> Split:
        """Whole pictures validate, since the patches of one are alike. No patch calibrates."""
        validating = min(max(2, len(pictures) // 20), MOST_VALIDATING)
        pictures = pictures[self._turns[pictures].argsort(kind="stable")]
        order = np.random.default_rng(self._seed).permutation(len(self))
        validation, training = (
            order[np.isin(order // self._each, some)] for some in np.split(pictures, [validating])
        )
        return Split(training, np.sort(validation[: MOST_HELD_OUT[1]]), training[:0])

    @property
    def pictures(self) -> tuple[Array, Array]:
        """Those that train, and those that validate."""
        split = self.split
        return np.unique(split.training // self._each), np.unique(split.validation // self._each)
