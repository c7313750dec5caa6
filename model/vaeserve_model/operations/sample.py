"""Drawing new rows."""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.candidates import chunk_cost, completions
from vaeserve_model.estimators.conditions import (
    CELL_DRAWS,
    TRIAL_CANDIDATES,
    possible_condition,
    require_possible_cells,
)
from vaeserve_model.estimators.redrawing import Redrawing, gaps_in
from vaeserve_model.fields.number import Numeric
from vaeserve_model.kinds.table.whole_rows import WholeRows
from vaeserve_model.operations.base import Offset, Operation, Seed
from vaeserve_model.operations.decode import Decode
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.rules.keeping import Keeper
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
    """New rows, drawn by z ~ p(z) and x ~ p(x | z), that keep the model's rules."""

    route, gives, takes, makes_rows = "sample", Samples, None, True
    requires: ClassVar[tuple[Capability, ...]] = (Capability.DRAWING,)
    spare_rows: ClassVar[int] = 64  # whose draws a request may use too, if its own are unlucky

    n: int = Field(1, ge=1, description="How many rows to draw.")
    # JavaScript reads only 53 bits of a number exactly.
    seed: Seed = Field(default_factory=lambda: secrets.randbits(53), description="Default: fresh.")
    temperature: float = Field(1.0, ge=0, le=100, description="Scales the prior's spread.")
    mean: bool = Field(False, description="Give the decoder's mean, not a draw from p(x | z).")
    gaps: Annotated[bool | SkipJsonSchema[None], Capability.GAPS, Capability.COMPLETE] = Field(
        None, description="Leave gaps where the training rows have them. Default: yes, for a table."
    )
    offset: Offset = 0

    @property
    def goes_by_place(self) -> bool:
        return True

    def passes(self, model: Signature) -> int:
        means = self.mean * cost.passes_to_decode(model)
        return self._draws_a_row(model) * self._passes_a_draw(model) + means

    def fixed_passes(self, model: Signature) -> int:
        spare = self.spare_rows * self._draws_a_row(model) if self._keeper(model) else 0
        return spare * self._passes_a_draw(model)

    def whole_rows(self, model: Signature) -> WholeRows | None:
        return WholeRows.of(model.schema, self.seed, self.offset, self._wants_gaps(model))

    def blank_rows(self) -> Array:
        return np.empty((self.n, 0))

    def require_finite(self, fields: Fields) -> Fields:
        super().require_finite(fields | {"x": np.where(np.isnan(fields["x"]), 0, fields["x"])})
        return fields

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        schema, wanted = runtime.schema, rows
        if rows.size:  # the given cells are those of a row with none before it
            require_possible_cells(schema.fields, rows[0])
            modelled = schema.batch(rows[:1]).modelled(slice(1))
            wanted = np.broadcast_to(modelled, (len(rows), modelled.size))
        fields = yield from self.modelled_rows(runtime, wanted)
        return fields | {"x": self._keeping(rows, schema.restored(fields["x"]))}

    def modelled_rows(self, runtime: Runtime, rows: Array) -> Steps:
        if keeper := self._keeper(runtime):
            fields = yield from self._kept(runtime, keeper, rows)
        else:
            fields = yield from self._unruled(runtime, rows)
        x = fields["x"]
        x[np.isnan(x)] = np.inf  # NaN is for a gap, so a draw that failed becomes infinite
        if "gaps" in fields:
            x[fields.pop("gaps")] = np.nan
        return fields

    def _unruled(self, runtime: Runtime, rows: Array) -> Steps:
        fields = yield from self._drawn(runtime, rows)
        if self.mean:
            means = yield from Decode().modelled_rows(runtime, fields["z"])
            fields["x"] = self._keeping(rows, means["x"])
        if self._has_gaps(runtime):
            x, width = fields["x"], len(runtime.modelled.gappy)
            noise = SampleNoise(self.seed, self.offset, 0, width, branch=6)
            fields |= yield from runtime.in_chunks(
                len(x), 1, lambda some: gaps_in(runtime, x[some], noise.take(len(x[some]))[1])
            )
        return fields

    def _kept(self, runtime: Runtime, keeper: Keeper, rows: Array) -> Steps:
        given = np.full(runtime.schema.width, np.nan)
        if rows.size:
            given = yield from possible_condition(runtime, rows[0], self.temperature)
        draws = (self.spare_rows + len(rows)) * self._draws_a_row(runtime)
        redrawing = Redrawing(
            runtime, keeper, given, self.seed, self.temperature, self._has_gaps(runtime), draws
        )
        fields = yield from redrawing.rows(self.offset, len(rows))
        if self.mean:
            means = yield from Decode().modelled_rows(runtime, fields["z"])
            fields |= redrawing.nearest_kept(means["x"], fields)
        return fields

    def _keeper(self, model: Signature) -> Keeper | None:
        return model.schema.keeper

    def _wants_gaps(self, model: Signature) -> bool:
        return model.estimation.sample_gaps if self.gaps is None else self.gaps

    def _has_gaps(self, model: Signature) -> bool:
        return self._wants_gaps(model) and bool(model.modelled.gappy)

    def _passes_a_draw(self, model: Signature) -> int:
        return cost.PASSES_A_MADE_UP_ROW + self._has_gaps(model) + bool(self._keeper(model))

    def _draws_a_row(self, model: Signature) -> int:
        """Those that are charged. A request that needs more, beside its spare ones, is refused."""
        if not self._keeper(model):
            return 1
        usual = math.ceil(1.5 * model.estimation.draws_a_sample)
        return usual if 0.5 <= self.temperature <= 1 else 4 * usual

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


class SampleGiven(Sample):
    """New rows that have the given cells, with other cells that go with them.

    The rows that it takes are `n` copies of one, with the given cells and gaps elsewhere.
    """

    echoes, requires = True, (Capability.DRAWING, Capability.GAPS, Capability.COMPLETE)
    spare_rows = 16

    def rows_given(self, model: Signature, given: object, notes: Notes) -> Array:
        row = model.rows.from_cells(given, notes)
        for place, field in enumerate(model.schema.fields):
            if isinstance(field, Numeric) and (0, place) in notes.verbatim:  # 108 becomes $108.00
                notes.verbatim[0, place] = field.unrounded().write(row[[place]])[0]
        notes.repeat(self.n)
        return np.broadcast_to(row, (self.n, model.schema.width))

    def check(self, runtime: Runtime) -> None:
        super().check(runtime)
        if self.temperature < 0.1:
            raise InputError("with `given`, option 'temperature' should be at least 0.1")

    def _requirements(self) -> Iterator[tuple[str, Capability]]:
        return (("option 'given'", capability) for capability in self.requires)

    def _passes_a_draw(self, model: Signature) -> int:
        drawing = cost.passes_to_complete(model, model.estimation.given_candidates)
        return drawing + super()._passes_a_draw(model)

    def _draws_a_row(self, model: Signature) -> int:
        """Each has many candidates, of which one need keep the rules."""
        return 2 + int(model.estimation.draws_a_sample / 8) if self._keeper(model) else 1

    def fixed_passes(self, model: Signature) -> int:
        """To find out whether the condition can be met, had every cell been given."""
        trial = cost.passes_to_complete(model, TRIAL_CANDIDATES) + CELL_DRAWS * model.schema.width
        return trial + super().fixed_passes(model)

    def _drawn(self, runtime: Runtime, rows: Array) -> Steps:
        count = runtime.estimation.given_candidates

        def complete(chunk: slice) -> Steps:
            places = range(self.offset + chunk.start, self.offset + chunk.stop)
            streams = [stream(self.seed, 5, place) for place in places]
            return completions(runtime, rows[chunk], streams, count, self.temperature)

        yield from possible_condition(runtime, rows[0], self.temperature)
        return (yield from runtime.in_chunks(len(rows), chunk_cost(count), complete))

    def _keeping(self, given: Array, x: Array) -> Array:
        return np.where(np.isnan(given), x, given)
