"""The work of `validate` that needs the networks: scoring every row, and explaining a few."""

import json
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.rows import Numbers
from vaeserve_model.data.signature import Signature
from vaeserve_model.kinds.table.forgiving import ForgivingRows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.operations.base import Operation, RowOperation
from vaeserve_model.operations.drift import binned
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.result import Result
from vaeserve_model.operations.validation.gate import Gate
from vaeserve_model.operations.validation.result import Validation
from vaeserve_model.operations.validation.tally import level_of
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


class Validate(RowOperation[Validation]):
    """One verdict on these rows, and an alert for each thing that is wrong in them."""

    route, gives, summarises = "validate", Validation, True

    level: float = Field(0.01, gt=0, lt=1, description="The `p_value` up to which a row alerts.")
    decimal: Annotated[
        Literal[".", ","] | SkipJsonSchema[None],
        Field(description="The decimal mark of numbers that come as text."),
    ] = None

    def reader(self, model: Signature) -> Numbers:
        if isinstance(model.schema, Tabular):
            return ForgivingRows(model.schema, self.decimal)
        return model.rows

    def passes(self, model: Signature) -> int:
        """Every row may alert."""
        return Elbo().passes(model) + Explain().passes(model)

    def reply_values(self, model: Signature) -> int:
        """A bin for each column, two bytes for its gap and its flaw, and one for each rule."""
        return 8 + (3 * len(model.schema.fields) + len(model.schema.rules)) // 2

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        fields = yield from self.screen(runtime, batch)
        return (yield from self.explain(runtime, batch, fields, np.flatnonzero(fields["alerts"])))

    def explain(self, runtime: Runtime, batch: Batch, fields: Fields, rows: Array) -> Steps:
        """The fields of `screen`, with the causes of some rows."""
        if not len(rows):
            return with_causes(fields, rows, None)
        explained = yield from runtime.in_chunks(
            len(rows), 1, lambda some: Explain().steps(runtime, batch.modelled(rows[some]))
        )
        return with_causes(fields, rows, explained)

    def screen(self, runtime: Runtime, batch: Batch) -> Steps:
        """All that a `Gate` needs of each row, but for the causes of those that alert."""
        return runtime.in_chunks(
            len(batch.rows), 1, lambda some: self._screen(runtime, batch, some)
        )

    def _screen(self, runtime: Runtime, batch: Batch, some: slice) -> Steps:
        assert runtime.p_values
        rows, schema, lowest = batch.rows[some], runtime.schema, runtime.p_values.lowest
        scores = yield from Elbo().answer(runtime, batch.modelled(some))
        p_values, flaws = scores["p_value"], runtime.flaws(rows)
        fields = {
            "alerts": (p_values <= level_of(schema, self.level, lowest)) | flaws.any(1),
            "row_p_value": p_values,
            "lowest_p_value": np.full(len(rows), lowest),
            "unusualness": unusualness(scores),
            "flaws": flaws,
            "gaps": np.isnan(rows[:, : len(schema.fields)]),
        }
        if runtime.baseline:
            fields |= yield from binned(runtime.baseline, batch, some, p_values)
        return fields

    def result(self, model: Signature, fields: Fields, notes: Notes) -> Validation:
        gate = Gate(model, self.level)
        return gate.verdict(gate.add(fields, notes, self.context))


class Screen(Validate):
    """Its first part alone, so that a service can charge for the second when its size is known."""

    def passes(self, model: Signature) -> int:
        return Elbo().passes(model)

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        return self.screen(runtime, batch)


class Explain(Operation[Result]):
    """The second part: the causes of modelled rows, each row's as a JSON list."""

    route, gives = "validate", Result

    def passes(self, model: Signature) -> int:
        return Elbo(explain=True).passes(model)

    def reply_values(self, model: Signature) -> int:
        return 100  # about the room that a row's clauses take

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        causes = yield from Elbo().causes(runtime, rows)
        texts = (json.dumps([[cause.column, cause.clause] for cause in own]) for own in causes)
        return {"causes": np.array([text.encode() for text in texts], object)}


def with_causes(fields: Fields, rows: Array, explained: Fields | None) -> Fields:
    """The fields of `Screen`, and what `Explain` gave for some of the rows."""
    causes = np.full(len(fields["alerts"]), b"", object)
    if explained:
        causes[rows] = explained["causes"]
    return fields | {"causes": causes}
