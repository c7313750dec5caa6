"""One call of a method: the user's rows on the way in, and a result on the way out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from vaeserve._files import ReadOptions, data_from_array, table_from_frame
from vaeserve_model.data.rows import TableRows, Verbatim
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.inference.operations import Impute, Operation, Sample
from vaeserve_model.types import Array, Fields

R = TypeVar("R")

# A NumPy array, a DataFrame, or a list of rows that are lists or dicts. NaN and None are gaps.
Rows = Any


@dataclass
class Call(Generic[R]):
    operation: Operation
    given: Rows
    result_type: type[R]
    _verbatim: Verbatim = field(default_factory=dict)

    def rows(self, model: Signature) -> Array:
        if isinstance(self.operation, Sample):
            return self.operation.blank_rows()
        codec, given = model.latents if self.operation.takes == "z" else model.rows, self.given
        verbatim = self._verbatim if isinstance(self.operation, Impute) else None
        self._verbatim.clear()
        if not hasattr(given, "__len__") or isinstance(given, str | bytes | Mapping):
            raise InputError(
                f"expected an array, a DataFrame or a list of rows, not {type(given).__name__}"
            )
        if not len(given):
            raise InputError("there are no rows; give at least one")
        if is_frame(given) and isinstance(codec, TableRows):
            return codec.from_data(table_from_frame(given, schema=codec.schema), verbatim)
        if not isinstance(given, list | tuple):
            given = (
                np.ma.filled(given.astype(float), np.nan)
                if np.ma.is_masked(given)
                else np.asarray(given)
            )
            if given.dtype.kind not in "OU":
                return codec.from_array(given, gaps=True)
        elif all(isinstance(row, np.ndarray) and row.dtype == np.uint8 for row in given):
            return codec.from_array(np.stack(given))
        return codec.from_records([_plain(row) for row in given], verbatim)

    def result(self, model: Signature, fields: Fields) -> R:
        values: dict[str, Any] = {}
        for name, array in fields.items():
            if name.startswith("parameters."):
                values.setdefault("parameters", {})[name.removeprefix("parameters.")] = array
            else:
                values[name] = array
        if isinstance(self.operation, Sample):
            values["seed"] = self.operation.seed
        if isinstance(table := model.rows, TableRows):
            if "mean" not in values:
                values["columns"] = list(table.schema.names)
            if "x" in values and table.labelled:
                values["x"] = table.to_objects(values["x"])
                for place, label in self._verbatim.items():
                    values["x"][place] = label
        return self.result_type(**values)


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "iloc")


def in_memory(data: Rows, options: ReadOptions) -> Table | Images:
    """A DataFrame or anything like an array, as a Table or as Images."""
    return (
        table_from_frame(data, options)
        if is_frame(data)
        else data_from_array(np.asanyarray(data), options)
    )


def _plain(value: Any) -> Any:
    """A row as JSON would carry it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
