"""What the methods return. Attributes are named as the fields of the HTTP replies.

Every array has one entry for each row. `x` is an array of objects if the table has labels or dates.
"""

from dataclasses import dataclass

from vaeserve_model.types import Array


@dataclass(frozen=True, eq=False)
class Encoding:
    mean: Array
    log_var: Array
    scale_tril: Array | None = None


@dataclass(frozen=True, eq=False)
class Decoding:
    x: Array
    columns: list[str] | None = None
    parameters: dict[str, Array] | None = None


@dataclass(frozen=True, eq=False)
class Samples:
    x: Array
    z: Array
    seed: int
    columns: list[str] | None = None


@dataclass(frozen=True, eq=False)
class Scores:
    elbo: Array
    reconstruction: Array
    kl: Array
    log_likelihood: Array
    p_value: Array
    std_error: Array | None = None
    per_feature: Array | None = None
    surprise: Array | None = None
    columns: list[str] | None = None
    anomaly_score: Array | None = None


@dataclass(frozen=True, eq=False)
class Imputation:
    x: Array
    columns: list[str] | None = None
