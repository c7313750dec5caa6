"""Filling the gaps of rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch, Restored
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, warn
from vaeserve_model.estimators.candidates import chunk_cost
from vaeserve_model.estimators.imputation import best_fills, random_fills
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.absent_steps import renumber, with_absent_steps
from vaeserve_model.operations.base import Offset, RowOperation, Samples, Seed
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

COPIES_A_FILL = 100  # the rows with no gap that are charged as one with gaps
PASSES_A_GAP, PASSES_A_PATH = 128, 2  # in one column of a series, for its fill and for each draw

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
    fill_times: Annotated[bool, Capability.HISTORY] = Field(
        False, description="For a series: add a row for each step that it skips, and fill that too."
    )

    @property
    def goes_by_place(self) -> bool:
        return bool(self.draws)

    def passes(self, model: Signature) -> int:
        passes = (self.draws or 1) * cost.passes_to_complete(model, self._candidates(model))
        if isinstance(schema := model.schema, SeriesKind) and schema.series.fills:
            courses = sum(map(len, schema.series.fills.courses.values()))
            passes += courses * (PASSES_A_GAP + (self.draws or 0) * PASSES_A_PATH)
        return passes

    def require_finite(self, fields: Fields) -> Fields:
        super().require_finite({"x": np.where(np.isnan(fields["x"]), 0, fields["x"])})
        return fields

    def result(self, model: Signature, fields: Fields, notes: Notes) -> Imputation:
        if warning := unkept_warning(unkept_rules(model, fields["x"])):
            warn(warning)
        return super().result(model, fields, notes)

    def rows_charged(self, rows: Array) -> int:
        """A row with no gap is only copied, and one of the `context` is only looked through."""
        gappy = int(np.isnan(rows[self.context :]).any(1).sum())
        whole = min(len(rows) - self.context, gappy + 1 + len(rows) // COPIES_A_FILL)
        return max(1, whole) + self.context // COPIES_A_FILL

    def reply_values(self, model: Signature) -> int:
        return model.schema.width * (self.draws or 1)

    def restored(
        self, model: Signature, rows: Array, notes: Notes, most: int | None = None
    ) -> Restored:
        """For `fill_times`: the rows to fill, which whoever has read them asks for first."""
        if not isinstance(schema := model.schema, SeriesKind):
            raise InputError(f"option 'fill_times' {Capability.HISTORY.value}")
        timeline = schema.batch(rows, self.context).timeline
        restored = with_absent_steps(timeline, schema.columns, self.context, most)
        renumber(notes, restored, schema.columns)
        return restored

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        x = (yield from self.from_other_rows(batch))["x"]
        each = x if self.draws else x[:, None]
        gappy = np.flatnonzero(np.isnan(each[:, 0]).any(1))
        if len(gappy):
            yield from self._by_networks(runtime, batch, gappy, each)
        return {"x": x}

    def from_other_rows(self, batch: Batch) -> Steps:
        """The fills that need no network, and NaN for the rest."""
        x = batch.to_fill()[:, None]
        x = x.repeat(self.draws, 1) if self.draws else x
        yield from batch.fill(x, self.seed, self.draws or 0)
        return {"x": x if self.draws else x[:, 0]}

    def _by_networks(self, runtime: Runtime, batch: Batch, gappy: Array, x: Array) -> Steps:
        """Fill some rows of [rows, draws or 1, columns] in place, a few draws at a time."""
        adapter, schema, count = runtime.adapter, runtime.schema, self._candidates(runtime)
        around, centre = (
            adapter.around or type(batch).modelled,
            adapter.centre or type(schema).restored,
        )

        def fill(chunk: slice) -> Steps:
            among, turns = np.divmod(np.arange(chunk.start, chunk.stop), x.shape[1])
            modelled = around(batch, gappy[among[0] : among[-1] + 1])[among - among[0]]
            some = gappy[among]
            if self.draws:
                pairs = zip(
                    batch.identities(some, self.offset).tolist(), turns.tolist(), strict=True
                )
                streams = [stream(self.seed, 5, place, turn) for place, turn in pairs]
                filled = yield from random_fills(runtime, modelled, streams, count)
            else:
                estimator = adapter.best_fills or best_fills
                filled = yield from estimator(runtime, modelled, self._samples(runtime), self.seed)
            rows = x[some, turns]
            made = _with_blanks(runtime, rows, centre(schema, filled["x"]))
            x[some, turns] = np.where(np.isnan(rows), made, rows)
            return {}

        return runtime.in_chunks(
            len(gappy) * x.shape[1], chunk_cost(count) if self.draws else 1, fill
        )

    def _samples(self, model: Signature) -> int:
        return self.samples or model.default_samples.impute

    def _candidates(self, model: Signature) -> int:
        """For one fill. To pick a random one takes fewer than to estimate the best."""
        samples = self._samples(model)
        return max(model.estimation.fewest_candidates, samples // 4 if self.draws else samples)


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
        x[keeper.blanks.in_fills(x, ~np.isnan(rows))] = np.nan
    return x
