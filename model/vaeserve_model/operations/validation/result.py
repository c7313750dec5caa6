"""What `validate` gives."""

from collections.abc import KeysView, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from vaeserve_model.estimators.drift import Shift
from vaeserve_model.operations.result import Result

AlertKind = Literal["unusual", "unreadable", "gap", "shape", "repeat"]


@dataclass(frozen=True)
class Alert:
    """One thing that is wrong with one row."""

    row: Annotated[int, Field(description="From 0.")]
    column: Annotated[str | None, Field(description="The one to blame, or null for the whole row.")]
    p_value: Annotated[float, Field(description="How seldom an ordinary row is this bad.")]
    reason: str
    kind: AlertKind

    # It also reads as the object that JSON makes of it: alert["row"], and dict(alert).
    def keys(self) -> KeysView[str]:
        return vars(self).keys()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class ColumnCheck:
    failed: Annotated[bool, Field(description="One of the problems is about it.")]
    alerts: int
    gaps: Annotated[float, Field(description="The share of rows in which it is a gap.")]
    usual_gaps: Annotated[float | None, Field(description="That share in earlier rows, if known.")]
    drift: Shift | None


@dataclass(frozen=True, repr=False)
class Validation(Result):
    """Its frame has a line for each alert."""

    passed: bool
    problems: Annotated[list[str], Field(description="Why it failed. Empty if it passed.")]
    notes: Annotated[list[str], Field(description="Worth knowing, but no cause to fail.")]
    rows: int
    alerting_rows: int
    expected_alerting_rows: Annotated[float, Field(description="Of as many ordinary rows.")]
    level: float
    lowest_p_value: Annotated[float, Field(description="That this model can give a row.")]
    columns: dict[str, ColumnCheck]
    overall: Annotated[Shift | None, Field(description="The drift of the rows' p_value.")]
    alerts: Annotated[list[Alert], Field(description="By row, a row's likeliest cause first.")]

    def __bool__(self) -> bool:
        """Or else `if model.validate(x)` would let every batch through."""
        return self.passed

    def __repr__(self) -> str:
        return (
            f"Validation(passed={self.passed}, problems={self.problems}, notes={self.notes}, "
            f"rows={self.rows}, alerts=<{len(self.alerts):,} in {self.alerting_rows:,} rows>)"
        )

    def _columns(self) -> dict[str, tuple[list[Any], str]]:
        return columns_of(self.alerts)


def columns_of(alerts: Sequence[Alert]) -> dict[str, tuple[list[Any], str]]:
    """Each field's values, and Arrow's name for their type."""
    types = {"row": "int64", "column": "str", "p_value": "double", "reason": "str", "kind": "str"}
    return {name: ([alert[name] for alert in alerts], kind) for name, kind in types.items()}
