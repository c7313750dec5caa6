"""Which columns have shifted since training."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from vaeserve_model.data.bins import Baseline
from vaeserve_model.data.series import Timeline
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.inference.estimators.drift import DriftReport, counts_of, drift_report
from vaeserve_model.inference.operations.base import RowOperation
from vaeserve_model.inference.operations.elbo import Elbo
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields


class Drift(RowOperation):
    """Its steps only put each row into its bins, so that rows may be cut up and joined freely."""

    route = "drift"
    level: float = Field(
        0.01, gt=0, lt=1, description="The chance of any false alarm, over all columns together."
    )
    min_shift: float = Field(
        0.05, ge=0, le=1, description="A smaller shift is no drift, however certain it is."
    )

    def check(self, runtime: Runtime) -> None:
        super().check(runtime)
        _baseline(runtime)

    def passes(self, model: Signature) -> int:
        return Elbo().passes(model)

    def reply_values(self, model: Signature) -> int:
        return len(_baseline(model).parts)

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        return _placed(runtime, rows, (yield from Elbo().table_steps(runtime, rows)))

    def along(self, runtime: Runtime, timeline: Timeline, index: Array) -> Steps:
        scores = yield from Elbo().along(runtime, timeline, index)
        return _placed(runtime, timeline.rows[index], scores)

    def counts(self, model: Signature, fields: Fields) -> list[Array]:
        return counts_of(_baseline(model), fields["bins"])

    def report(self, model: Signature, counts: Sequence[Array]) -> DriftReport:
        return drift_report(model.schema, _baseline(model), counts, self.level, self.min_shift)


def _placed(runtime: Runtime, rows: Array, scores: Fields) -> Fields:
    baseline = _baseline(runtime)
    places = np.empty((len(rows), len(baseline.parts)), np.int32)
    places[:, -1] = baseline.overall.place(scores["p_value"])
    for place, bins in enumerate(baseline.columns):
        places[:, place] = bins.place(rows[:, place])
    return {"bins": places}


def _baseline(model: Signature) -> Baseline:
    if model.baseline is None:
        raise InputError("drift needs a bundle of format 2; train the model again")
    return model.baseline
