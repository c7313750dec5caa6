"""From latents to rows."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from vaeserve_model.data.signature import Signature
from vaeserve_model.operations.base import Operation
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

_MATRIX = {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}


@dataclass(frozen=True, eq=False)
class Decoding(Result):
    x: Annotated[
        Array, Output("The mean, with the likeliest label for a category.", ("column",), "cell")
    ]
    columns: Columns = None
    parameters: Annotated[
        dict[str, Array] | None,
        Output(
            "The likelihood's parameters, by name. GET /model names their entries.",
            when=lambda decode, _: decode.parameters,
            json_schema={"type": "object", "additionalProperties": _MATRIX},
        ),
    ] = None


class Decode(Operation[Decoding]):
    """The mean of p(x | z) for each z."""

    route, gives, takes, makes_rows = "decode", Decoding, "z", True
    requires = (Capability.DRAWING,)

    parameters: bool = Field(False, description="Also give the likelihood's parameters.")

    def passes(self, model: Signature) -> int:
        return cost.passes_to_decode(model)

    def reply_values(self, model: Signature) -> int:
        width, parameters = model.schema.width, model.parameters.values()
        return width + self.parameters * sum(len(entries) or width for entries in parameters)

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        fields = yield from self.modelled_rows(runtime, rows)
        return fields | {"x": runtime.schema.restored(fields["x"])}

    def modelled_rows(self, runtime: Runtime, z: Array) -> Steps:
        def decode(chunk: slice) -> Fields:
            fields = runtime.run("decode", z=z[chunk])
            x = {"x": runtime.feature_map.rows(fields["x"])}
            return fields | x if self.parameters else x

        return runtime.in_chunks(len(z), self.passes(runtime), decode)
