"""`vaeserve score --events`: a line for each stretch of alerts in a series."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from vaeserve._cli.cells import own_columns
from vaeserve._cli.levels import reachable
from vaeserve._cli.pieces import Piece
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.data.cause import Cause, sentence
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class Alert:
    key: float  # which series it is in
    time: float
    written: tuple[str | None, ...]  # its time and its series, as the file has them
    anomaly_score: float
    p_value: float
    window: Array


@dataclass(frozen=True)
class Event:
    start: Alert
    end: Alert
    peak: Alert
    alerts: int = 1


def find_events(
    runtime: Runtime, operation: Elbo, pieces: Iterable[Piece], level: float | None, top: int | None
) -> Fields:
    """In time order or, for the `top` few, the most unusual first."""
    if not isinstance(runtime.schema, SeriesKind) or not runtime.p_values:
        raise InputError("--events is for a model of a series, which --time trains")
    series, level = runtime.schema.series, reachable(runtime, level)
    events: list[Event] = []
    for piece in pieces:
        alerts = _alerts(piece, series, piece.answer(operation), level)
        events += _merged((Event(alert, alert, alert) for alert in alerts), series)
    events = sorted(_merged(events, series), key=attrgetter("start.time"))
    if top:
        events = sorted(events, key=attrgetter("peak.anomaly_score"), reverse=True)[:top]
    return _lines(runtime, series, operation, events)


def _alerts(piece: Piece, series: Series, scores: Fields, level: float) -> Iterator[Alert]:
    batch = piece.batch
    assert isinstance(batch, SeriesBatch)
    rows = np.flatnonzero(scores["p_value"] <= level)
    keys, times = (own[batch.index[rows]] for own in (batch.timeline.keys, batch.timeline.times))
    if np.isnan(times).any():
        raise InputError("--events needs every row's time; `vaeserve impute` fills in missing ones")
    if not len(rows):
        return
    cells = own_columns(piece.chunk.take(rows), piece.runtime.schema)
    names = piece.chunk.file_names
    texts = (text_of(cells[names[role]]).to_pylist() for role in (series.time, series.key) if role)
    written = zip(*texts, strict=True)
    figures = scores["anomaly_score"][rows], scores["p_value"][rows]
    windows = map(np.copy, batch.modelled(rows))  # a view would keep all the others
    yield from map(Alert, keys, times, written, *figures, windows)


def _merged(events: Iterable[Event], series: Series) -> list[Event]:
    """Alerts whose windows overlap may have one cause, and are one event."""
    merged: list[Event] = []
    for event in sorted(events, key=attrgetter("start.key", "start.time")):
        last = merged[-1] if merged and merged[-1].end.key == event.start.key else None
        if last and event.start.time - last.end.time < max(1.5, series.window - 0.5) * series.step:
            end = max(last.end, event.end, key=attrgetter("time"))
            peak = max(last.peak, event.peak, key=attrgetter("anomaly_score"))
            merged[-1] = replace(last, end=end, peak=peak, alerts=last.alerts + event.alerts)
        else:
            merged.append(event)
    return merged


def _lines(runtime: Runtime, series: Series, operation: Elbo, events: list[Event]) -> Fields:
    peaks = [event.peak for event in events]
    causes: list[list[Cause]] = []
    if events:
        with np.errstate(all="ignore"):
            causes = finish(operation.causes(runtime, np.stack([peak.window for peak in peaks])))
    blamed = [", ".join(cause.column or "" for cause in own) for own in causes]
    texts = {"series": [peak.written[1] for peak in peaks]} if series.key else {}
    for moment in ("start", "end", "peak"):
        texts[moment] = [getattr(event, moment).written[0] for event in events]
    return {name: np.array(cells, object) for name, cells in texts.items()} | {
        "alerts": np.array([event.alerts for event in events], int),
        "anomaly_score": np.array([peak.anomaly_score for peak in peaks]),
        "p_value": np.array([peak.p_value for peak in peaks]),
        "columns": np.array(blamed, object),
        "reason": np.array([sentence(own) for own in causes], object),
    }
