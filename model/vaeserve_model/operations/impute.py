"""Filling the gaps of rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import warn
from vaeserve_model.estimators.candidates import chunk_cost
from vaeserve_model.estimators.imputation import best_fills, random_fills
from vaeserve_model.operations.base import Offset, RowOperation, Samples, Seed
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

COPIES_A_FILL = 100  # the rows with no gap that are charged as one with gaps

_ROW = {"type": "array", "items": {"type": ["number", "string", "boolean", "null"]}}
_ROW_OR_DRAWS = {"anyOf": [_ROW, {"type": "array", "items": _ROW}]}


@dataclass(frozen=True, eq=False)
class Imputation(Result):
    x: Annotated[
        Array,
        Output(
            "The rows, with every other cell untouched. With `draws`, a list for each.",
            ("column",),
            "cell",
            json_schema={"type": "array", "items": _ROW_OR_DRAWS},
        ),
    ]
    columns: Columns = None


class Impute(RowOperation[Imputation]):
    """Each row with its missing cells filled, but for those that a rule says are blank.

    With `draws`, that many random completions of each row: rows × draws × columns.
    """

    route, gives, echoes = "impute", Imputation, True
    requires = (Capability.GAPS,)

    samples: Samples = None
    seed: Seed = 0
    draws: Annotated[Annotated[int, Field(ge=1)] | SkipJsonSchema[None], Capability.COMPLETE] = (
        Field(
            None,
            description="Give this many random completions of each row, not the one best fill.",
        )
    )
    offset: Offset = 0

    @property
    def goes_by_place(self) -> bool:
        return bool(self.draws)

    def passes(self, model: Signature) -> int:
        return (self.draws or 1) * cost.passes_to_complete(model, self._candidates(model))

    def require_finite(self, fields: Fields) -> Fields:
        super().require_finite({"x": np.where(np.isnan(fields["x"]), 0, fields["x"])})
        return fields

    def result(self, model: Signature, fields: Fields, notes: Notes) -> Imputation:
        if warning := unkept_warning(unkept_rules(model, fields["x"])):
            warn(warning)
        return super().result(model, fields, notes)

    def rows_charged(self, rows: Array) -> int:
        """A row with no gap is only copied."""
        gappy = int(np.isnan(rows).any(1).sum())
        return min(super().rows_charged(rows), gappy + 1 + len(rows) // COPIES_A_FILL)

    def reply_values(self, model: Signature) -> int:
        return model.schema.width * (self.draws or 1)

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        rows = batch.to_fill()
        gaps = np.isnan(rows)
        gappy = np.flatnonzero(gaps.any(1))
        x, gaps = (
            (rows[:, None].repeat(self.draws, 1), gaps[:, None]) if self.draws else (rows, gaps)
        )

        def fill(chunk: slice) -> Steps:
            some = gappy[chunk]
            if self.draws:
                places = batch.identities(some, self.offset)
                filled = yield from self._drawn(runtime, batch.around(some), places, self.draws)
            else:
                estimator, samples = (
                    runtime.adapter.best_fills or best_fills,
                    self._samples(runtime),
                )
                filled = yield from estimator(runtime, batch.around(some), samples, self.seed)
            return {"x": _with_blanks(runtime, rows[some], batch.centre(filled["x"]))}

        if len(gappy):
            filled = yield from runtime.in_chunks(len(gappy), self.draws or 1, fill)
            x[gappy] = np.where(gaps[gappy], filled["x"], x[gappy])
        return {"x": x}

    def _samples(self, model: Signature) -> int:
        return self.samples or model.default_samples.impute

    def _candidates(self, model: Signature) -> int:
        """For one fill. To pick a random one takes fewer than to estimate the best."""
        samples = self._samples(model)
        return max(model.estimation.fewest_candidates, samples // 4 if self.draws else samples)

    def _drawn(self, runtime: Runtime, rows: Array, places: Array, draws: int) -> Steps:
        count = self._candidates(runtime)

        def complete(chunk: slice) -> Steps:
            among, turns = np.divmod(np.arange(chunk.start, chunk.stop), draws)
            pairs = zip(places[among].tolist(), turns.tolist(), strict=True)
            streams = [stream(self.seed, 5, place, turn) for place, turn in pairs]
            return random_fills(runtime, rows[among], streams, count)

        made = yield from runtime.in_chunks(len(rows) * draws, chunk_cost(count), complete)
        return {"x": made["x"].reshape(len(rows), draws, -1)}


def unkept_rules(model: Signature, filled: Array) -> Counter[str]:
    """How many rows still break each rule, in any of their completions."""
    if not (keeper := model.schema.keeper) or not len(filled):
        return Counter()
    broken = keeper.broken(filled.reshape(-1, model.schema.width))
    counts = broken.reshape(len(filled), -1, len(keeper.rules)).any(1).sum(0).tolist()
    return +Counter({rule.line: count for rule, count in zip(keeper.rules, counts, strict=True)})


def unkept_warning(counts: Counter[str]) -> str:
    listed = "; ".join(f"{rule} in {count:,}" for rule, count in counts.most_common(3))
    return listed and f"some rows have known cells that break a rule, which no fill mends: {listed}"


def _with_blanks(runtime: Runtime, rows: Array, filled: Array) -> Array:
    """NaN is for a cell that stays blank, so a fill that failed becomes infinite."""
    x = np.where(np.isnan(filled), np.inf, filled)
    if keeper := runtime.schema.keeper:
        flat = x.reshape(-1, rows.shape[1])
        flat[keeper.blanks.in_fills(flat, ~np.isnan(rows).repeat(len(flat) // len(rows), 0))] = (
            np.nan
        )
        return flat.reshape(x.shape)
    return x
