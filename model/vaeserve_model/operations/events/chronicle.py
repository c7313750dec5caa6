"""Gathers alerts into events. They may come in any number of pieces, and in any order."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.cause import quoting
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.operations.events.blame import Blame
from vaeserve_model.operations.events.result import Cell, Event, Events
from vaeserve_model.types import Fields


@dataclass(frozen=True, slots=True)
class _Alert:
    """Of one row, and one of the columns to blame for it."""

    key: float  # which series it is in
    time: float
    row: int
    written_time: Cell
    written_key: Cell | None
    blame: Blame


@dataclass
class _Stretch:
    """The alerts of one event, with those that go on after the fault while it is in the window."""

    until: float  # the last time at which the column is known to be at fault
    alerts: list[_Alert] = field(default_factory=list)


class Chronicle:
    """It holds the alerts, and nothing of the other rows."""

    def __init__(self, series: Series, first_row: int = 0) -> None:
        self._series, self._first_row = series, first_row
        self._alerts: list[_Alert] = []
        self._rows = self._alerting_rows = 0
        self._level = 0.0
        self._slack = series.step / 2  # since rows seldom come exactly on time
        self._window = series.window * series.step
        self._lull = max(1, series.window // 2) * series.step + self._slack  # which ends an event

    def add(self, fields: Fields, notes: Notes) -> None:
        """The next rows: what `FindEvents` gave for them, and the notes of their reading."""
        times, keys = notes.written[self._series.time], notes.written.get(self._series.key or "")
        for place in np.flatnonzero(fields["alerts"]).tolist():
            where = fields["key"][place], fields["time"][place]
            written = _writable(times[place]), _writable(keys[place]) if keys else None
            for blame in map(Blame._make, json.loads(fields["blames"][place])):
                if (label := notes.labels.get((place, blame.column))) is not None:
                    blame = blame._replace(reason=quoting(blame.reason, blame.column, label))
                row = self._first_row + self._rows + place
                self._alerts.append(_Alert(*where, row, *written, blame))
        self._rows += len(fields["alerts"])
        self._alerting_rows += int(fields["alerts"].sum())
        self._level = float(fields["level"][0])

    def events(self) -> Events:
        ordered = sorted(self._alerts, key=attrgetter("key", "time", "row"))
        by_series = groupby(ordered, attrgetter("key"))
        stretches = [own for _, alerts in by_series for own in self._stretches(alerts)]
        stretches.sort(key=lambda own: (own.alerts[0].time, own.alerts[0].key))
        events = list(map(self._event, stretches))
        return Events(events, self._rows, self._alerting_rows, self._level)

    def _stretches(self, alerts: Iterable[_Alert]) -> Iterator[_Stretch]:
        """Of one series. Each is given as soon as it starts, and later alerts are added to it."""
        latest: dict[str, _Stretch] = {}  # by column
        for alert in alerts:
            faulty = alert.time - alert.blame.age * self._series.step
            stretch = latest.get(alert.blame.column)
            if not stretch or not self._goes_on(stretch, alert.time, faulty):
                earlier = (faulty < own.until + self._slack for own in latest.values())
                if not alert.blame.stands_out and any(earlier):
                    continue  # another column's event explains it
                stretch = latest[alert.blame.column] = _Stretch(alert.time)
                yield stretch
            stretch.alerts.append(alert)
            stretch.until = max(stretch.until, faulty)

    def _goes_on(self, stretch: _Stretch, time: float, faulty: float) -> bool:
        is_near = max(time - stretch.alerts[-1].time, faulty - stretch.until) < self._lull
        return is_near or faulty < stretch.until + self._slack

    def _before_recovery(self, alerts: list[_Alert]) -> list[_Alert]:
        """Where change is judged, the jump back from a fault alerts too, and is no part of it."""
        first = alerts[0].blame.jump
        large = [at for at, alert in enumerate(alerts) if 2 * abs(alert.blame.jump) >= abs(first)]
        last = alerts[large[-1]]
        is_recovery = last.blame.jump * first < 0 and alerts[-1].time - last.time < self._window
        return alerts[: large[-1]] if is_recovery else alerts

    def _event(self, stretch: _Stretch) -> Event:
        alerts = [alert for alert in stretch.alerts if alert.time < stretch.until + self._slack]
        if alerts[0].blame.column in self._series.changes:
            alerts = self._before_recovery(alerts)
        start, worst, end = alerts[0], max(alerts, key=attrgetter("blame.surprise")), alerts[-1]
        # Of a burst of rows at one time, the peak is the one that holds the bad reading.
        burst = (alert for alert in alerts if abs(alert.time - worst.time) < self._slack)
        peak = min(burst, key=lambda alert: (alert.blame.age, -alert.blame.surprise))
        return Event(
            series=peak.written_key,
            column=peak.blame.column,
            start=start.written_time,
            peak=peak.written_time,
            end=end.written_time,
            alerts=len(alerts),
            p_value=peak.blame.p_value,
            anomaly_score=round(peak.blame.anomaly_score, 4),
            reason=peak.blame.reason,
            start_row=start.row,
            peak_row=peak.row,
            end_row=end.row,
        )


def _writable(cell: Any) -> Any:
    """JSON may bring a huge integer or half of a character, which no reply or frame can hold."""
    if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 2**63):
        return str(cell).encode(errors="replace").decode()
    return cell
