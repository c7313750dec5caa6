"""One model's pass through the rows, which keeps a few numbers for each."""

import hashlib
import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from vaeserve_model.data.batch import Batch
from vaeserve_model.data.kind import Kind
from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.comparison.common import WHOLE, Common, shared_labels
from vaeserve_model.operations.evaluation import EVALUATION_SAMPLES, seeded_groups
from vaeserve_model.runtime.draws import SampleNoise
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields

MOST_VALUES = 2**20  # of the modelled rows that are held at once
SHARE_SAMPLES = 4096  # that show how often a model expects the labels that the other lacks
NEVER = -100.0  # the ln of the width of a value that is not rounded


class Scoring:
    """It gathers these fields, of which a row has one number each.

    `score`, `p_value`: as a default /elbo gives them.
    `fit`: the log-likelihood of the features that both models measure alike.
    `known`: how many of those are no gaps.
    `digest`: the same for equal rows.
    `chance`: the ln of the probability that a fresh row is equal to this one.
    `series`, `step`: where a row of a series stands.
    """

    def __init__(self, runtime: Runtime, other: Kind, common: Common) -> None:
        self.runtime, self._other, self._common = runtime, other.modelled, common
        self._parts: dict[str, list[Array]] = defaultdict(list)
        self._done = 0

    def add(self, batch: Batch) -> None:
        size = max(1, MOST_VALUES // self.runtime.modelled.width)
        for start in range(0, len(batch.rows), size):
            self._keep(self._scored(batch.modelled(slice(start, start + size))))
        if isinstance(batch, SeriesBatch):
            timeline = batch.timeline
            steps = (timeline.times[batch.index] / timeline.series.step).round()
            self._keep({"series": timeline.keys[batch.index], "step": steps})

    def fields(self) -> Fields:
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}

    def _keep(self, fields: Fields) -> None:
        for name, values in fields.items():
            self._parts[name].append(values)

    @np.errstate(all="ignore")
    def _scored(self, x: Array) -> Fields:
        runtime = self.runtime
        scores = Elbo().run_modelled(runtime, x)
        digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in x)
        fields = {"score": unusualness(scores), "p_value": scores["p_value"]}
        fields["digest"] = np.frombuffer(digests, np.uint64)
        features = runtime.feature_map.features(x)
        if runtime.modelled.fields:
            fields["chance"] = scores["log_likelihood"] + ~np.isnan(features) @ self._log_widths
        if runtime.has_one_graph:  # the patches' errors cancel, and a second run would be dear
            fields["fit"] = scores["elbo"]
        elif not self._common.refusal:
            fields |= self._fit(features)
        self._done += len(x)
        return fields

    def _fit(self, features: Array) -> Fields:
        """Of what alerts judge. The year of a date is not, or any later model would fit better."""
        x, fields = self.runtime.feature_map.judged(features), {}
        charges = np.zeros(len(x))
        if self.runtime.modelled.fields:
            x = np.where(self._is_compared, x, np.nan)
            fields["known"] = np.count_nonzero(~np.isnan(x), axis=1).astype(np.int32)
            for place, (shared, log_share) in self._other_labels.items():
                is_other = ~np.isnan(x[:, place]) & ~np.isin(x[:, place], shared)
                x[is_other, place] = np.nan
                charges[is_other] += log_share
        parts = [self._bound(x[rows], seed) for rows, seed in seeded_groups(len(x), 0, self._done)]
        return fields | {"fit": np.concatenate(parts) + charges}

    def _bound(self, x: Array, seed: int) -> Array:
        runtime, eps = self.runtime, self.runtime.draws(EVALUATION_SAMPLES, seed)
        steps = runtime.in_chunks(len(x), len(eps), lambda some: bounds(runtime, x[some], eps))
        return finish(steps)["log_likelihood"]

    @cached_property
    def _is_compared(self) -> Array:
        """For each feature."""
        columns = self.runtime.modelled.fields
        is_shared = [column.name in self._common.columns for column in columns]
        return np.repeat(is_shared, [len(column.features) for column in columns])

    @cached_property
    def _other_labels(self) -> dict[int, tuple[list[int], float]]:
        """By feature: the labels that both models know, and the ln of this one's share of others.

        A label that is pooled or unknown in either model thus counts as "some other" in both.
        """
        others = dict(zip(self._other.names, self._other.fields, strict=True))
        found, place = {}, 0
        for column in self.runtime.modelled.fields:
            is_compared = column.name in self._common.columns
            if is_compared and (shared := shared_labels(column, others[column.name])) is not None:
                found[place] = shared
            place += len(column.features)
        drawn = self._drawn(list(found)) if found else np.empty((0, 0))
        counts = (np.sum(~np.isin(*pair)) for pair in zip(drawn.T, found.values(), strict=True))
        return {
            place: (shared, math.log((count + 0.5) / (SHARE_SAMPLES + 1)))
            for (place, shared), count in zip(found.items(), counts, strict=True)
        }

    def _drawn(self, places: list[int]) -> Array:
        """Some features of the model's own samples."""
        runtime, temperature = self.runtime, np.ones(1, np.float32)
        noise = SampleNoise(0, 0, runtime.latent_dim, len(runtime.modelled.features))

        def draw(some: slice) -> Fields:
            normal, uniform = noise.take(some.stop - some.start)
            drawn = runtime.run("sample", normal=normal, uniform=uniform, temperature=temperature)
            return {"x": drawn["x"][:, places]}

        return finish(runtime.in_chunks(SHARE_SAMPLES, 1, draw))["x"]

    @cached_property
    def _log_widths(self) -> Array:
        """For each feature, what turns its log-likelihood into the ln of a probability."""
        return np.array(
            [
                math.log(own.grid.step)
                if own.grid
                else NEVER * (not own.categories and own.type not in WHOLE)
                for own in self.runtime.modelled.features
            ]
        )
