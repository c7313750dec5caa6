"""What the methods return. Attributes are named as the fields of the HTTP replies.

Every array has one entry for each row. `x` is an array of objects if the table has labels or dates.
"""

from dataclasses import dataclass
from typing import Any

from vaeserve._api.origin import Origin
from vaeserve_model.inference.estimators import drift
from vaeserve_model.types import Array


class Result:
    # Not in the instance's dict, which holds the fields of the reply and nothing else.
    __slots__ = ("_origin",)
    _origin: Origin

    def to_frame(self) -> Any:
        """A data frame: of polars if one of polars was given, and otherwise of pandas."""
        return self.to_polars() if self._origin.library == "polars" else self.to_pandas()

    def to_pandas(self) -> Any:
        from vaeserve._api.frames import as_pandas

        return as_pandas(vars(self), self._origin)

    def to_polars(self) -> Any:
        from vaeserve._api.frames import as_polars

        return as_polars(vars(self), self._origin)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_origin": self._origin} if hasattr(self, "_origin") else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            object.__setattr__(self, name, value)  # results are frozen


@dataclass(frozen=True, eq=False)
class Encoding(Result):
    mean: Array
    log_var: Array
    scale_tril: Array | None = None


@dataclass(frozen=True, eq=False)
class Decoding(Result):
    x: Array
    columns: list[str] | None = None
    parameters: dict[str, Array] | None = None


@dataclass(frozen=True, eq=False)
class Samples(Result):
    x: Array
    z: Array
    seed: int
    columns: list[str] | None = None


@dataclass(frozen=True, eq=False)
class Scores(Result):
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
class Imputation(Result):
    x: Array
    columns: list[str] | None = None


@dataclass(frozen=True)
class DriftReport(drift.DriftReport, Result):
    """Its frame has a row for each column."""
