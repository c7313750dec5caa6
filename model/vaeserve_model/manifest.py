"""manifest.json: everything about a model that is not in its graphs."""

from typing import Any, Literal

from pydantic import Field, SerializeAsAny

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.evidence import Evidence
from vaeserve_model.fields.allowances import Allowances
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.frozen import Frozen

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
REFERENCE = "reference.npz"
WEIGHTS = "weights.safetensors"
REPORT = "report.html"
ROLES = "roles.bin"

Grade = Literal["fit", "limited", "unfit", "unknown"]
GRADES: dict[Grade, str] = {
    "fit": "fit to use",
    "limited": "use with care",
    "unfit": "not fit to use",
    "unknown": "cannot tell",
}


class Latent(Frozen):
    """One latent dimension, over the held-out rows."""

    kl: float = Field(description="Mean KL of its posterior from N(0, 1), in nats.")
    mean: float
    spread: float = Field(description="The standard deviation of its posterior mean.")


class HeldOut(Frozen):
    """Means in nats a row, over rows that neither trained the model nor stopped its training."""

    rows: int
    elbo: float
    elbo_std_error: float
    reconstruction: float
    kl: float
    log_likelihood: float
    active_latents: int
    bits_per_dim: float | None = Field(None, description="Of the ELBO, for discrete pixels.")
    independent: float | None = Field(
        None, description="The log-likelihood under a model in which no feature tells of another."
    )
    closer: float | None = Field(None, description="Older bundles' check on copying.")


class Ladder(Frozen):
    """Some values of one column's `surprise` on held-out rows, and the p-value of each."""

    surprise: tuple[float, ...] = Field(description="Ascending.")
    p_values: tuple[float, ...]


class Verdict(Frozen):
    """Whether a model is fit for one use. The report has the evidence."""

    grade: Grade
    summary: str

    def __str__(self) -> str:
        return f"{GRADES[self.grade]}. {self.summary}"


class Original(Frozen):
    """How training's own held-out rows scored. Each later calibration is compared with this."""

    rows: int = Field(description="The independent rows that they were worth.")
    level: float
    threshold: float = Field(description="The unusualness that a share `level` of them passed.")
    verdict: Verdict | None = Field(None, description="Training's, on alerts.")


class Calibration(Frozen):
    """Its held-out rows are those of training or, after `calibrate`, those that it was given."""

    scores: tuple[float, ...] = Field(description="The held-out rows' ELBOs, ascending.")
    usual_surprise: tuple[float, ...] = Field(description="Each feature's held-out median.")
    anomaly_scores: tuple[float, ...] = Field((), description="The held-out rows', ascending.")
    floors: tuple[float, ...] = Field((), description="The least anomaly score with each flaw.")
    cells: tuple[Ladder, ...] = Field((), description="One for each column.")
    surprise_scale: tuple[float, float] = Field(
        (5, 15), description="A picture's map is clear up to the first, and full from the second."
    )
    original: Original | None = Field(None, description="Only after `calibrate`.")


class Parent(Frozen):
    """The bundle that another was made from, and how."""

    id: str
    method: Literal["calibrate", "start-from"]
    rows: int = Field(description="How many rows the new bundle was calibrated or trained on.")
    embedding_correlation: float | None = Field(
        None, description="After start-from: of the same rows' embeddings under the two models."
    )

    def __str__(self) -> str:
        done = "calibrated" if self.method == "calibrate" else "trained further"
        told = f"{self.id}; this model is that one, {done} on {self.rows:,} rows"
        if self.embedding_correlation is None:
            return told
        return f"{told}. Their embeddings correlate {self.embedding_correlation:.2f}"


class Manifest(Frozen):
    format_version: int = FORMAT_VERSION
    id: str = Field("", description="A hash of every other field, and of each file but the report.")
    parent: Parent | None = None
    data: SerializeAsAny[Kind]
    latents: tuple[Latent, ...]
    global_latents: int | None = Field(None, description="How many come before the grids, if any.")
    posterior: Literal["diagonal", "full"]
    prior: Literal["normal", "mixture"]
    parameters: dict[str, tuple[str, ...]] = Field(
        description="The likelihood's parameters and, for a table, what each entry belongs to."
    )
    default_samples: DefaultSamples
    estimation: Estimation
    values_per_draw: int = Field(gt=0, description="The decoder's activations; sizes the chunks.")
    products_per_draw: int = Field(ge=0, description="The decoder's multiply-adds.")
    draws_per_alarm: int = Field(1, gt=0, description="The draws that an anomaly score is worth.")
    settings: dict[str, Any] = Field(description="How the model was made.")
    reading: dict[str, Any] = Field(default_factory=dict, description="The flags of its file.")
    ending: str | None = Field(None, description="Why training stopped.")
    held_out: HeldOut | None = None
    evidence: Evidence | None = Field(None, description="On samples.")
    verdicts: dict[str, Verdict] = Field(default_factory=dict, description="On alerts and samples.")
    calibration: Calibration | None = None
    baseline: Baseline | None = None
    allowances: Allowances = Allowances()
    files: dict[str, str] = Field(default_factory=dict, description="Each file's SHA-256.")
