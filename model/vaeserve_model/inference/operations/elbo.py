"""How likely rows are."""

import numpy as np
from pydantic import Field

from vaeserve_model.data.signature import Signature
from vaeserve_model.inference.estimators.anomaly import anomaly_parts, combined
from vaeserve_model.inference.estimators.bounds import bounds
from vaeserve_model.inference.estimators.refinement import REFINE_DRAWS, refined
from vaeserve_model.inference.estimators.surprise import has_usual_surprise, improbability
from vaeserve_model.inference.operations.base import Operation, Refine, Samples, Seed
from vaeserve_model.runtime.runtime import DEFAULT_SAMPLES, Runtime, Steps
from vaeserve_model.types import Array, Fields


class Elbo(Operation):
    route = "elbo"
    samples: Samples = DEFAULT_SAMPLES
    seed: Seed = 0
    per_feature: bool = Field(
        False, description="Also give each feature's part of `reconstruction`."
    )
    explain: bool = Field(False, description="Also give each feature's `surprise`.")
    refine: Refine = 0

    def passes(self, model: Signature) -> int:
        passes = 1 + (model.schema.width + 1) * (self.explain and model.schema.has_gaps)
        return self.samples * passes + self.refine * REFINE_DRAWS

    def reply_values(self, model: Signature) -> int:
        return 6 + model.schema.width * (self.per_feature + self.explain)

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        draws = max(self.samples, REFINE_DRAWS * bool(self.refine))
        return runtime.in_chunks(len(rows), draws, lambda chunk: self._score(runtime, rows[chunk]))

    def _score(self, runtime: Runtime, x: Array) -> Steps:
        eps, calibration = runtime.draws(self.samples, self.seed), runtime.manifest.calibration
        features = runtime.feature_map.features(x)
        q = (yield from refined(runtime, features, self.refine, self.seed)) if self.refine else None
        fields = yield from bounds(runtime, features, eps, q)
        self._keep_diagnostics(fields)
        per_feature = runtime.feature_map.by_column(fields.pop("per_feature"))
        if scale := runtime.manifest.anomaly:
            parts = yield from anomaly_parts(runtime, features, eps, fields["elbo"])
            score = combined(parts, scale.parts)
            fields |= {"p_value": runtime.p_value(-score), "anomaly_score": score}
        elif calibration:
            fields["p_value"] = runtime.p_value(fields["elbo"])
        if self.per_feature:
            fields["per_feature"] = per_feature
        if self.explain:
            surprise = -per_feature
            if runtime.schema.has_gaps:
                surprise = (yield from improbability(runtime, x, eps))["surprise"]
            if calibration:
                usual = np.array(calibration.usual_surprise, np.float32)
                surprise = surprise - usual * has_usual_surprise(runtime, x)
            fields["surprise"] = np.where(np.isnan(x), 0, surprise)
        return fields

    def _keep_diagnostics(self, fields: Fields) -> None:
        del fields["log_effective_samples"]


class Diagnose(Elbo):
    """`Elbo`, and how many independent draws its importance weights are worth."""

    def _keep_diagnostics(self, fields: Fields) -> None:
        fields["effective_samples"] = np.exp(fields.pop("log_effective_samples")).clip(
            1, self.samples
        )
