"""What `events` gives."""

from collections.abc import Iterator, KeysView
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from vaeserve_model.cells.spelling import spell
from vaeserve_model.operations.result import Result

Cell = str | int | float  # as the user wrote it

_NUMBERS: dict[str, type] = {"p_value": float, "anomaly_score": float}
_NUMBERS |= dict.fromkeys(("alerts", "start_row", "peak_row", "end_row"), int)


@dataclass(frozen=True)
class Event:
    """One fault of one column in one series. Its times are written as they were given."""

    series: Annotated[Cell | None, Field(description="Null if the model has only one.")]
    column: str
    start: Annotated[Cell, Field(description="The time of its first alert.")]
    peak: Annotated[Cell, Field(description="When the column was at its most unusual.")]
    end: Annotated[Cell, Field(description="The time of the last alert while the fault went on.")]
    alerts: Annotated[int, Field(description="The rows from start to end that alert for it.")]
    p_value: Annotated[float, Field(description="Of its peak, without other columns at fault.")]
    anomaly_score: Annotated[float, Field(description="Likewise.")]
    reason: str
    start_row: Annotated[int, Field(description="From 0, among the rows that were given.")]
    peak_row: int
    end_row: int

    # It also reads as the object that JSON makes of it: event["start"], and dict(event).
    def keys(self) -> KeysView[str]:
        return vars(self).keys()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class Events(Result):
    """It reads as a list of its events, and its frame has a line for each."""

    events: Annotated[list[Event], Field(description="In the order in which they start.")]
    rows: int
    alerting_rows: int
    level: Annotated[float, Field(description="As asked, or else the model's lowest p_value.")]

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, place: int) -> Event:
        return self.events[place]

    def _columns(self) -> dict[str, tuple[list[Any], str]]:
        columns = {}
        for name in Event.__annotations__:
            values = [event[name] for event in self.events]
            types = {type(value) for value in values} or {_NUMBERS.get(name, str)}
            if types <= {int, float}:
                columns[name] = values, "double" if float in types else "int64"
            else:
                columns[name] = list(map(spell, values)), "str"
        return columns
