"""Prometheus metrics. Every label comes from a fixed list, never from a request."""

import os
from collections import defaultdict

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from vaeserve_model.data.notes import Notes
from vaeserve_model.inference.operations import Elbo, Operation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_service.metrics.drift import DriftMetrics

MULTIPROCESS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
P_VALUES = (0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)


class _BulkHistogram(Histogram):
    def observe_all(self, amounts: list[float]) -> None:
        places = np.searchsorted(self._upper_bounds, amounts)
        for bucket, count in zip(self._buckets, np.bincount(places).tolist(), strict=False):
            bucket.inc(count)
        self._sum.inc(sum(amounts))


class Metrics:
    """Events are noted in lists and counted in bulk by `flush`, which keeps requests cheap."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "vaeserve", registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(
                name, meaning, (), "vaeserve", registry=registry, multiprocess_mode="livesum"
            )

        def histogram(
            name: str, meaning: str, buckets: tuple[float, ...], *labels: str
        ) -> _BulkHistogram:
            return _BulkHistogram(
                name, meaning, labels, "vaeserve", registry=registry, buckets=buckets
            )

        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._latency = histogram(
            "request_duration_seconds", "From headers to reply.", SECONDS, "route"
        )
        self._p_values = counter("scored_rows", "Rows whose p_value is at most `le`.", "le")
        self._elbo = gauge("elbo_sum", "The sum of the ELBOs of all scored rows.")
        self._unseen = counter("unseen_labels", "Cells with a label new to the model.", "column")
        self.reloads = counter("reloads", "Attempts to load a new bundle.", "outcome")
        self._batch_rows = histogram(
            "batch_rows", "Rows run together.", tuple(4**n for n in range(8))
        )
        self.queue_depth = gauge("queue_depth", "Requests accepted and not yet computed.")
        self.bytes_in_flight = gauge("bytes_in_flight", "Of bodies and replies being worked on.")
        self._drift = DriftMetrics(registry, shared=MULTIPROCESS_FOLDER in os.environ)
        self._durations: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self._batches: list[float] = []
        self._scores: list[Fields] = []
        # Prometheus misses the first rise of a series that does not start at zero.
        for outcome in ("loaded", "refused"):
            self.reloads.labels(outcome)
        for bound in P_VALUES:
            self._p_values.labels(bound)

    def start_model(self, runtime: Runtime) -> None:
        self._drift.start_model(runtime)
        for feature in runtime.schema.features:
            if feature.categories:
                self._unseen.labels(feature.name)

    def note_rows(self, operation: Operation, runtime: Runtime, rows: Array, notes: Notes) -> None:
        if type(operation) is Elbo:
            self._drift.note(runtime, rows[operation.context :])
        for column, labels in notes.unseen.items():
            self._unseen.labels(column).inc(labels.total())

    def note_request(self, route: str, status: int, seconds: float) -> None:
        self._durations[route, status].append(seconds)

    def note_batch(self, rows: int) -> None:
        self._batches.append(rows)

    def note_scores(self, fields: Fields) -> None:
        if "p_value" in fields:
            self._scores.append({name: fields[name] for name in ("elbo", "p_value")})

    def flush(self) -> None:
        self._drift.flush()
        while self._durations:
            (route, status), seconds = self._durations.popitem()
            self._requests.labels(route, status).inc(len(seconds))
            self._latency.labels(route).observe_all(seconds)
        batches, self._batches = self._batches, []
        self._batch_rows.observe_all(batches)
        scores, self._scores = self._scores, []
        if scores:
            p_values = np.concatenate([fields["p_value"] for fields in scores])
            for bound in P_VALUES:
                self._p_values.labels(bound).inc(int(np.count_nonzero(p_values <= bound)))
            self._elbo.inc(float(np.concatenate([f["elbo"] for f in scores]).sum(dtype=np.float64)))

    def text(self) -> bytes:
        if MULTIPROCESS_FOLDER not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)
        return generate_latest(registry)
