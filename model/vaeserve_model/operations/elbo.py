"""How likely rows are, and how unusual."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.cause import Cause, quoting, sentence
from vaeserve_model.data.signature import Signature
from vaeserve_model.estimators.anomaly import anomaly, with_allowances, with_flaws
from vaeserve_model.estimators.bounds import LOWEST, bounds, estimates, over_draws, saturated
from vaeserve_model.estimators.refinement import refined
from vaeserve_model.operations.base import Refine, RowOperation, Samples, Seed
from vaeserve_model.operations.result import Columns, Output, Result
from vaeserve_model.runtime import cost
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.cell_p_values import cell_p_values
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

ROWS_A_PAUSE = 32  # whose reasons take a few milliseconds to put into words
SCANT_HISTORY = 0.25  # the share of a whole one below which a caller is warned


@dataclass(frozen=True, eq=False)
class Scores(Result):
    elbo: Annotated[Array, Output("reconstruction - kl: a lower bound on ln p(x).")]
    reconstruction: Annotated[Array, Output("An unbiased estimate of E_q[ln p(x | z)].")]
    kl: Annotated[Array, Output("KL(q(z | x) || p(z)).")]
    log_likelihood: Annotated[Array, Output("The importance-weighted bound; it tends to ln p(x).")]
    p_value: Annotated[
        Array, Output("The share of held-out rows that are at least as unusual.", holds="float64")
    ]
    std_error: Annotated[
        Array | None,
        Output(
            "The Monte Carlo error of elbo. Absent for one draw.",
            when=lambda elbo, model: elbo.sample_count(model) > 1,
        ),
    ] = None
    per_feature: Annotated[
        Array | None,
        Output(
            "Each feature's part of reconstruction.",
            ("column",),
            when=lambda elbo, _: elbo.per_feature,
        ),
    ] = None
    surprise: Annotated[
        Array | None,
        Output(
            "How unusual each value is. With a backbone, a map over the whole picture.",
            ("surprise",),
            when=lambda elbo, _: elbo.explain,
        ),
    ] = None
    columns: Columns = None
    anomaly_score: Annotated[
        Array | None,
        Output(
            "How unusual the row is; higher is more so.",
            when=lambda _, model: model.has_anomaly_score,
        ),
    ] = None
    cell_p_value: Annotated[
        Array | None,
        Output(
            "How seldom an ordinary cell of its column fits its row this badly.",
            ("column",),
            holds="float64",
            when=lambda elbo, model: elbo.explain and model.has_cell_p_values,
        ),
    ] = None
    reason: Annotated[
        Array | None,
        Output("What is unusual, in a sentence.", holds="text", when=lambda elbo, _: elbo.explain),
    ] = None
    history: Annotated[
        Array | None,
        Output(
            "For a series: how many earlier steps each row was judged with.",
            holds="int32",
            when=lambda _, model: not model.schema.rows_stand_alone,
        ),
    ] = None


class Elbo(RowOperation[Scores]):
    """How likely each row is, in nats, and with `explain` which of its values are not."""

    route, gives = "elbo", Scores

    samples: Samples = None
    seed: Seed = 0
    per_feature: Annotated[bool, Capability.PER_FEATURE] = Field(
        False, description="Also give each feature's part of `reconstruction`."
    )
    explain: bool = Field(
        False, description="Also give `reason`, and each value's `surprise` and `cell_p_value`."
    )
    refine: Refine = 0

    def sample_count(self, model: Signature) -> int:
        return self.samples or model.default_samples.elbo

    def passes(self, model: Signature) -> int:
        draws = max(self.sample_count(model), cost.fewest_passes(model))
        # The anomaly score needs the bounds without refinement too.
        scoring = draws * (2 if self.refine else cost.scorings(model))
        scoring += draws * model.excuses_cells  # a row with such a cell is scored again
        explaining = cost.passes_to_explain(model, draws) if self.explain else 0
        refining = cost.passes_to_refine(model, self.refine)
        return cost.passes_to_features(model, draws) + scoring + explaining + refining

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        return (yield from super().over(runtime, batch)) | batch.judged_with()

    def warnings(self, model: Signature, fields: Fields) -> Iterator[str]:
        """A file's first rows lack their history too, so this goes by the row that has the most."""
        lookback = model.schema.lookback
        too_few = 1 if self.context else lookback * SCANT_HISTORY
        if lookback and fields["history"].size and fields["history"].max() < too_few:
            yield (
                f"these rows were judged with few or none of the {lookback:,} steps before them, "
                "so a fault may go unseen; for one reading at a time use feed(), or else send "
                "the earlier rows too"
            )

    def answer(self, runtime: Runtime, modelled: Array) -> Steps:
        return (self._with_reasons if self.explain else self.figures)(runtime, modelled)

    def causes(self, runtime: Runtime, modelled: Array) -> Generator[None, None, list[list[Cause]]]:
        """For each row, the clauses of its `reason`."""
        fields = yield from self.changed(explain=True).figures(runtime, modelled)
        return (yield from _causes(runtime, modelled, fields))

    def worded(self, fields: Fields, notes: Notes) -> Fields:
        if "reason" not in fields or not notes.labels:
            return fields
        reasons = fields["reason"].tolist()
        for (row, column), cell in notes.labels.items():
            reasons[row] = quoting(reasons[row], column, cell)
        return fields | {"reason": np.array(reasons)}

    def figures(self, runtime: Runtime, modelled: Array) -> Steps:
        """All its outputs but `reason`."""
        refining = runtime.estimation.refine_draws if self.refine else 0
        # These never run at the same time, so the largest of them sizes a chunk.
        draws = max(self.sample_count(runtime), refining, runtime.draws_per_alarm)
        return runtime.in_chunks(
            len(modelled), draws, lambda chunk: self._score(runtime, modelled[chunk])
        )

    def _with_reasons(self, runtime: Runtime, modelled: Array) -> Steps:
        fields = yield from self.figures(runtime, modelled)
        causes = yield from _causes(runtime, modelled, fields)
        return fields | {"reason": np.array([sentence(own) for own in causes])}

    def _score(self, runtime: Runtime, x: Array) -> Steps:
        eps = runtime.draws(self.sample_count(runtime), self.seed)
        features = runtime.feature_map.features(x)
        by_column: Fields = {}
        if runtime.has_one_graph:
            alarm = yield from over_draws(runtime, "elbo", {"x": features}, eps)
            fields = estimates(alarm, len(eps))
            by_column = {"surprise": alarm["surprise"]} if self.explain else {}
        elif self.per_feature or self.explain or self.refine or len(eps) > runtime.chunk_draws:
            fields, alarm = yield from self._in_several_runs(runtime, features, eps)
            by_column = yield from self._by_column(runtime, x, eps, fields.pop("per_feature"))
        else:
            alarm = runtime.run("elbo", x=features, eps=eps)
            fields = estimates(alarm, len(eps))
        self._settle_diagnostics(fields, len(eps))
        score: Fields = {}
        if runtime.has_anomaly_score:
            alarm = yield from with_allowances(runtime, x, eps, alarm["anomaly_score"])
            score["anomaly_score"] = with_flaws(
                runtime, x, saturated(alarm["anomaly_score"], -LOWEST)
            )
        if runtime.p_values:  # a bundle has none until it has been calibrated
            fields["p_value"] = runtime.p_values.of(unusualness(fields | score))
        return fields | score | by_column

    def _in_several_runs(
        self, runtime: Runtime, features: Array, eps: Array
    ) -> Generator[None, None, tuple[Fields, Fields]]:
        q = (yield from refined(runtime, features, self.refine, self.seed)) if self.refine else None
        fields = yield from bounds(runtime, features, eps, q)
        return fields, (yield from anomaly(runtime, features, eps, None if q else fields))

    def _by_column(self, runtime: Runtime, x: Array, eps: Array, per_feature: Array) -> Steps:
        per_feature = runtime.feature_map.by_column(per_feature)
        fields = {"per_feature": per_feature} if self.per_feature else {}
        if self.explain:
            fields |= yield from runtime.modelled.surprise(runtime, x, eps, self.seed, per_feature)
            if (calibration := runtime.manifest.calibration) and calibration.cells:
                known = runtime.feature_map.share(~np.isnan(x))
                rarity = cell_p_values(calibration.cells, fields["surprise"])
                fields["cell_p_value"] = np.where(known, rarity, 1.0)
        return fields

    def _settle_diagnostics(self, fields: Fields, draws: int) -> None:
        del fields["log_effective_samples"]


def _causes(runtime: Runtime, x: Array, fields: Fields) -> Generator[None, None, list[list[Cause]]]:
    causes, fields = [], fields | {"flaws": runtime.flaws(x)}
    for place, row in enumerate(x):
        scores = {name: values[place] for name, values in fields.items()}
        causes.append((yield from runtime.modelled.causes(runtime, row, scores)))
        if place % ROWS_A_PAUSE == ROWS_A_PAUSE - 1:
            yield
    return causes


class Diagnose(Elbo):
    """`Elbo`, and how many independent draws its importance weights are worth."""

    def _settle_diagnostics(self, fields: Fields, draws: int) -> None:
        fields["effective_samples"] = np.exp(fields.pop("log_effective_samples")).clip(1, draws)
