"""How the scored rows fall into each column's bins, from which Prometheus can tell drift."""

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge

from vaeserve_model.data.bins import Bins
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

MOST_COLUMNS = 200  # each is a dozen series, twice over
MOST_CELLS = 2**16  # counted of one request, and again between two flushes


class DriftMetrics:
    """Bins are each bundle's own, so its id is a label."""

    def __init__(self, registry: CollectorRegistry, shared: bool) -> None:
        self._shared = shared  # with other workers, in which case no series can be dropped
        labels = "bundle", "column", "bin"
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
        self._runtime: Runtime | None = None
        self._columns: list[tuple[Bins, list[Counter]]] = []
        self._waiting: list[Array] = []

    def start_model(self, runtime: Runtime) -> None:
        self._runtime, self._columns, self._waiting = runtime, [], []
        if not self._shared:
            self._cells.clear()
            self._baseline.clear()
        watched = runtime.baseline.columns[:MOST_COLUMNS] if runtime.baseline else ()
        for name, bins in zip(runtime.rows.names, watched, strict=False):
            series = [(runtime.manifest.id, name, place) for place in range(bins.size)]
            self._columns.append((bins, [self._cells.labels(*labels) for labels in series]))
            for labels, count in zip(series, bins.counts, strict=True):
                self._baseline.labels(*labels).set(count)

    def note(self, runtime: Runtime, rows: Array) -> None:
        if runtime is self._runtime and self._columns:
            self._waiting.append(_thinned(rows))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            rows = _thinned(np.concatenate(waiting))
            for (bins, counters), values in zip(self._columns, rows.T, strict=False):
                for counter, count in zip(counters, bins.count(bins.place(values)), strict=True):
                    counter.inc(int(count))


def _thinned(rows: Array) -> Array:
    """Of very many rows, a random part: evenly spaced ones could fall in step with a cycle."""
    if rows.size <= MOST_CELLS:
        return rows
    return np.random.default_rng().choice(rows, max(1, MOST_CELLS // rows.shape[1]), replace=False)
