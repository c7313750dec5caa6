"""Random numbers that follow from a key and a row's place alone, so that no state is kept."""

import numpy as np

from vaeserve_model.types import Array

LARGEST = 2**62  # the most values that can be shuffled
ROUNDS = 6


def scrambled(values: Array, key: int) -> Array:
    """64 bits for each value, which look random: SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits: Array = values.astype(np.uint64) * 0x9E3779B97F4A7C15 + key % 2**64
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31))


def uniform(places: Array, key: int) -> Array:
    return np.asarray((scrambled(places, key) >> 11) / 2**53)


def shuffled(places: Array, size: int, key: int) -> Array:
    """Where each of these places goes in the key's permutation of `range(size)`.

    A Feistel network permutes a power of four, and what lands past `size` goes through it again
    (Black and Rogaway, 2002).
    """
    half = ((size - 1).bit_length() + 1) // 2
    values, waiting = places.astype(np.uint64), np.arange(len(places))
    while len(waiting):
        left, right = np.divmod(values[waiting], 2**half)
        for step in range(ROUNDS):
            left, right = right, left ^ (scrambled(right, key + step) % 2**half)
        values[waiting] = (left << half) | right
        waiting = waiting[values[waiting] >= size]
    return values
