"""A table, as a bundle records it."""

from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pydantic

from vaeserve_model.data.cause import Cause
from vaeserve_model.data.feature_map import FeatureMap
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.signature import Estimation
from vaeserve_model.fields import AnyField, DateField, Field
from vaeserve_model.fields.features import Traits
from vaeserve_model.fields.text import TextField, file_order
from vaeserve_model.kinds.table.clauses import Expected, cell_clause
from vaeserve_model.kinds.table.dates import DatedFeatureMap
from vaeserve_model.kinds.table.flaws import Checks
from vaeserve_model.kinds.table.reasons import causes_of
from vaeserve_model.kinds.table.rows import TableRows
from vaeserve_model.kinds.table.surprise import table_surprise
from vaeserve_model.rules import AnyRule, Rule
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields, Json


class Tabular(Kind):
    """What all kinds whose rows are named columns share."""

    row_noun: ClassVar[str] = "row"
    value_noun: ClassVar[str] = "column"
    allows_gaps: ClassVar[bool] = True
    # float32 cannot tell apart the values of a column such as 1e9 ± 10 until it is centred.
    dtype: ClassVar[type[np.floating[Any]]] = np.float64

    kind: Literal["table"] = "table"
    columns: tuple[AnyField, ...] = pydantic.Field(min_length=1)
    ignored: tuple[str, ...] = pydantic.Field((), description="Columns that training left out.")
    texts: tuple[TextField, ...] = pydantic.Field((), description="What it learnt of those.")
    missing: tuple[str, ...] = pydantic.Field((), description="The user's own markers of a gap.")
    keep: tuple[str, ...] = pydantic.Field((), description="Labels that only look like markers.")

    @property
    def fields(self) -> Sequence[Field]:
        return self.columns

    @cached_property
    def traits(self) -> Traits:
        """Those that all its columns share."""
        each = [column.traits.model_dump() for column in self.columns]
        return Traits(**{name: all(traits[name] for traits in each) for name in each[0]})

    @property
    def likelihood(self) -> str:
        types = {column.type for column in self.columns}
        return types.pop() if len(types) == 1 else "mixed"

    @property
    def summary(self) -> str:
        return f"a table of {self.width:,} column{'s' * (self.width > 1)}"

    @cached_property
    def codec(self) -> TableRows:
        return TableRows(self.columns, self.ignored, self.missing, self.keep, texts=self.texts)

    @cached_property
    def feature_map(self) -> FeatureMap:
        has_dates = any(isinstance(column, DateField) for column in self.columns)
        return DatedFeatureMap(self.columns) if has_dates else FeatureMap(self.width)

    def surprise(
        self, runtime: Runtime, x: Array, eps: Array, seed: int, per_feature: Array
    ) -> Steps:
        return table_surprise(runtime, x, eps, seed)

    def passes_to_explain(self, estimation: Estimation) -> int:
        return 1 + min(self.width, estimation.most_hidden)

    def has_usual_surprise(self, x: Array) -> Array:
        """Taking it off removes a column's units, so it skips gaps and zero-inflated zeros."""
        hurdles = [column.traits.hurdle for column in self.columns]
        return self.feature_map.share(~np.isnan(x) & ~(hurdles & (x == 0)))

    def causes(
        self, runtime: Runtime, row: Array, scores: Fields
    ) -> Generator[None, None, list[Cause]]:
        return causes_of(runtime, row, scores, self.clause)

    def clause(self, row: Array, place: int, expected: Expected | None) -> str:
        """What is wrong with one of the user's columns in a modelled row."""
        return cell_clause(self.columns, row, place, expected)

    def json_schema(self) -> Json:
        cells = {c.name: {"title": c.name} | c.json_schema() for c in self.columns}
        listed: Json = {"type": "array", "prefixItems": list(cells.values())}
        listed |= {"minItems": self.width, "maxItems": self.width}
        named: Json = {"type": "object", "properties": cells | {name: {} for name in self.ignored}}
        named["required"] = [column.name for column in self.columns if not column.may_be_absent]
        whole = len(file_order(self.names, self.texts))
        as_sampled: Json = {"type": "array", "minItems": whole, "maxItems": whole}
        return {"anyOf": [listed, named, *[as_sampled] * (whole > self.width)]}

    def example_record(self, row: Array) -> list[Any]:
        [record] = self.codec.to_objects(self.codec.tidy(row[None].astype(float))).tolist()
        return list(record)

    def outline(self) -> dict[str, Any]:
        return {"columns": self.names, "types": [column.type for column in self.columns]}

    @property
    def _protection(self) -> str:
        if (rows := max(column.protect for column in self.columns)) == 1:
            return "nothing: it holds every label, and may hold each column's extremes"
        return f"every label, and each end of a range, that fewer than {rows} rows share or pass"

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "protects", self._protection
        yield from (("column", f"{column.name!r}: {column.type}") for column in self.columns)
        yield from (("left out", repr(name)) for name in self.ignored)


class TableKind(Tabular):
    form: Literal["table"] = "table"
    row_rules: tuple[AnyRule, ...] = ()

    @property
    def rules(self) -> Sequence[Rule]:
        return self.row_rules

    def flaws(self, x: Array) -> Array:
        return self._checks.failed(x)

    @cached_property
    def _checks(self) -> Checks:
        return Checks(self.columns, self.rules)
