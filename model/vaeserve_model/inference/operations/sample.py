"""Drawing new rows."""

import secrets

import numpy as np
from pydantic import Field

from vaeserve_model.data.notes import Notes
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.signature import Signature
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.data.windows import Windows
from vaeserve_model.errors import InputError
from vaeserve_model.inference.estimators.candidates import chunk_cost, completions
from vaeserve_model.inference.estimators.conditions import require_possible
from vaeserve_model.inference.operations.base import Offset, Operation, Seed, require_candidates
from vaeserve_model.inference.operations.coding import Decode
from vaeserve_model.runtime.draws import SampleNoise, stream
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields

CANDIDATES = 128  # of which a row that is drawn on a condition is one


class Sample(Operation):
    route, takes = "sample", None
    n: int = Field(1, ge=1, description="How many rows to draw.")
    # JavaScript reads only 53 bits of a number exactly.
    seed: Seed = Field(default_factory=lambda: secrets.randbits(53), description="Default: fresh.")
    temperature: float = Field(1.0, ge=0, le=100, description="Scales the prior's spread.")
    mean: bool = Field(False, description="Give the decoder's mean, not a draw from p(x | z).")
    gaps: bool = Field(False, description="Leave gaps where the training rows tend to have them.")
    offset: Offset = 0

    @property
    def goes_by_place(self) -> bool:
        return True

    def blank_rows(self) -> Array:
        return np.empty((self.n, 0))

    def check(self, runtime: Runtime) -> None:
        if self.gaps:
            require_candidates(runtime, "gaps")

    def reply_values(self, model: Signature) -> int:
        return model.schema.width + model.latent_dim

    def require_finite(self, fields: Fields) -> Fields:
        x = fields["x"]
        super().require_finite(fields | {"x": np.where(np.isnan(x), 0, x)} if self.gaps else fields)
        return fields

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        fields = yield from self._drawn(runtime, rows)
        if self.mean:
            means = yield from Decode().steps(runtime, fields["z"])
            fields["x"] = self._keeping(rows, means["x"])
        if self.gaps and "gaps" in runtime.sessions:
            blank = yield from self._blanks(runtime, fields["x"])
            fields["x"] = self._keeping(rows, np.where(blank["gaps"], np.nan, fields["x"]))
        return fields

    def series_steps(self, runtime: Runtime, windows: Windows, rows: Array) -> Steps:
        """The newest row of each of `n` independent windows."""
        wider = rows
        if rows.size:  # the given cells are those of a row with none before it
            alone = windows.at(windows.timeline(rows[:1]), np.arange(1))
            wider = np.broadcast_to(alone, (len(rows), alone.size))
        fields = yield from self.table_steps(runtime.alone, wider)
        return fields | {"x": self._keeping(rows, windows.cells(fields["x"]))}

    def _drawn(self, runtime: Runtime, rows: Array) -> Steps:
        noise = SampleNoise(
            self.seed, self.offset, runtime.latent_dim, len(runtime.schema.features)
        )
        temperature = np.array([self.temperature], np.float32)

        def sample(chunk: slice) -> Fields:
            normal, uniform = noise.take(chunk.stop - chunk.start)
            return runtime.run("sample", normal=normal, uniform=uniform, temperature=temperature)

        fields = yield from runtime.in_chunks(len(rows), 1, sample)
        return fields | {"x": runtime.rows.tidy(runtime.feature_map.rows(fields["x"]))}

    def _keeping(self, given: Array, x: Array) -> Array:
        return x

    def _blanks(self, runtime: Runtime, x: Array) -> Steps:
        assert isinstance(runtime.schema, TableSchema)
        gappy = runtime.schema.gappy
        noise = SampleNoise(self.seed, self.offset, 0, len(gappy), branch=6)

        def blanks(chunk: slice) -> Fields:
            features, gaps = runtime.feature_map.features(x[chunk]), np.zeros(x[chunk].shape, bool)
            gaps[:, gappy] = runtime.run("gaps", x=features, chance=noise.take(len(gaps))[1])[
                "gaps"
            ]
            return {"gaps": gaps}

        return runtime.in_chunks(len(x), 1, blanks)


class SampleGiven(Sample):
    """Its rows are `n` copies of one, with the given cells and gaps elsewhere."""

    echoes = True

    def rows_given(self, model: Signature, given: object, notes: Notes) -> Array:
        if not isinstance(model.rows, TableRows):
            raise InputError("option 'given' is for a model of a table")
        row = model.rows.from_cells(given, notes)
        notes.repeat(self.n)
        return np.broadcast_to(row, (self.n, model.schema.width))

    def check(self, runtime: Runtime) -> None:
        require_candidates(runtime, "given")
        if self.temperature < 0.1:
            raise InputError("with `given`, option 'temperature' should be at least 0.1")

    def passes(self, model: Signature) -> int:
        return CANDIDATES

    def _drawn(self, runtime: Runtime, rows: Array) -> Steps:
        def complete(chunk: slice) -> Steps:
            places = range(self.offset + chunk.start, self.offset + chunk.stop)
            streams = [stream(self.seed, 5, place) for place in places]
            return completions(runtime, rows[chunk], streams, CANDIDATES, self.temperature)

        yield from require_possible(runtime, rows[0], self.temperature)
        return (yield from runtime.in_chunks(len(rows), chunk_cost(CANDIDATES), complete))

    def _keeping(self, given: Array, x: Array) -> Array:
        return np.where(np.isnan(given), x, given)
