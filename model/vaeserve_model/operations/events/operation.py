"""The work of `events` that needs the networks: scoring every row, and explaining the alerts."""

import json
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.rows import Numbers
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.kind import SeriesKind
from vaeserve_model.operations.base import RowOperation, Samples, Seed
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.events.blame import blames_of, trials_of
from vaeserve_model.operations.events.chronicle import Chronicle
from vaeserve_model.operations.events.reader import LabelledRows
from vaeserve_model.operations.events.result import Events
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.p_values import unreachable
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

BLAME_VALUES = 100  # about the room that an alert's reasons take
USUAL_CULPRITS = 3  # the columns of an alert for whose dating it is charged


class FindEvents(RowOperation[Events]):
    """The events of a series: for each fault of each column, its start, peak and end."""

    route, gives, summarises = "events", Events, True
    requires = (Capability.HISTORY,)

    level: float = Field(0.01, gt=0, le=1, description="The `p_value` up to which a row alerts.")
    samples: Samples = None
    seed: Seed = 0

    @property
    def scoring(self) -> Elbo:
        return Elbo(samples=self.samples, seed=self.seed)

    def reader(self, model: Signature) -> Numbers:
        return LabelledRows(_series_of(model))

    def passes(self, model: Signature) -> int:
        """Every row may alert."""
        return self.scoring.passes(model) + self._passes_to_blame(model)

    def reply_values(self, model: Signature) -> int:
        return BLAME_VALUES

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        fields = yield from self.screen(runtime, batch)
        if not len(alerts := np.flatnonzero(fields["alerts"])):
            return with_blames(fields, None)
        return with_blames(fields, (yield from self.blame(runtime, batch, alerts)))

    def screen(self, runtime: Runtime, batch: Batch) -> Steps:
        """All that a `Chronicle` needs of each row, but for the blames of those that alert."""
        assert isinstance(batch, SeriesBatch)
        assert runtime.p_values
        scores = yield from self.scoring.over(runtime, batch)
        level = max(self.level, runtime.p_values.lowest)
        alerts, times = scores["p_value"] <= level, batch.timeline.times[batch.index]
        if (untimed := alerts & np.isnan(times)).any():
            problem = "it alerts, and an event needs its time; `impute` fills in missing times"
            raise RowError(self.context + int(untimed.argmax()), problem)
        return {
            "alerts": alerts,
            "level": np.full(len(alerts), level),
            "time": np.nan_to_num(times),
            "key": np.nan_to_num(batch.timeline.keys[batch.index]),
        }

    def blame(self, runtime: Runtime, batch: Batch, alerts: Array) -> Steps:
        """The blames of some rows, each row's as a JSON list."""
        assert isinstance(batch, SeriesBatch)
        assert runtime.p_values
        threshold = runtime.p_values.threshold(self.level)

        def work(some: slice) -> Steps:
            blames = yield from blames_of(runtime, self.scoring, batch, alerts[some], threshold)
            return {"blames": np.array([json.dumps(own).encode() for own in blames], object)}

        return runtime.in_chunks(len(alerts), 1, work)

    def warnings(self, model: Signature, fields: Fields) -> Iterator[str]:
        if (lowest := fields["level"][0]) > self.level:
            yield unreachable(lowest)

    def chronicle(self, model: Signature) -> Chronicle:
        return Chronicle(_series_of(model).series, self.context)

    def result(self, model: Signature, fields: Fields, notes: Notes) -> Events:
        chronicle = self.chronicle(model)
        chronicle.add(fields, notes)
        return chronicle.events()

    def _passes_to_blame(self, model: Signature) -> int:
        schema = _series_of(model)
        datings = min(USUAL_CULPRITS, schema.width - 1) * trials_of(schema.modelled)
        explaining = self.scoring.changed(explain=True)
        return explaining.passes(model) + datings * self.scoring.passes(model)


class ScreenRows(FindEvents):
    """Its first part alone, so that a service can charge for the second when its size is known."""

    def passes(self, model: Signature) -> int:
        return self.scoring.passes(model)

    def reply_values(self, model: Signature) -> int:
        return 8

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        return self.screen(runtime, batch)


class BlameAlerts(FindEvents):
    """The second part. Its rows have one more column, which marks those that alert."""

    def passes(self, model: Signature) -> int:
        return self._passes_to_blame(model)

    def reply_values(self, model: Signature) -> int:
        return 1

    def rows_charged(self, rows: Array) -> int:
        return int(np.count_nonzero(rows[:, -1]))

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        batch = runtime.schema.batch(rows[:, :-1])
        return self.blame(runtime, batch, np.flatnonzero(rows[:, -1]))


def with_blames(fields: Fields, blamed: Fields | None) -> Fields:
    """The fields of the first part, and what the second gave for the alerts."""
    blames = np.full(len(fields["alerts"]), b"", object)
    if blamed:
        blames[fields["alerts"]] = blamed["blames"]
    return fields | {"blames": blames}


def _series_of(model: Signature) -> SeriesKind:
    if not isinstance(model.schema, SeriesKind):
        raise InputError(f"events {Capability.HISTORY.value}")
    return model.schema
