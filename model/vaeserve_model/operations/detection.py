"""How well scores find the rows that are known to be anomalies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vaeserve_model.kinds.picture.maps import stretched
from vaeserve_model.types import Array

LEVELS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Threshold:
    """What alerting on every row up to one `p_value` gives."""

    p_value: float
    alerts: int
    precision: float | None  # the share of alerts that are anomalies, if there are any alerts
    recall: float  # the share of anomalies that are alerts


@dataclass(frozen=True)
class Detection:
    anomalies: int
    auroc: float
    average_precision: float
    thresholds: list[Threshold]

    @classmethod
    def of(cls, anomalous: Array, score: Array, p_value: Array) -> Self:
        """There must be rows of both kinds. Rows with equal scores are flagged together."""
        _, rank = np.unique(-score, return_inverse=True)
        rows, hits = np.bincount(rank), np.bincount(rank, anomalous)
        auroc, anomalies = _auroc(hits, rows - hits), int(anomalous.sum())
        average_precision = hits @ (hits.cumsum() / rows.cumsum()) / anomalies

        def threshold(level: float) -> Threshold:
            flagged = anomalous[p_value <= level]
            precision = float(flagged.mean()) if len(flagged) else None
            return Threshold(level, len(flagged), precision, int(flagged.sum()) / anomalies)

        return cls(anomalies, auroc, float(average_precision), [*map(threshold, LEVELS)])


def placements(anomalies: Array, others: Array) -> tuple[Array, Array]:
    """For each of these scores, the share of the other kind that it is rightly ranked against.

    A tie counts half. The mean of either array is the AUROC.
    """

    def above(scores: Array, rest: Array) -> Array:
        rest = np.sort(rest)
        return (rest.searchsorted(scores, "left") + rest.searchsorted(scores, "right")) / 2

    return above(anomalies, others) / len(others), 1 - above(others, anomalies) / len(anomalies)


class PixelRanking:
    """How well maps rank the defective pixels of all pictures above the others, in fixed memory.

    It counts pixels by the leading bits of their value, so values within 0.05% of each other tie.
    """

    BITS = 20  # of a float32: its sign, its exponent and 11 more

    def __init__(self) -> None:
        self._counts = np.zeros((2, 2**self.BITS), np.int64)  # of good pixels, and of marked ones
        self._origin: float | None = None  # values count from here, where they lie closest together

    @property
    def marked(self) -> int:
        return int(self._counts[1].sum())

    def add(self, surprise: Array, marked: Array) -> None:
        """One picture's map, which is stretched over its mask."""
        if self._origin is None:
            self._origin = float(np.median(surprise))
        values = stretched(surprise - self._origin, (marked.shape[1], marked.shape[0]))
        # The bits of a positive float rise with it.
        sizes = abs(values).view(np.int32) >> (32 - self.BITS)
        bins = 2 ** (self.BITS - 1) + np.where(values < 0, -sizes, sizes)
        np.add.at(self._counts, (marked.astype(np.intp), bins), 1)

    def auroc(self) -> float:
        misses, hits = self._counts[:, ::-1].astype(np.float64)
        return _auroc(hits, misses)


def _auroc(hits: Array, misses: Array) -> float:
    """From how many anomalies and other rows have each score, starting at the highest."""
    return float(misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum()))
