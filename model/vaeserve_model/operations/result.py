"""How an operation declares its result.

A result is a dataclass whose attributes are named as the fields of the HTTP reply. Those that have
an entry for each row are annotated with an `Output`. The Python API returns the class itself, and
OpenAPI, the protocol's metadata and data frames are made from its annotations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Protocol, get_type_hints

import numpy as np
from pydantic import Field
from pydantic_core import CoreSchema, core_schema

from vaeserve_model.data.signature import Signature
from vaeserve_model.types import Array, Json

Columns = Annotated[
    list[str] | None, Field(description="A table's columns, in the order of each row.")
]
_JSON_TYPES = {
    "int32": "integer",
    "text": "string",
    "cell": ["number", "string", "boolean", "null"],
}


@dataclass(frozen=True)
class Output:
    """An array with one entry for each row."""

    meaning: str
    axes: tuple[Literal["column", "latent", "surprise"], ...] = ()  # of one row's entry
    holds: Literal["float32", "float64", "int32", "text", "cell"] = "float32"
    when: Callable[[Any, Signature], bool] | None = None  # given the operation and the model
    json_schema: Json | None = None  # if the axes do not say it all

    def empty(self, model: Signature) -> Array:
        """An array of its type and shape, with no rows."""
        sizes = {
            "column": (model.schema.width,),
            "latent": (model.latent_dim,),
            "surprise": model.schema.surprise_shape,
        }
        dtype: Any = {"text": np.str_, "cell": model.schema.dtype}.get(self.holds, self.holds)
        empty: Array = np.empty((0, *(size for axis in self.axes for size in sizes[axis])), dtype)
        return empty

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.any_schema()

    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        nested: Json = {"type": _JSON_TYPES.get(self.holds, "number")}
        for axis in (*self.axes, "row"):
            if axis == "surprise":  # a map has one more axis
                nested = {"anyOf": [nested, {"type": "array", "items": nested}]}
            nested = {"type": "array", "items": nested}
        return (self.json_schema or nested) | {"description": self.meaning}


class Origin(Protocol):
    """What a result keeps of its call, so that it can become a data frame."""

    def frame_of(self, result: "Result", library: str | None) -> Any: ...


class Result:
    # Not in the instance's dict, which holds the fields of the reply and nothing else.
    __slots__ = ("_origin",)
    _origin: Origin

    def to_frame(self) -> Any:
        """A data frame: of polars if one of polars was given, and otherwise of pandas."""
        return self._origin.frame_of(self, None)

    def to_pandas(self) -> Any:
        return self._origin.frame_of(self, "pandas")

    def to_polars(self) -> Any:
        return self._origin.frame_of(self, "polars")

    def _lines(self) -> tuple[str, list[dict[str, Any]]] | None:
        """For a result that is not by row: the name of its frame's index, and the frame's lines."""
        return None

    def _columns(self) -> dict[str, tuple[list[Any], str]] | None:
        """For a result whose frame has no index: each column's values, and Arrow's type of them."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_origin": self._origin} if hasattr(self, "_origin") else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            object.__setattr__(self, name, value)  # results are frozen


@cache
def outputs_of(result: type) -> dict[str, Output]:
    return {
        name: note
        for name, hint in get_type_hints(result, include_extras=True).items()
        for note in getattr(hint, "__metadata__", ())
        if isinstance(note, Output)
    }


@cache
def by_column(result: type) -> frozenset[str]:
    """The outputs that have a value for each of the user's columns."""
    outputs = outputs_of(result).items()
    return frozenset(name for name, own in outputs if {"column", "surprise"} & set(own.axes))
