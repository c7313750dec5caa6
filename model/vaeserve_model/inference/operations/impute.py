"""Filling the gaps of rows."""

from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.data.series import Timeline
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.inference.estimators.candidates import chunk_cost, completions
from vaeserve_model.inference.estimators.first_imputation import averaged_fills
from vaeserve_model.inference.estimators.imputation import best_fills
from vaeserve_model.inference.operations.base import (
    Offset,
    RowOperation,
    Samples,
    Seed,
    require_candidates,
)
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array

FEWEST_CANDIDATES = 32


class Impute(RowOperation):
    route, echoes = "impute", True
    samples: Samples = None
    seed: Seed = 0
    draws: Annotated[int, Field(ge=1)] | SkipJsonSchema[None] = Field(
        None, description="Give this many random completions of each row, not the one best fill."
    )
    offset: Offset = 0

    @property
    def goes_by_place(self) -> bool:
        return bool(self.draws)

    def check(self, runtime: Runtime) -> None:
        super().check(runtime)
        if "impute" not in runtime.sessions:
            raise InputError("only a model of a table can impute: an image has no missing cells")
        if self.draws:
            require_candidates(runtime, "draws")

    def passes(self, model: Signature) -> int:
        if self.draws:
            return self.draws * self._candidates(model)
        return max(FEWEST_CANDIDATES, self._samples(model))

    def reply_values(self, model: Signature) -> int:
        return model.schema.width * (self.draws or 1)

    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        if self.draws:
            return self._drawn(runtime, rows, self.offset + np.arange(len(rows)))
        samples = self._samples(runtime)
        if runtime.manifest.format_version == 1:
            eps = runtime.draws(samples, self.seed)
            return runtime.in_chunks(
                len(rows), samples, lambda chunk: averaged_fills(runtime, rows[chunk], eps)
            )
        return runtime.in_chunks(
            len(rows),
            chunk_cost(self.passes(runtime)),
            lambda chunk: best_fills(runtime, rows[chunk], samples, self.seed),
        )

    def along(self, runtime: Runtime, timeline: Timeline, index: Array) -> Steps:
        """Each gap is filled from the window that has its row amid the steps that stand whole."""
        windows, table, rows = runtime.windows, runtime.alone, timeline.timed(index)
        assert windows
        x = rows[:, None].repeat(self.draws, 1) if self.draws else rows.copy()
        gaps = np.isnan(rows)
        gappy = np.flatnonzero(gaps.any(1))

        def fill(chunk: slice) -> Steps:
            some = index[gappy[chunk]]
            wider = windows.at(timeline, some, windows.middle)
            if self.draws:
                return self._drawn(table, wider, timeline.identities(some, self.offset))
            return self.table_steps(table, wider)

        if len(gappy):
            filled = (yield from runtime.in_chunks(len(gappy), self.draws or 1, fill))["x"]
            own = gaps[gappy, None] if self.draws else gaps[gappy]
            x[gappy] = np.where(own, windows.cells(filled, windows.middle), x[gappy])
        return {"x": x}

    def _samples(self, model: Signature) -> int:
        return self.samples or model.default_samples.impute

    def _candidates(self, model: Signature) -> int:
        """For one completion. To pick one takes fewer than to estimate a mean."""
        return max(FEWEST_CANDIDATES, self._samples(model) // 4)

    def _drawn(self, runtime: Runtime, rows: Array, places: Array) -> Steps:
        draws, count = self.draws or 1, self._candidates(runtime)
        x, gappy = rows[:, None].repeat(draws, 1), np.flatnonzero(np.isnan(rows).any(1))

        def complete(chunk: slice) -> Steps:
            among, turns = np.divmod(np.arange(chunk.start, chunk.stop), draws)
            pairs = zip(places[gappy[among]].tolist(), turns.tolist(), strict=True)
            streams = [stream(self.seed, 5, place, turn) for place, turn in pairs]
            return completions(runtime, rows[gappy[among]], streams, count)

        if len(gappy):
            cost = chunk_cost(count)
            made = yield from runtime.in_chunks(len(gappy) * draws, cost, complete)
            x[gappy] = made["x"].reshape(len(gappy), draws, -1)
        return {"x": x}
