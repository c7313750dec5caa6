"""What can be asked of a model. Each operation is its options, its cost and its steps.

Equal operations may be run together on joined rows: no row's result depends on another row.
"""

import math
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationError

from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.inference.estimators.bounds import bounds
from vaeserve_model.inference.estimators.imputation import imputation
from vaeserve_model.inference.estimators.refinement import (
    REFINE_DRAWS,
    REFINE_STEP_SECONDS,
    refined,
)
from vaeserve_model.inference.estimators.surprise import has_usual_surprise, improbability
from vaeserve_model.runtime.draws import SampleNoise
from vaeserve_model.runtime.runtime import DEFAULT_SAMPLES, Runtime, Steps, finish
from vaeserve_model.types import Array, Fields, Frozen

Seed = Annotated[int, Field(ge=0, le=2**63 - 1, description="Fixes the draws.")]
Samples = Annotated[int, Field(ge=1, description="Draws of z for each row.")]
Refine = Annotated[int, Field(ge=0, description="Steps that improve each row's own posterior.")]


class Operation(Frozen):
    route: ClassVar[str]
    takes: ClassVar[str | None] = "x"  # the name of its rows
    echoes: ClassVar[bool] = False  # whether its reply holds the cells that it was given

    @classmethod
    def parse(cls, options: Mapping[str, Any], strict: bool = False) -> Self:
        try:
            return cls.model_validate(options, strict=strict)
        except ValidationError as errors:
            error = errors.errors()[0]
        name = quote(error["loc"][0] if error["loc"] else "")
        if error["type"] == "extra_forbidden":
            raise InputError(
                f"unknown option {name}; /{cls.route} takes {', '.join(cls.model_fields)}"
            )
        problem = error["msg"].removeprefix("Input ")
        raise InputError(f"option {name} {problem}, not {quote(error['input'])}")

    def check(self, runtime: Runtime) -> None:
        """Refuse what this model cannot do."""
        if getattr(self, "refine", 0) and "refine" not in runtime.sessions:
            raise InputError("this model cannot refine: its decoder's gradient did not export")

    def draws(self, model: Signature) -> int:
        """The passes through a network that one row costs."""
        return 1

    def seconds(self, runtime: Runtime, draws: int) -> float:
        """About how long that many draws take."""
        steps: int = getattr(self, "refine", 0)
        return draws * runtime.seconds_per_draw + steps * REFINE_STEP_SECONDS

    @abstractmethod
    def reply_values(self, model: Signature) -> int:
        """The numbers that one row's result holds."""

    @abstractmethod
    def steps(self, runtime: Runtime, rows: Array) -> Steps: ...

    def run(self, runtime: Runtime, rows: Array) -> Fields:
        self.check(runtime)
        if not len(rows):
            raise InputError("there are no rows; give at least one")
        return self.run_checked(runtime, rows)

    @np.errstate(all="ignore")
    def run_checked(self, runtime: Runtime, rows: Array) -> Fields:
        """`run`, for a caller that has made its checks."""
        fields = finish(self.steps(runtime, rows))
        return fields if surely_finite(fields) else require_finite(fields)


class Encode(Operation):
    route = "encode"
    refine: Refine = 0
    seed: Seed = 0

    def draws(self, model: Signature) -> int:
        return 1 + self.refine * REFINE_DRAWS

    def seconds(self, runtime: Runtime, draws: int) -> float:
        if self.refine:
            return super().seconds(runtime, draws)
        return draws * runtime.seconds_per_encoding

    def reply_values(self, model: Signature) -> int:
        latent = model.latent_dim
        return latent * (2 + latent * (model.posterior == "full"))

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        def encode(chunk: slice) -> Steps:
            q = yield from refined(runtime, rows[chunk], self.refine, self.seed)
            mean, scale = q["mean"], q["scale"]
            if scale.ndim == 2:
                return {"mean": mean, "log_var": 2 * np.log(scale)}
            return {"mean": mean, "log_var": np.log(np.square(scale).sum(2)), "scale_tril": scale}

        return runtime.in_chunks(len(rows), REFINE_DRAWS if self.refine else 1, encode)


class Decode(Operation):
    route, takes = "decode", "z"
    parameters: bool = Field(False, description="Also give the likelihood's parameters.")

    def reply_values(self, model: Signature) -> int:
        width, parameters = model.schema.width, model.parameters.values()
        return width + self.parameters * sum(len(entries) or width for entries in parameters)

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        def decode(chunk: slice) -> Fields:
            fields = runtime.run("decode", z=rows[chunk])
            return fields if self.parameters else {"x": fields["x"]}

        return runtime.in_chunks(len(rows), 1, decode)


class Sample(Operation):
    route, takes = "sample", None
    n: int = Field(1, ge=1, description="How many rows to draw.")
    # JavaScript reads only 53 bits of a number exactly.
    seed: Seed = Field(default_factory=lambda: secrets.randbits(53), description="Default: fresh.")
    temperature: float = Field(1.0, ge=0, le=100, description="Scales the prior's spread.")
    mean: bool = Field(False, description="Give the decoder's mean, not a draw from p(x | z).")
    offset: int = Field(0, ge=0, le=2**53, description="Skip this many of the seed's rows.")

    def blank_rows(self) -> Array:
        return np.empty((self.n, 0))

    def reply_values(self, model: Signature) -> int:
        return model.schema.width + model.latent_dim

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        noise = SampleNoise(
            self.seed, self.offset, runtime.latent_dim, len(runtime.schema.features)
        )
        temperature = np.array([self.temperature], np.float32)

        def sample(chunk: slice) -> Fields:
            normal, uniform = noise.take(chunk.stop - chunk.start)
            fields = runtime.run("sample", normal=normal, uniform=uniform, temperature=temperature)
            if self.mean:
                fields["x"] = runtime.run("decode", z=fields["z"])["x"]
            else:
                runtime.rows.tidy(fields["x"])
            return fields

        return runtime.in_chunks(len(rows), 1, sample)


class Elbo(Operation):
    route = "elbo"
    samples: Samples = DEFAULT_SAMPLES
    seed: Seed = 0
    per_feature: bool = Field(
        False, description="Also give each feature's part of `reconstruction`."
    )
    explain: bool = Field(False, description="Also give each feature's `surprise`.")
    refine: Refine = 0

    def draws(self, model: Signature) -> int:
        passes = 1 + (model.schema.width + 1) * (self.explain and model.schema.has_gaps)
        return self.samples * passes + self.refine * REFINE_DRAWS

    def reply_values(self, model: Signature) -> int:
        return 6 + model.schema.width * (self.per_feature + self.explain)

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        draws = max(self.samples, REFINE_DRAWS * bool(self.refine))
        return runtime.in_chunks(len(rows), draws, lambda chunk: self._score(runtime, rows[chunk]))

    def _score(self, runtime: Runtime, x: Array) -> Steps:
        eps, calibration = runtime.draws(self.samples, self.seed), runtime.manifest.calibration
        q = (yield from refined(runtime, x, self.refine, self.seed)) if self.refine else None
        fields = yield from bounds(runtime, x, eps, q)
        self._keep_diagnostics(fields)
        per_feature = fields.pop("per_feature")
        if calibration:
            fields["p_value"] = runtime.p_value(fields["elbo"])
        if self.per_feature:
            fields["per_feature"] = per_feature
        if self.explain:
            surprise = -per_feature
            if runtime.schema.has_gaps:
                surprise = (yield from improbability(runtime, x, eps))["surprise"]
            if calibration:
                usual = np.array(calibration.usual_surprise, np.float32)
                surprise = surprise - usual * has_usual_surprise(runtime, x)
            fields["surprise"] = np.where(np.isnan(x), 0, surprise)
        return fields

    def _keep_diagnostics(self, fields: Fields) -> None:
        del fields["log_effective_samples"]


class Diagnose(Elbo):
    """`Elbo`, and how many independent draws its importance weights are worth."""

    def _keep_diagnostics(self, fields: Fields) -> None:
        fields["effective_samples"] = np.exp(fields.pop("log_effective_samples")).clip(
            1, self.samples
        )


class Impute(Operation):
    route, echoes = "impute", True
    samples: Samples = 256
    seed: Seed = 0

    def check(self, runtime: Runtime) -> None:
        if "impute" not in runtime.sessions:
            raise InputError("only a model of a table can impute: an image has no missing cells")

    def draws(self, model: Signature) -> int:
        return self.samples

    def reply_values(self, model: Signature) -> int:
        return model.schema.width

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        def impute(chunk: slice) -> Steps:
            x, eps = rows[chunk], runtime.draws(self.samples, self.seed)
            filled = (yield from imputation(runtime, x, eps))["filled"]
            runtime.rows.tidy(filled, whole_only=True)
            return {"x": np.where(np.isnan(x), filled, x)}

        return runtime.in_chunks(len(rows), self.samples, impute)


def surely_finite(fields: Fields) -> bool:
    """A quick test. It also fails for finite values whose sum overflows."""
    total = 0.0
    for values in fields.values():  # on a few values, NumPy's cost for each call is most of it
        total += sum(values.ravel().tolist()) if values.size <= 64 else float(values.sum())
    return math.isfinite(total)


def require_finite(fields: Fields) -> Fields:
    for name, values in fields.items():
        finite = np.isfinite(values)
        if not finite.all():
            row = int(np.unravel_index(finite.argmin(), finite.shape)[0])
            raise RowError(
                row, f"the input is so extreme that `{name}` is not finite; check its units"
            )
    return fields
