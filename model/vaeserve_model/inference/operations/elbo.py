"""How likely rows are."""

import numpy as np
from pydantic import Field

from vaeserve_model.data.signature import Signature
from vaeserve_model.inference.estimators.anomaly import anomaly
from vaeserve_model.inference.estimators.bounds import LOWEST, bounds, estimates, saturated
from vaeserve_model.inference.estimators.refinement import REFINE_DRAWS, refined
from vaeserve_model.inference.estimators.surprise import (
    picture_surprise,
    suspects_of,
    table_surprise,
)
from vaeserve_model.inference.operations.base import Refine, RowOperation, Samples, Seed
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields


class Elbo(RowOperation):
    route = "elbo"
    samples: Samples = None
    seed: Seed = 0
    per_feature: bool = Field(
        False, description="Also give each feature's part of `reconstruction`."
    )
    explain: bool = Field(False, description="Also give each feature's `surprise`.")
    refine: Refine = 0

    def sample_count(self, model: Signature) -> int:
        return self.samples or model.default_samples.elbo

    def passes(self, model: Signature) -> int:
        # A client, which does not know the bundle's format, allows for the dearest.
        suspects = suspects_of(model) if isinstance(model, Runtime) else model.schema.width
        passes = 1 + (suspects + 1) * (self.explain and model.schema.has_gaps)
        return self.sample_count(model) * passes + self.refine * REFINE_DRAWS

    def reply_values(self, model: Signature) -> int:
        return 6 + model.schema.width * (self.per_feature + self.explain)

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        draws = max(self.sample_count(runtime), REFINE_DRAWS * bool(self.refine))
        draws = max(draws, runtime.draws_per_alarm)  # the alarm reuses the memory of the draws
        return runtime.in_chunks(len(rows), draws, lambda chunk: self._score(runtime, rows[chunk]))

    def _score(self, runtime: Runtime, x: Array) -> Steps:
        eps, p_values = runtime.draws(self.sample_count(runtime), self.seed), runtime.p_values
        features = runtime.feature_map.features(x)
        is_plain = not (self.per_feature or self.explain or self.refine)
        if is_plain and "elbo" in runtime.sessions and len(eps) <= runtime.chunk_draws:
            outputs = runtime.run("elbo", x=features, eps=eps)
            score: Array | None
            fields, score = estimates(outputs, len(eps)), outputs["anomaly_score"]
        else:
            fields = yield from self._in_several_runs(runtime, x, features, eps)
            score = fields.pop("anomaly_score", None)
        self._keep_diagnostics(fields, len(eps))
        by_column = {
            name: fields.pop(name) for name in ("per_feature", "surprise") if name in fields
        }
        if score is not None:
            score = saturated(score, -LOWEST)
            fields |= {"p_value": p_values.of(-score)} if p_values else {}
            fields["anomaly_score"] = score
        elif p_values:
            fields["p_value"] = p_values.of(fields["elbo"])
        return fields | by_column

    def _in_several_runs(self, runtime: Runtime, x: Array, features: Array, eps: Array) -> Steps:
        q = (yield from refined(runtime, features, self.refine, self.seed)) if self.refine else None
        fields = yield from bounds(runtime, features, eps, q)
        if "anomaly" in runtime.sessions:
            found = yield from anomaly(runtime, features, eps, None if self.refine else fields)
            fields["anomaly_score"] = found["anomaly_score"]
        per_feature = runtime.feature_map.by_column(fields.pop("per_feature"))
        if self.per_feature:
            fields["per_feature"] = per_feature
        if self.explain and runtime.schema.has_gaps:
            fields |= yield from table_surprise(runtime, x, eps, self.seed)
        elif self.explain:
            fields["surprise"] = picture_surprise(runtime, x, per_feature)
        return fields

    def _keep_diagnostics(self, fields: Fields, draws: int) -> None:
        del fields["log_effective_samples"]


class Diagnose(Elbo):
    """`Elbo`, and how many independent draws its importance weights are worth."""

    def _keep_diagnostics(self, fields: Fields, draws: int) -> None:
        fields["effective_samples"] = np.exp(fields.pop("log_effective_samples")).clip(1, draws)
