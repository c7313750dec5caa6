"""Which rows train, which stop the run, and which calibrate it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from vaeserve_model.errors import InputError
from vaeserve_model.types import Array
from vaeserve_training.settings import FEWEST_ROWS

MOST_HELD_OUT = 10_000, 2000  # rows to calibrate, and to validate
BY_CHANCE = 0.05  # a row that independent columns would give this often repeats by chance
FREQUENT = 5  # a row with this many times the usual number of copies is simply a common one


@dataclass(frozen=True)
class Split:
    """Indices of rows. Those that train are in random order, and the others in the file's."""

    training: Array
    validation: Array
    calibration: Array

    @classmethod
    def of(
        cls,
        originals: Array,
        seed: int,
        most: tuple[int, int] = MOST_HELD_OUT,
        places: Array | None = None,
    ) -> Self:
        """`originals` holds, for each row, the row that it is a copy of, or else itself.

        Copies train with their original. Held out, they would tell nothing more, so they go.
        The rows that are held out are random ones, or else those with the lowest `places`.
        """
        random, rows = np.random.default_rng(seed), np.arange(len(originals))
        order = random.permutation(len(originals))
        distinct = order[(originals == rows)[order]]
        if places is not None:
            distinct = distinct[places[distinct].argsort(kind="stable")]
        sizes = held_out_sizes(len(distinct), most)
        calibration, validation, training = np.split(distinct, np.cumsum(sizes))
        trains = np.isin(originals, training, kind="table")
        return cls(order[trains[order]], np.sort(validation), np.sort(calibration))


def require_enough(rows: int) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(f"training needs at least {FEWEST_ROWS} rows, and got {rows}")


def held_out_sizes(rows: int, most: tuple[int, int] = MOST_HELD_OUT) -> tuple[int, int]:
    """The numbers of calibration rows and of validation rows."""
    tenth = max(2, rows // 10)
    return min(tenth, most[0]), min(tenth, most[1])


def row_hashes(rows: Array) -> Array:
    """Equal rows have equal hashes, and others all but never do."""
    bits = (rows.astype(np.float64) + 0.0).view(np.uint64)
    odd = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
    mixed = (bits ^ (bits >> 32)) * odd
    hashes: Array = (mixed ^ (mixed >> 29)).sum(1)
    return hashes


def originals_of(hashes: Array, read: Callable[[Array], Array], chunk_rows: int) -> Array:
    """For each row, the first of its copies.

    A fresh row is no copy of a training row, so a held-out row must not be one. But where a table
    has few different rows, fresh ones repeat too, and such repeats each stand for themselves.
    """
    _, first, group, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    copied = (counts > 1) & (counts <= FREQUENT * np.median(counts))
    if len(first) < FEWEST_ROWS or not copied.any():
        return np.arange(len(hashes))
    others = np.sort(read(np.sort(first[:: len(first) // chunk_rows + 1])), axis=0)
    groups = np.flatnonzero(copied)
    for some in np.split(groups, range(chunk_rows, len(groups), chunk_rows)):
        copied[some] = _log_chance(read(first[some]), others) < np.log(BY_CHANCE / len(first))
    return np.where(copied[group], first[group], np.arange(len(hashes)))


def _log_chance(rows: Array, others: Array) -> Array:
    """Of each row, were its cells drawn one by one from the sorted columns of `others`."""
    total = np.zeros(len(rows))
    for values, known in zip(rows.T, others.T, strict=True):
        equal = known.searchsorted(values, "right") - known.searchsorted(values)
        total += np.log(equal.clip(min=1) / len(known))
    return total
