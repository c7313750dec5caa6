"""From rows to latents, and back."""

import numpy as np
from pydantic import Field

from vaeserve_model.data.signature import Signature
from vaeserve_model.data.windows import Windows
from vaeserve_model.inference.estimators.refinement import REFINE_DRAWS, refined
from vaeserve_model.inference.operations.base import Operation, Refine, RowOperation, Seed
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields


class Encode(RowOperation):
    route = "encode"
    refine: Refine = 0
    seed: Seed = 0

    def passes(self, model: Signature) -> int:
        return 1 + self.refine * REFINE_DRAWS

    def seconds(self, runtime: Runtime, draws: int) -> float:
        if self.refine:
            return super().seconds(runtime, draws)
        return draws * runtime.seconds_per_encoding

    def reply_values(self, model: Signature) -> int:
        latent = model.latent_dim
        return latent * (2 + latent * (model.posterior == "full"))

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        def encode(chunk: slice) -> Steps:
            x = runtime.feature_map.features(rows[chunk])
            q = yield from refined(runtime, x, self.refine, self.seed)
            mean, scale = q["mean"], q["scale"]
            if scale.ndim == 2:
                return {"mean": mean, "log_var": 2 * np.log(scale)}
            return {"mean": mean, "log_var": np.log(np.square(scale).sum(2)), "scale_tril": scale}

        return runtime.in_chunks(len(rows), REFINE_DRAWS if self.refine else 1, encode)


class Decode(Operation):
    route, takes = "decode", "z"
    parameters: bool = Field(False, description="Also give the likelihood's parameters.")

    def seconds(self, runtime: Runtime, draws: int) -> float:
        return super().seconds(runtime, draws * runtime.draws_per_decoding)

    def reply_values(self, model: Signature) -> int:
        width, parameters = model.schema.width, model.parameters.values()
        return width + self.parameters * sum(len(entries) or width for entries in parameters)

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        def decode(chunk: slice) -> Fields:
            fields = runtime.run("decode", z=rows[chunk])
            x = {"x": runtime.feature_map.rows(fields["x"])}
            return fields | x if self.parameters else x

        return runtime.in_chunks(len(rows), runtime.draws_per_decoding, decode)

    def series_steps(self, runtime: Runtime, windows: Windows, rows: Array) -> Steps:
        fields = yield from self.table_steps(runtime.alone, rows)
        return fields | {"x": windows.cells(fields["x"])}
