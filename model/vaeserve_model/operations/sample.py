"""Drawing new rows."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.candidates import chunk_cost, completions
from vaeserve_model.estimators.conditions import CELL_DRAWS, TRIAL_CANDIDATES, require_possible
from vaeserve_model.operations.base import Offset, Operation, Seed
from vaeserve_model.operations.decode import Decode
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.draws import SampleNoise, stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True, eq=False)
class Samples(Result):
    x: Annotated[Array, Output("The rows.", ("column",), "cell")]
    z: Annotated[Array, Output("Their latents.", ("latent",))]
    seed: Annotated[int, Field(description="Gives the same rows again.")]
    columns: Columns = None


class Sample(Operation[Samples]):
    """New rows, drawn by z ~ p(z) and x ~ p(x | z)."""

    route, gives, takes, makes_rows = "sample", Samples, None, True

    n: int = Field(1, ge=1, description="How many rows to draw.")
    # JavaScript reads only 53 bits of a number exactly.
    seed: Seed = Field(default_factory=lambda: secrets.randbits(53), description="Default: fresh.")
    temperature: float = Field(1.0, ge=0, le=100, description="Scales the prior's spread.")
    mean: bool = Field(False, description="Give the decoder's mean, not a draw from p(x | z).")
    gaps: Annotated[bool, Capability.GAPS, Capability.COMPLETE] = Field(
        False, description="Leave gaps where the training rows tend to have them."
    )
    offset: Offset = 0

    @property
    def goes_by_place(self) -> bool:
        return True

    def passes(self, model: Signature) -> int:
        return cost.PASSES_A_MADE_UP_ROW + self.mean * cost.passes_to_decode(model) + self.gaps

    def blank_rows(self) -> Array:
        return np.empty((self.n, 0))

    def require_finite(self, fields: Fields) -> Fields:
        x = fields["x"]
        super().require_finite(fields | {"x": np.where(np.isnan(x), 0, x)} if self.gaps else fields)
        return fields

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        schema, wanted = runtime.schema, rows
        if rows.size:  # the given cells are those of a row with none before it
            modelled = schema.batch(rows[:1]).modelled(slice(1))
            wanted = np.broadcast_to(modelled, (len(rows), modelled.size))
        fields = yield from self.modelled_rows(runtime, wanted)
        return fields | {"x": self._keeping(rows, schema.restored(fields["x"]))}

    def modelled_rows(self, runtime: Runtime, rows: Array) -> Steps:
        fields = yield from self._drawn(runtime, rows)
        if self.mean:
            means = yield from Decode().modelled_rows(runtime, fields["z"])
            fields["x"] = self._keeping(rows, means["x"])
        if self.gaps and runtime.modelled.gappy:
            blank = yield from self._blanks(runtime, fields["x"])
            fields["x"] = np.where(blank["gaps"], np.nan, fields["x"])
        return fields

    def _drawn(self, runtime: Runtime, rows: Array) -> Steps:
        noise = SampleNoise(
            self.seed, self.offset, runtime.latent_dim, len(runtime.modelled.features)
        )
        temperature = np.array([self.temperature], np.float32)

        def sample(chunk: slice) -> Fields:
            normal, uniform = noise.take(chunk.stop - chunk.start)
            return runtime.run("sample", normal=normal, uniform=uniform, temperature=temperature)

        fields = yield from runtime.in_chunks(len(rows), 1, sample)
        return fields | {"x": runtime.modelled.codec.tidy(runtime.feature_map.rows(fields["x"]))}

    def _keeping(self, given: Array, x: Array) -> Array:
        return x

    def _blanks(self, runtime: Runtime, x: Array) -> Steps:
        gappy = runtime.modelled.gappy
        noise = SampleNoise(self.seed, self.offset, 0, len(gappy), branch=6)

        def blanks(chunk: slice) -> Fields:
            features, gaps = runtime.feature_map.features(x[chunk]), np.zeros(x[chunk].shape, bool)
            gaps[:, gappy] = runtime.run("gaps", x=features, chance=noise.take(len(gaps))[1])[
                "gaps"
            ]
            return {"gaps": gaps}

        return runtime.in_chunks(len(x), 1, blanks)


class SampleGiven(Sample):
    """New rows that have the given cells, with other cells that go with them.

    The rows that it takes are `n` copies of one, with the given cells and gaps elsewhere.
    """

    echoes, requires = True, (Capability.GAPS, Capability.COMPLETE)

    def rows_given(self, model: Signature, given: object, notes: Notes) -> Array:
        row = model.rows.from_cells(given, notes)
        notes.repeat(self.n)
        return np.broadcast_to(row, (self.n, model.schema.width))

    def check(self, runtime: Runtime) -> None:
        super().check(runtime)
        if self.temperature < 0.1:
            raise InputError("with `given`, option 'temperature' should be at least 0.1")

    def _requirements(self) -> Iterator[tuple[str, Capability]]:
        return (("option 'given'", capability) for capability in self.requires)

    def passes(self, model: Signature) -> int:
        drawing = cost.passes_to_complete(model, model.estimation.given_candidates)
        return drawing + super().passes(model)

    def fixed_passes(self, model: Signature) -> int:
        """To find out whether the condition can be met, had every cell been given."""
        return cost.passes_to_complete(model, TRIAL_CANDIDATES) + CELL_DRAWS * model.schema.width

    def _drawn(self, runtime: Runtime, rows: Array) -> Steps:
        count = runtime.estimation.given_candidates

        def complete(chunk: slice) -> Steps:
            places = range(self.offset + chunk.start, self.offset + chunk.stop)
            streams = [stream(self.seed, 5, place) for place in places]
            return completions(runtime, rows[chunk], streams, count, self.temperature)

        yield from require_possible(runtime, rows[0], self.temperature)
        return (yield from runtime.in_chunks(len(rows), chunk_cost(count), complete))

    def _keeping(self, given: Array, x: Array) -> Array:
        return np.where(np.isnan(given), x, given)
