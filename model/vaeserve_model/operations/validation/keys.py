"""Which keys have come before, in eight bytes for each."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.types import Array


class SeenKeys:
    """Their hashes, in sorted runs that each are at least twice as long as the next.

    Two of ten million different keys share a hash about three times in a million.
    """

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def repeats(self, keys: Sequence[str]) -> Array:
        """Whether each is among the earlier ones, of this call or of any other."""
        hashes = np.fromiter(map(hash, keys), np.int64, len(keys))
        new, first = np.unique(hashes, return_index=True)
        for run in self._runs:
            is_new = run.take(run.searchsorted(new), mode="clip") != new
            new, first = new[is_new], first[is_new]
        while self._runs and len(self._runs[-1]) < 2 * len(new):
            new = np.concatenate([self._runs.pop(), new])
            new.sort()
        if len(new):
            self._runs.append(new)
        repeats = np.ones(len(keys), bool)
        repeats[first] = False
        return repeats
