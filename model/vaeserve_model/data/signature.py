"""As much of a model as is needed to read its rows and to size a request."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.rows import Numbers
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.fields.features import Described


class DefaultSamples(Described):
    """The option `samples` of a request that leaves it out."""

    elbo: int = Field(ge=1)
    impute: int = Field(ge=1)


class Estimation(Described):
    """The other constants on which answers depend. The defaults are those of a new bundle."""

    most_hidden: int = Field(32, description="The cells of a row that `explain` hides in turn.")
    notable: float = Field(4.0, description="The surprise, in nats, from which a cell is wrong.")
    rare_cell: float = Field(
        0.01, description="And the most `cell_p_value` that it has. With 0 there are none."
    )
    tie: float = Field(1.5, description="Nats within which two cells are equally to blame.")
    certain: float = Field(20.0, description="The nats by which a flawed cell outdoes all others.")
    blames_lags: bool = Field(False, description="A date also answers for the time to a later one.")
    redraws: int = Field(3, description="How often `explain` replaces the worst cell of a row.")
    fewest_candidates: int = Field(32, description="From which a random completion is picked.")
    given_candidates: int = Field(128, description="The same, for a sample with `given`.")
    fewest_effective: int = Field(0, description="Weights are flattened until so many count.")
    refine_draws: int = Field(16, description="For each step of `refine`.")
    corrects_drift: bool = Field(True, description="Drift's test allows for few rows in a bin.")
    sample_gaps: bool = Field(False, description="Samples have gaps unless a request says not.")
    draws_a_sample: float = Field(1.0, description="Their mean number, to keep every rule.")


class Signature:
    """A client has only this. In process it is the base of a `Runtime`."""

    def __init__(
        self,
        schema: Kind,
        latent_dim: int,
        posterior: str,
        parameters: Mapping[str, Sequence[str]],
        default_samples: DefaultSamples,
        estimation: Estimation,
        baseline: Baseline | None,
        has_anomaly_score: bool,
        excuses_cells: bool,
    ) -> None:
        self.schema, self.rows = schema, schema.codec
        self.modelled, self.feature_map = schema.modelled, schema.modelled.feature_map
        self.latent_dim, self.latents = latent_dim, Numbers(latent_dim)
        self.posterior, self.parameters, self.baseline = posterior, parameters, baseline
        self.default_samples, self.estimation = default_samples, estimation
        self.has_anomaly_score, self.excuses_cells = has_anomaly_score, excuses_cells
        self.has_cell_p_values = bool(schema.fields and estimation.rare_cell)
