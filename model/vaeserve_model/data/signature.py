"""As much of a model as is needed to read its rows and to size a request."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import Field

from vaeserve_model.data.bins import Baseline
from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.features import Described
from vaeserve_model.data.rows import ImageRows, Numbers
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.data.windows import Windows


class DefaultSamples(Described):
    """The option `samples` of a request that leaves it out."""

    elbo: int = Field(ge=1)
    impute: int = Field(ge=1)


class Signature:
    def __init__(
        self,
        schema: Schema,
        latent_dim: int,
        posterior: str,
        parameters: Mapping[str, Sequence[str]],
        default_samples: DefaultSamples,
        baseline: Baseline | None = None,
    ) -> None:
        self.latent_dim, self.latents, self.baseline = latent_dim, Numbers(latent_dim), baseline
        self.posterior, self.parameters = posterior, parameters
        self.default_samples = default_samples
        self._use(schema)

    @property
    def alone(self) -> Self:
        """The same model, for rows that each stand alone: a series is a wider table within."""
        return self._over_windows if self.windows else self

    @cached_property
    def _over_windows(self) -> Self:
        assert self.windows
        table = copy.copy(self)
        table._use(self.windows.table)
        return table

    def _use(self, schema: Schema) -> None:
        self.schema, self.feature_map, self.rows = schema, feature_map_of(schema), rows_of(schema)
        self.windows = Windows(schema, schema.series) if schema.series else None


def rows_of(schema: Schema) -> TableRows | ImageRows:
    return TableRows(schema) if isinstance(schema, TableSchema) else ImageRows(schema)
