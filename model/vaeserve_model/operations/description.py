"""What GET /model says."""

from typing import Literal

from pydantic import Field

from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.evidence import Evidence
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.frozen import Frozen
from vaeserve_model.kinds import AnyKind
from vaeserve_model.manifest import HeldOut, Latent, Parent
from vaeserve_model.operations import OPERATIONS
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.runtime.runtime import Runtime

QUANTILES = 101


class ModelDescription(Frozen):
    id: str = Field(description="A hash of the bundle.")
    parent: Parent | None = Field(None, description="The bundle that it was made from, if any.")
    kind: str = Field(description="`table` or `image`.")
    latent_dim: int
    global_latents: int | None = Field(
        None, description="If z has grids of detail: how many latents come before them."
    )
    data: AnyKind = Field(description="The rows in full, as the bundle's manifest has them.")
    columns: tuple[str, ...] | None = Field(None, description="A table's columns, in order.")
    types: tuple[str, ...] | None = Field(None, description="Each column's type.")
    rules: tuple[str, ...] = Field((), description="What its rows keep, as --rule takes them.")
    protect: int = Field(
        1, description="It holds no label or extreme that fewer rows share or pass. 1 is none."
    )
    shape: tuple[int, ...] | None = Field(
        None, description="An image's height, width and channels."
    )
    grey_range: tuple[int, int] | None = Field(
        None, description="The values of a 16-bit picture that count as black and white."
    )
    backbone: str | None = Field(None, description="The network whose patch features it models.")
    likelihood: str
    posterior: str
    prior: str
    parameters: dict[str, tuple[str, ...]] = Field(
        description="The entries of /decode's `parameters`."
    )
    latents: tuple[Latent, ...]
    held_out: HeldOut | None
    evidence: Evidence | None = Field(None, description="What training measured of samples.")
    held_out_quantiles: tuple[float, ...] = Field(description="Of the ELBO, at 0%, 1%, ... 100%.")
    anomaly_quantiles: tuple[float, ...] = Field((), description="The same of `anomaly_score`.")
    surprise_scale: tuple[float, float] | None = Field(
        None, description="Draw a picture's map clear up to the first, and full from the second."
    )
    baseline: Baseline | None = Field(description="What /drift compares rows with.")
    default_samples: DefaultSamples
    estimation: Estimation
    work_per_pass: int = Field(description="What each draw counts towards `limits.max_work`.")
    excuses_cells: bool = Field(
        False, description="Whether `calibrate` widened a range or let in a label. That adds work."
    )
    operations: tuple[str, ...] = Field(description="Those that this bundle supports.")
    can_refine: bool
    device: Literal["cpu", "cuda"] = Field(description="The device really in use.")
    device_reason: str
    limits: Limits | None


def describe(runtime: Runtime, limits: Limits | None = None) -> ModelDescription:
    manifest, schema = runtime.manifest, runtime.schema
    calibration = manifest.calibration
    return ModelDescription(
        id=manifest.id,
        parent=manifest.parent,
        kind=schema.kind,
        data=schema,
        rules=[rule.text for rule in schema.rules],
        protect=max((field.protect for field in schema.fields), default=1),
        latent_dim=runtime.latent_dim,
        global_latents=manifest.global_latents,
        likelihood=schema.likelihood,
        posterior=manifest.posterior,
        prior=manifest.prior,
        parameters=manifest.parameters,
        latents=manifest.latents,
        held_out=manifest.held_out,
        evidence=manifest.evidence,
        held_out_quantiles=_quantiles(calibration.scores if calibration else ()),
        anomaly_quantiles=_quantiles(calibration.anomaly_scores if calibration else ()),
        surprise_scale=calibration.surprise_scale if calibration and schema.picture_types else None,
        baseline=manifest.baseline,
        default_samples=manifest.default_samples,
        estimation=manifest.estimation,
        work_per_pass=runtime.work_per_pass,
        excuses_cells=runtime.excuses_cells,
        operations=[own.route for own in OPERATIONS if own.is_offered(runtime)],
        can_refine=Capability.REFINE in runtime.capabilities,
        device="cuda" if runtime.device == "cuda" else "cpu",
        device_reason=runtime.device_reason,
        limits=limits and Limits(**{name: getattr(limits, name) for name in Limits.model_fields}),
        **schema.outline(),
    )


def _quantiles(ascending: tuple[float, ...]) -> tuple[float, ...]:
    last = len(ascending) - 1
    return tuple(
        ascending[round(n * last / (QUANTILES - 1))] for n in range(QUANTILES) if ascending
    )
