"""Keeping a row on its side of the split from one run to the next, without storing the row.

A model that goes on from another must not be tested on rows that the other trained on. So a bundle
holds a table of random bytes, which gives any row a place from 0 to 255: the sum of three bytes
that its hash picks. The bytes are solved so that the run's own rows get the places of their roles,
with the held-out ones first (Chazelle et al., 2004). Any other row gets a place by chance, and so
a place does not tell whether a row was in the file.
"""

import numpy as np

from vaeserve_model.types import Array
from vaeserve_training.data.split import Split

MOST_ROWS = 200_000  # a model of more fits its own rows no better than others, and needs no table
PLACES = 256
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def role_table(hashes: Array, split: Split, distinct: Array, secret: int) -> bytes:
    """For rows with these `hashes`. Its randomness comes from a `secret` that no bundle holds."""
    random = np.random.default_rng(secret)
    parts = split.calibration, split.validation, np.intersect1d(split.training, distinct)
    queue = np.concatenate([random.permutation(part) for part in parts])
    wanted = (np.arange(len(queue)) * PLACES // len(queue)).astype(np.uint8)
    is_alone = _are_alone(hashes[queue])
    table = random.integers(PLACES, size=3 * (len(queue) // 2 + 50), dtype=np.uint8)
    slots, wanted = _slots(hashes[queue[is_alone]], len(table)), wanted[is_alone]
    for rows, own in reversed(_peeled(slots)):
        table[own] += wanted[rows] - table[slots[rows]].sum(1, dtype=np.uint8)
    return table.tobytes()


def places_in(table: bytes, hashes: Array, distinct: Array, seed: int) -> Array:
    """Each row's place. Rows that repeat by chance get random ones, to fall on every side."""
    values = np.frombuffer(table, np.uint8)
    places: Array = values[_slots(hashes, len(values))].sum(1, dtype=np.uint8)
    repeats = distinct[~_are_alone(hashes[distinct])]
    places[repeats] = np.random.default_rng(seed).integers(PLACES, size=len(repeats))
    return places


def _are_alone(hashes: Array) -> Array:
    _, group, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    alone: Array = counts[group] == 1
    return alone


def _slots(hashes: Array, size: int) -> Array:
    """[rows, 3]: one in each third of the table."""
    third = size // 3
    slots: Array = (hashes[:, None] * _MIXERS >> 32).astype(np.int64) % third + third * np.arange(3)
    return slots


def _peeled(slots: Array) -> list[tuple[Array, Array]]:
    """Rounds of rows, each row with a slot that no other row of its round or a later one has.

    Solving the rounds backwards thus disturbs no row that is already solved. Now and then, a pair
    of rows has no such slot, and is left to chance.
    """
    rounds: list[tuple[Array, Array]] = []
    left = np.arange(len(slots))
    while True:
        is_own = np.bincount(slots[left].ravel())[slots[left]] == 1
        if not (is_free := is_own.any(1)).any():
            return rounds
        rounds.append((left[is_free], slots[left[is_free], is_own[is_free].argmax(1)]))
        left = left[~is_free]
