"""Recent rows with their scores, from which a bundle is calibrated and then reviewed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.anomaly import with_allowances, with_flaws
from vaeserve_model.estimators.bounds import LOWEST, saturated
from vaeserve_model.fields.allowances import COMMON, Allowances
from vaeserve_model.operations.calibration.recent import RecentRows
from vaeserve_model.operations.calibration.scales import plain_scores
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields

FEWEST_ROWS, FEWEST_PICTURES = 100, 20  # for a p_value of 0.01, and of 0.05
NO_ROWS = np.empty((0, 0))


@dataclass(frozen=True)
class Scored:
    """With a backbone it has only the `scores`, among which are the maps."""

    runtime: Runtime  # of the bundle as it was
    scores: Fields  # from the networks alone, with no calibration and no allowances
    rows: Array  # the user's own
    places: Array  # of those that were scored
    modelled: Array  # the same, as the networks see them

    @classmethod
    def of(cls, recent: RecentRows) -> Self:
        runtime, schema = recent.runtime, recent.runtime.schema
        _require_enough(schema, recent.count, recent.count)
        if runtime.has_one_graph:
            return cls(runtime, recent.scores, NO_ROWS, NO_ROWS, NO_ROWS)
        modelled = rows = recent.rows
        places = recent.to_score()
        _require_enough(schema, len(places), recent.count)
        if not schema.rows_stand_alone:
            batch, pieces = schema.batch(rows), np.array_split(places, len(places) // 2048 + 1)
            modelled = np.concatenate([batch.modelled(some) for some in pieces])
        scores = plain_scores(runtime.allowing(Allowances()), modelled)
        if (fits := scores["elbo"] > LOWEST).all():
            return cls(runtime, scores, rows, places, modelled)
        if (share := 1 - fits.mean()) > COMMON:
            raise InputError(
                f"{share:.0%} of the rows are too extreme to score; "
                "is a marker such as 1e30 meant for --missing?"
            )
        scores = {name: values[fits] for name, values in scores.items()}
        return cls(runtime, scores, rows, places[fits], modelled[fits])

    def __len__(self) -> int:
        return len(self.scores["elbo"])

    @property
    def worth(self) -> int:
        """As independent rows."""
        return math.ceil(self.runtime.schema.independent_rows(len(self)))

    @property
    def noun(self) -> str:
        return f"{self.runtime.schema.row_noun}s"

    def allowing(self, allowances: Allowances) -> Fields:
        """The `scores`, as they are under some allowances."""
        if "anomaly_score" not in self.scores:
            return self.scores
        runtime = self.runtime.allowing(allowances)
        eps = runtime.draws(runtime.default_samples.elbo, 0)
        steps = with_allowances(runtime, self.modelled, eps, self.scores["anomaly_score"])
        with np.errstate(all="ignore"):
            return self.scores | {
                "anomaly_score": saturated(finish(steps)["anomaly_score"], -LOWEST)
            }

    @cached_property
    def old_p_values(self) -> Array:
        runtime = self.runtime
        assert runtime.p_values
        unusual = unusualness(self.allowing(runtime.manifest.allowances))
        return runtime.p_values.of(with_flaws(runtime, self.modelled, unusual))


def _require_enough(schema: Kind, usable: int, given: int) -> None:
    fewest = FEWEST_PICTURES if schema.picture_types else FEWEST_ROWS
    if usable < fewest:
        history = f" after the first {schema.lookback:,} of each series" * bool(schema.lookback)
        raise InputError(
            f"calibration needs at least {fewest} {schema.row_noun}s{history}, and got "
            f"{given:,}{' in all' * bool(history)}; with n of them, no p_value is below 1 / (n + 1)"
        )
