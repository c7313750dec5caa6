"""What someone who holds only samples can find out about a real row.

Both attacks look for the samples that are most like the row. Two cells are alike by how few real
rows lie as near: to share an address that one row has counts for far more than to share a country.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vaeserve_model.types import Array

BINS = 50  # of equal shares, in which a column's numbers are compared
NEAR_BINS = 2  # a guess at a number is right if it is at most this far off
STEPS = 8  # to a nat. Likeness is added up in small whole numbers, which is several times faster
BLOCK_ROWS = 32


@dataclass(frozen=True)
class Column:
    """One column of the real rows and of the samples, as codes. Gaps have code 0."""

    real: Array
    sampled: Array
    is_label: bool

    @classmethod
    def of(cls, real: Array, sampled: Array, is_label: bool) -> "Column":
        values: Array = np.r_[real, sampled]
        if is_label:
            codes = np.unique(values, return_inverse=True)[1]
        else:
            known = np.sort(real[~np.isnan(real)])
            ranks: Array = known.searchsorted(values) + known.searchsorted(values, "right")
            codes = ranks * BINS // (2 * len(known) + 1)
        codes = np.where(np.isnan(values), 0, codes + 1).astype(np.int32)
        return cls(codes[: len(real)], codes[len(real) :], is_label)

    def likeness(self, rows: Array, others: Array) -> Iterator[Array]:
        """[rows, others] for each block of real `rows`: -log of the share of rows as near."""
        shares = np.bincount(self.real, minlength=BINS + 1) / len(self.real)
        blocks = np.split(self.real[rows], range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
        if self.is_label:
            weights = _in_steps(shares)
            return ((own[:, None] == others) * weights[own, None] for own in blocks)
        apart = abs(np.arange(BINS + 1) - np.arange(BINS + 1)[:, None])
        apart[0, 1:] = apart[1:, 0] = BINS  # a gap is near to no number
        table = _in_steps((apart[:, None] <= apart[:, :, None]) @ shares).take(others, 1)
        return (table[own] for own in blocks)

    def is_right(self, truth: Array, guess: Array) -> Array:
        leeway = 0 if self.is_label else NEAR_BINS * ((truth > 0) & (guess > 0))
        return np.asarray(abs(truth - guess) <= leeway)


def attack(columns: Sequence[Column], rows: Array, reference: Array) -> tuple[Array, Array]:
    """For each of the real `rows`, its suspicion, and the share of its cells that are guessed.

    Suspicion is how much more densely samples lie around a row than the real `reference` rows do
    (van Breugel et al., 2023). A cell is guessed from the sample that is most like the rest of its
    row (Giomi et al., 2023). Neither knows which rows were trained on.
    """
    to_samples = zip(*(own.likeness(rows, own.sampled) for own in columns), strict=True)
    to_real = zip(*(own.likeness(rows, own.real[reference]) for own in columns), strict=True)
    blocks = np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
    suspicion, guessed = [], []
    for block, by_column, real_by_column in zip(blocks, to_samples, to_real, strict=True):
        alike, real_alike = sum(by_column[1:], by_column[0]), sum(real_by_column)
        others_alike = np.where(block[:, None] == reference, 0, real_alike)
        suspicion.append(_log_density(alike) - _log_density(others_alike))
        right = [
            column.is_right(column.real[block], column.sampled[(alike - own).argmax(1)])
            for column, own in zip(columns, by_column, strict=True)
        ]
        guessed.append(np.mean(right, 0))
    return np.concatenate(suspicion), np.concatenate(guessed)


def _in_steps(shares: Array) -> Array:
    return np.asarray(np.rint(-STEPS * np.log(shares.clip(min=1e-9))), np.int16)


def _log_density(alike: Array) -> Array:
    most = alike.max(1, keepdims=True)
    below = np.maximum(alike - most, -40 * STEPS).astype(np.float32)  # exp is slow far down
    return np.asarray(most[:, 0] / STEPS + np.log(np.exp(below / STEPS).mean(1)))
