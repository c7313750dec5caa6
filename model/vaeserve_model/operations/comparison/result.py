"""What a comparison gives."""

from dataclasses import dataclass
from typing import Literal

Better = Literal["old", "new", "neither"]


@dataclass(frozen=True)
class Difference:
    """One figure of both models."""

    old: float
    new: float
    difference: float  # new less old
    std_error: float | None  # of the difference. None if there are too few rows to tell
    favours: Better = "neither"


@dataclass(frozen=True)
class Comparison:
    """A figure is None if it cannot be had, and one of the `notes` then says why."""

    better: Better
    reason: str
    old: str  # its id
    new: str
    rows: int
    anomalies: int | None  # among those rows, if they have labels
    level: float  # the p_value up to which a row alerts
    fit: Difference | None  # the mean log-likelihood of an ordinary row, in nats
    alerts: Difference  # the share of ordinary rows that alert
    auroc: Difference | None
    recall: Difference | None  # the share of anomalies that alert
    notes: list[str]
