"""How well scores find the rows that are known to be anomalies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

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
        misses, anomalies = rows - hits, int(anomalous.sum())
        auroc = misses @ (hits.cumsum() - hits / 2) / (anomalies * misses.sum())
        average_precision = hits @ (hits.cumsum() / rows.cumsum()) / anomalies

        def threshold(level: float) -> Threshold:
            flagged = anomalous[p_value <= level]
            precision = float(flagged.mean()) if len(flagged) else None
            return Threshold(level, len(flagged), precision, int(flagged.sum()) / anomalies)

        return cls(anomalies, float(auroc), float(average_precision), [*map(threshold, LEVELS)])
