"""From rows to latents."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from vaeserve_model.data.signature import Signature
from vaeserve_model.estimators.refinement import refined
from vaeserve_model.operations.base import Refine, RowOperation, Seed
from vaeserve_model.operations.result import Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


@dataclass(frozen=True, eq=False)
class Encoding(Result):
    mean: Annotated[
        Array,
        Output(
            "The posterior's mean: the row's embedding. With a backbone, over all its patches.",
            ("latent",),
        ),
    ]
    log_var: Annotated[Array, Output("ln of each latent's variance.", ("latent",))]
    scale_tril: Annotated[
        Array | None,
        Output(
            "For a full posterior: L, where the covariance is L Lᵀ.",
            ("latent", "latent"),
            when=lambda _, model: model.posterior == "full",
        ),
    ] = None


class Encode(RowOperation[Encoding]):
    """The posterior q(z | x) of each row."""

    route, gives = "encode", Encoding

    refine: Refine = 0
    seed: Seed = 0

    def passes(self, model: Signature) -> int:
        return 1 + cost.passes_to_features(model) + cost.passes_to_refine(model, self.refine)

    def seconds(self, runtime: Runtime, passes: int) -> float:
        if self.refine:
            return super().seconds(runtime, passes)
        return passes * runtime.seconds_per_encoding

    def answer(self, runtime: Runtime, modelled: Array) -> Steps:
        def encode(chunk: slice) -> Steps:
            x = runtime.feature_map.features(modelled[chunk])
            q = yield from refined(runtime, x, self.refine, self.seed)
            mean, scale = q["mean"], q["scale"]
            if scale.ndim == 2:
                return {"mean": mean, "log_var": 2 * np.log(scale)}
            return {"mean": mean, "log_var": np.log(np.square(scale).sum(2)), "scale_tril": scale}

        draws = runtime.estimation.refine_draws if self.refine else 1
        return runtime.in_chunks(len(modelled), draws, encode)
