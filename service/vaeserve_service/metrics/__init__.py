"""Prometheus metrics. Every label comes from a fixed list, never from a request."""

import os
from collections import defaultdict

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from vaeserve_model.cells.notes import Notes
from vaeserve_model.operations import AnyOperation, Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_service.metrics.drift import DriftMetrics

MULTIPROCESS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
P_VALUES = (0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
# Nats below the lowest held-out row, past which one absurd row would swamp the sum for good.
ELBO_MARGIN = 1000
# Prometheus takes any fall of a counter for a restart, so ELBOs of each sign are added up apart.
SIGNS = {"positive": 1, "negative": -1}


class _BulkHistogram(Histogram):
    def observe_all(self, amounts: list[float] | Array) -> None:
        places = np.searchsorted(self._upper_bounds, amounts)
        for bucket, count in zip(self._buckets, np.bincount(places).tolist(), strict=False):
            bucket.inc(count)
        self._sum.inc(float(np.sum(amounts)))


class Metrics:
    """Events are noted in lists and counted in bulk by `flush`, which keeps requests cheap."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ("model", *labels), "vaeserve", registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(
                name, meaning, (), "vaeserve", registry=registry, multiprocess_mode="livesum"
            )

        def histogram(
            name: str, meaning: str, buckets: tuple[float, ...], *labels: str
        ) -> _BulkHistogram:
            return _BulkHistogram(
                name, meaning, ("model", *labels), "vaeserve", registry=registry, buckets=buckets
            )

        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._latency = histogram(
            "request_duration_seconds", "From headers to reply.", SECONDS, "route"
        )
        self._p_values = histogram("p_value", "Of the scored rows.", P_VALUES)
        self._elbo = counter("elbo_nats", "The sizes of the scored rows' ELBOs.", "sign")
        self._unseen = counter("unseen_labels", "Cells with a label new to the model.", "column")
        self.reloads = counter("reloads", "Attempts to load a new bundle.", "outcome")
        self._batch_rows = histogram(
            "batch_rows", "Rows run together.", tuple(4**n for n in range(8))
        )
        self._served = Gauge(
            "model_served",
            "1 if it is.",
            ["model"],
            "vaeserve",
            registry=registry,
            multiprocess_mode="livemin",
        )
        self.queue_depth = gauge("queue_depth", "Requests accepted and not yet computed.")
        self.bytes_in_flight = gauge("bytes_in_flight", "Of bodies and replies being worked on.")
        self._drift = DriftMetrics(registry, shared=MULTIPROCESS_FOLDER in os.environ)
        self._durations: defaultdict[tuple[str, str, int], list[float]] = defaultdict(list)
        self._batches: defaultdict[str, list[float]] = defaultdict(list)
        self._scores: defaultdict[str, list[tuple[Array, Array]]] = defaultdict(list)
        self._lowest_elbos: dict[str, float] = {}

    def start_name(self, model: str) -> None:
        """Once for a name, whatever bundles it comes to serve.

        Prometheus misses the first rise of a series that does not start at zero.
        """
        for metric in (self._p_values, self._batch_rows, self._served):
            metric.labels(model)
        for sign in SIGNS:
            self._elbo.labels(model, sign)
        for outcome in ("loaded", "refused"):
            self.reloads.labels(model, outcome)

    def start_model(self, model: str, runtime: Runtime) -> None:
        self._served.labels(model).set(1)
        self._drift.start_model(model, runtime)
        if calibration := runtime.manifest.calibration:
            self._lowest_elbos[model] = calibration.scores[0] - ELBO_MARGIN
        for column in runtime.schema.fields:
            if column.categories:
                self._unseen.labels(model, column.name)

    def note_rows(self, model: str, operation: AnyOperation, runtime: Runtime, rows: Array) -> None:
        if type(operation) is Elbo:
            self._drift.note(model, runtime, rows, operation.context)

    def note_unseen(self, model: str, notes: Notes) -> None:
        for column, labels in notes.unseen.items():
            self._unseen.labels(model, column).inc(labels.total())

    def note_request(self, model: str, route: str, status: int, seconds: float) -> None:
        self._durations[model, route, status].append(seconds)

    def note_unrouted(self, model: str, status: int) -> None:
        """A request for a path or a method that no route has."""
        self._requests.labels(model, "unmatched", status).inc()

    def note_batch(self, model: str, rows: int) -> None:
        self._batches[model].append(rows)

    def note_scores(self, model: str, fields: Fields) -> None:
        if "p_value" in fields:
            self._scores[model].append((fields["elbo"], fields["p_value"]))

    def flush(self) -> None:
        self._drift.flush()
        while self._durations:
            (model, route, status), seconds = self._durations.popitem()
            self._requests.labels(model, route, status).inc(len(seconds))
            self._latency.labels(model, route).observe_all(seconds)
        while self._batches:
            model, rows = self._batches.popitem()
            self._batch_rows.labels(model).observe_all(rows)
        while self._scores:
            model, scores = self._scores.popitem()
            elbos, p_values = map(np.concatenate, zip(*scores, strict=True))
            self._p_values.labels(model).observe_all(p_values)
            elbos = elbos.astype(np.float64).clip(min=self._lowest_elbos[model])
            for sign, factor in SIGNS.items():
                self._elbo.labels(model, sign).inc(float((factor * elbos).clip(min=0).sum()))

    def text(self) -> bytes:
        registry = self._registry
        if MULTIPROCESS_FOLDER in os.environ:
            registry = CollectorRegistry()
            MultiProcessCollector(registry)
        return generate_latest(registry)
