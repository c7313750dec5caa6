"""As much of a model as is needed to read its rows and to size a request."""

from collections.abc import Mapping, Sequence

from vaeserve_model.data.bins import Baseline
from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.rows import ImageRows, Numbers
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.table_rows import TableRows


class Signature:
    def __init__(
        self,
        schema: Schema,
        latent_dim: int,
        posterior: str,
        parameters: Mapping[str, Sequence[str]],
        baseline: Baseline | None = None,
    ) -> None:
        self.schema, self.latent_dim, self.baseline = schema, latent_dim, baseline
        self.posterior, self.parameters = posterior, parameters
        self.feature_map = feature_map_of(schema)
        self.rows, self.latents = rows_of(schema), Numbers(latent_dim)


def rows_of(schema: Schema) -> Numbers:
    return TableRows(schema) if isinstance(schema, TableSchema) else ImageRows(schema)
