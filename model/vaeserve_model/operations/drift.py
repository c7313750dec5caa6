"""Which columns have shifted since training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.drift import Shift, counts_of, shifts
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.kinds.series.baseline import UNCOUNTED, counted
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.operations.base import RowOperation
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.result import Result
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class DriftReport(Result):
    """Its frame has a line for each column."""

    has_drifted: Annotated[bool, Field(description="The verdict: a column did, or `overall`.")] = (
        field(kw_only=True)
    )
    drifted: Annotated[list[str], Field(description="Those columns, the most shifted first.")]
    rows: int
    columns: dict[str, Shift]
    overall: Annotated[Shift, Field(description="Of the rows' p_value, which sees relations too.")]

    def _lines(self) -> tuple[str, list[dict[str, Any]]]:
        return "column", [{"column": name} | asdict(own) for name, own in self.columns.items()]


class Drift(RowOperation[DriftReport]):
    """Which columns of these rows have shifted since training, and by how much."""

    route, gives, summarises = "drift", DriftReport, True
    requires = (Capability.DRIFT,)

    level: float = Field(
        0.01, gt=0, lt=1, description="The chance of any false alarm, over all columns together."
    )
    min_shift: float = Field(
        0.05, ge=0, le=1, description="A smaller shift is no drift, however certain it is."
    )

    def passes(self, model: Signature) -> int:
        return Elbo().passes(model)

    def reply_values(self, model: Signature) -> int:
        return len(_baseline(model).parts) + 2 * bool(_baseline(model).stretches)

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        """It only puts each row into its bins, so that rows may be cut up and joined freely."""
        baseline, scores = _baseline(runtime), (yield from Elbo().over(runtime, batch))
        return (yield from binned(baseline, batch, slice(None), scores["p_value"]))

    def result(self, model: Signature, fields: Fields, notes: Notes) -> DriftReport:
        return self.report(model, self.counts(model, fields), series_of(fields))

    def counts(self, model: Signature, fields: Fields) -> list[Array]:
        return counts_of(_baseline(model), fields["bins"])

    def report(
        self, model: Signature, counts: Sequence[Array], series: Counter[int] | None = None
    ) -> DriftReport:
        baseline, columns = _baseline(model), model.schema.fields
        is_corrected = model.estimation.corrects_drift
        lengths = sorted(series.values()) if series else []
        *each, overall = shifts(
            columns, baseline, counts, self.level, self.min_shift, is_corrected, lengths
        )
        named = dict(zip(model.schema.names, each, strict=True))
        drifted = sorted((n for n in named if named[n].drifted), key=lambda n: -named[n].shift)
        has_drifted = bool(drifted) or overall.drifted
        return DriftReport(drifted, int(counts[-1].sum()), named, overall, has_drifted=has_drifted)


def binned(baseline: Baseline, batch: Batch, some: slice, p_values: Array) -> Steps:
    """The field `bins`: where each of some rows falls in each of the baseline's parts.

    Of several series, the field `series` also has a number that tells them apart.
    """
    rows, fields = batch.rows[some], {}
    if baseline.stretches and isinstance(batch, SeriesBatch):
        rows = counted(baseline.stretches, batch, some)
        if batch.timeline.series.key:
            fields["series"] = batch.timeline.keys[batch.index[some]].view(np.int64)
    places = np.empty((len(rows), len(baseline.parts)), np.int32)
    places[:, -1] = baseline.overall.place(p_values)
    for place, bins in enumerate(baseline.columns):
        places[:, place] = bins.place(rows[:, place])
        yield
    if baseline.stretches:
        places[:, :-1][rows == UNCOUNTED] = -1
    return {"bins": places, **fields}


def series_of(fields: Fields, some: Array | slice = slice(None)) -> Counter[int]:
    """The rows of each series. Those of several pieces of the rows may be added."""
    return Counter(fields["series"][some].tolist() if "series" in fields else ())


def _baseline(model: Signature) -> Baseline:
    """A client sizes its requests by this, before any service has checked them."""
    if model.baseline is None:
        raise InputError(f"drift {Capability.DRIFT.value}")
    return model.baseline
