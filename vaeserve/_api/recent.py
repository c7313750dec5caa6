"""The recent readings of each series of a live feed."""

import json
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.cells.spelling import Lookup, loose_name
from vaeserve_model.errors import InputError, warn
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.types import Array

Record = dict[str, Any] | list[Any]  # one row, as JSON would carry it

WINDOWS_KEPT = 2  # so that a reading which comes up to a window late still has all of its own


@dataclass(slots=True, eq=False)
class Reading:
    text: str  # its cells as they came, in JSON, since the next model may read them differently
    row: Array
    is_answered: bool = True


class Recent:
    """For one model. Series go by what it reads in their names, however those are spelt."""

    def __init__(self, schema: SeriesKind, most_series: int) -> None:
        self.schema, self._most_series = schema, most_series
        self._names = Lookup(schema.names, loose_name)
        self._series = OrderedDict[float, list[Reading]]()  # the longest silent first

    def read(self, record: Record, notes: Notes | None = None) -> Reading:
        """As in a file, columns that the model does not use are passed over."""
        cells = record
        if isinstance(record, dict):
            cells = {name: cell for name, cell in record.items() if self._is_used(name)}
        [row] = self.schema.codec.from_records([cells], notes)
        return Reading(json.dumps(record), row)

    def knows_series_of(self, reading: Reading) -> bool:
        return self._key(reading) in self._series

    def add(self, reading: Reading) -> tuple[Reading, Array]:
        """The reading as it is kept, and its row after the rows that its score depends on.

        A copy of one that never got its answer is a second try, and takes no place of its own.
        """
        own = self._heard_from(self._key(reading))
        tried = (old for old in own if not old.is_answered and _are_equal(old.row, reading.row))
        if (reading := next(tried, reading)) not in own:
            own.append(reading)
        rows = np.stack([each.row for each in own])
        timeline = self.schema.windows.timeline(rows)
        rank = timeline.ranks[own.index(reading)]
        needed = rows[timeline.order[max(0, rank - self.schema.lookback) : rank + 1]]
        # Both the latest in time and the last to come are kept, in case a clock is set back.
        oldest = len(own) - WINDOWS_KEPT * (self.schema.lookback + 1)
        own[:] = [each for at, each in enumerate(own) if max(at, timeline.ranks[at]) >= oldest]
        return reading, needed

    def remove(self, reading: Reading) -> None:
        with suppress(KeyError, ValueError):
            self._series[self._key(reading)].remove(reading)

    def start_with(self, readings: list[Reading]) -> None:
        """The newest of some earlier readings, which may be in any order."""
        if not readings:
            return
        timeline = self.schema.windows.timeline(np.stack([each.row for each in readings]))
        by_series: dict[float, list[Reading]] = {self._key(each): [] for each in readings}
        for place in timeline.order:
            by_series[self._key(readings[place])].append(readings[place])
        for key, own in by_series.items():
            self._heard_from(key).extend(own[-WINDOWS_KEPT * (self.schema.lookback + 1) :])

    def for_model(self, schema: SeriesKind) -> "Recent":
        """With those of its readings that another model can read."""
        recent, readings = Recent(schema, self._most_series), []
        for old in (each for own in self._series.values() for each in own):
            with suppress(InputError):
                readings.append(recent.read(json.loads(old.text)))
                readings[-1].is_answered = old.is_answered
        recent.start_with(readings)
        return recent

    def _heard_from(self, key: float) -> list[Reading]:
        own = self._series.setdefault(key, [])
        self._series.move_to_end(key)
        if len(self._series) > self._most_series:
            self._series.popitem(last=False)
            warn(
                f"the feed has had more than {self._most_series:,} series, so it forgets the one "
                "that has been silent longest; raise most_series to keep them all"
            )
        return own

    def _key(self, reading: Reading) -> float:
        name = self.schema.series.key
        code = reading.row[self.schema.names.index(name)] if name else 0.0
        return np.inf if np.isnan(code) else float(code)

    def _is_used(self, name: str) -> bool:
        return name not in self.schema.ignored and bool(self._names.find(name))


def _are_equal(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=True)
