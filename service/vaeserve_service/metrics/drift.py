"""How the scored rows fall into each column's bins, from which Prometheus can tell drift."""

from dataclasses import dataclass, field

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge

from vaeserve_model.fields.bins import Bins
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.baseline import UNCOUNTED, counted
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

MOST_COLUMNS = 200  # each is a dozen series, twice over
MOST_CELLS = 2**16  # that are counted, of one request and of all between two flushes


@dataclass
class _Watched:
    bundle: str
    series: list[tuple[str, ...]] = field(default_factory=list)
    runs: list[tuple[str, ...]] = field(default_factory=list)
    columns: list[tuple[Bins, list[Counter]]] = field(default_factory=list)
    waiting: list[Array] = field(default_factory=list)


class DriftMetrics:
    """Bins are each bundle's own, so its id is a label."""

    def __init__(self, registry: CollectorRegistry, shared: bool) -> None:
        self._shared = shared  # with other workers, in which case no series can be dropped
        labels = "model", "bundle", "column", "bin"
        self._cells = Counter(
            "column_cells", "Scored cells in a bin.", labels, "vaeserve", registry=registry
        )
        self._baseline = Gauge(
            "column_baseline",
            "Training cells in a bin.",
            labels,
            "vaeserve",
            registry=registry,
            multiprocess_mode="livemax",
        )
        self._run = Gauge(
            "column_run",
            "Cells of a series that are worth one independent cell.",
            labels[:-1],
            "vaeserve",
            registry=registry,
            multiprocess_mode="livemax",
        )
        self._window = Gauge(
            "window",
            "The steps in a window of a series, for which one odd reading may raise alerts.",
            labels[:1],
            "vaeserve",
            registry=registry,
            multiprocess_mode="livemax",
        )
        self._watched: dict[str, _Watched] = {}

    def start_model(self, model: str, runtime: Runtime) -> None:
        before = self._watched.get(model)
        if before and before.bundle == runtime.manifest.id:
            return  # the same bundle was loaded again, and its counts go on
        if before and not self._shared:
            for labels in before.series:
                self._cells.remove(*labels)
                self._baseline.remove(*labels)
            for labels in before.runs:
                self._run.remove(*labels)
        self._watched[model] = watched = _Watched(runtime.manifest.id)
        schema = runtime.schema
        self._window.labels(model).set(
            schema.series.window if isinstance(schema, SeriesKind) else 1
        )
        columns = runtime.baseline.columns[:MOST_COLUMNS] if runtime.baseline else ()
        for name, bins in zip(runtime.schema.names, columns, strict=False):
            series = [(model, watched.bundle, name, str(place)) for place in range(bins.size)]
            watched.series += series
            watched.columns.append((bins, [self._cells.labels(*labels) for labels in series]))
            for labels, count in zip(series, bins.counts, strict=True):
                self._baseline.labels(*labels).set(count)
        if stretches := runtime.baseline and runtime.baseline.stretches:
            watched.runs = [(model, watched.bundle, n) for n in runtime.schema.names[:MOST_COLUMNS]]
            for labels, course in zip(watched.runs, stretches.columns, strict=False):
                self._run.labels(*labels).set(course.run(stretches.rows))

    def note(self, model: str, runtime: Runtime, rows: Array, context: int) -> None:
        """The first `context` rows are only history."""
        watched, schema = self._watched[model], runtime.schema
        if not watched.columns or watched.bundle != runtime.manifest.id:
            return
        if runtime.baseline and runtime.baseline.stretches and isinstance(schema, SeriesKind):
            some = _thinned(np.arange(len(rows) - context), rows.shape[1])
            cells = counted(runtime.baseline.stretches, schema.batch(rows, context), some)
        else:
            cells = _thinned(rows[context:], rows.shape[1])
        watched.waiting.append(cells)

    def flush(self) -> None:
        for watched in (watched for watched in self._watched.values() if watched.waiting):
            rows, watched.waiting = np.concatenate(watched.waiting), []
            rows = _thinned(rows, rows.shape[1])
            for (bins, counters), values in zip(watched.columns, rows.T, strict=False):
                counts = bins.count(bins.place(values[values != UNCOUNTED]))
                for counter, count in zip(counters, counts, strict=True):
                    counter.inc(int(count))


def _thinned(rows: Array, width: int) -> Array:
    """Of very many rows, a random part: evenly spaced ones could fall in step with a cycle."""
    if len(rows) * width <= MOST_CELLS:
        return rows
    return np.random.default_rng().choice(rows, max(1, MOST_CELLS // width), replace=False)
