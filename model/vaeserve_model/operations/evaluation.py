"""Means of the bounds over a data set, and where the gap to ln p(x) comes from."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from vaeserve_model.errors import RowError
from vaeserve_model.operations import Elbo, Encode
from vaeserve_model.operations.elbo import Diagnose
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

ACTIVE_VARIANCE = 0.01  # a latent is active if its mean varies more over rows (Burda et al., 2016)
EVALUATION_SAMPLES = 16  # draws for each row, unless the user asks for another number
ROWS_PER_SEED = 32  # rows that share their draws share an error, which would not average out


@dataclass(frozen=True)
class Estimate:
    mean: float
    std_error: float


class Moments:
    """A running mean and variance over rows (Chan et al., 1979)."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Array = np.zeros(())
        self._squares: Array = np.zeros(())

    def add(self, values: Array) -> None:
        values, total = values.astype(np.float64), self.count + len(values)
        shift = values.mean(0) - self.mean
        between = shift**2 * self.count * len(values) / total
        self._squares = self._squares + values.var(0) * len(values) + between
        self.mean, self.count = self.mean + shift * len(values) / total, total

    @property
    def variance(self) -> Array:
        return self._squares / max(1, self.count - 1)

    def estimate(self) -> Estimate:
        return Estimate(float(self.mean), math.sqrt(self.variance / self.count))


class Evaluation:
    """Takes modelled rows a chunk at a time, in constant memory."""

    def __init__(self, runtime: Runtime, samples: int, seed: int = 0) -> None:
        self.runtime, self.samples, self.seed = runtime, samples, seed
        self.rows = 0
        self._fields: dict[str, Moments] = defaultdict(Moments)
        self._means = Moments()

    def add(self, x: Array) -> None:
        self._means.add(Encode().run_modelled(self.runtime, x)["mean"])
        parts = [
            _run(Diagnose(samples=self.samples, seed=seed), self.runtime, x, rows)
            for rows, seed in seeded_groups(len(x), self.seed, self.rows)
        ]
        for name in parts[0]:
            self._fields[name].add(np.concatenate([part[name] for part in parts]))
        self.rows += len(x)

    def add_scores(self, scores: Fields) -> None:
        """In place of `add`, for rows that `Elbo` has scored and that are dear to score again."""
        for name in ("elbo", "reconstruction", "kl", "log_likelihood", "anomaly_score", "p_value"):
            self._fields[name].add(scores[name])
        self.rows += len(scores["elbo"])

    @property
    def estimates(self) -> Mapping[str, Estimate]:
        return {name: moments.estimate() for name, moments in self._fields.items()}

    @property
    def active_latents(self) -> int:
        return int((self._means.variance > ACTIVE_VARIANCE).sum())

    def bits_per_dim(self, field: str) -> float | None:
        """Only a probability of whole pixels, not a density, has a length in bits."""
        schema = self.runtime.schema
        if not schema.traits.discrete:
            return None
        return -self.estimates[field].mean / (schema.width * math.log(2))


def inference_gaps(
    runtime: Runtime, x: Array, steps: int, samples: int, seed: int = 0
) -> dict[str, Estimate]:
    """ln p(x) - ELBO in two parts (Cremer et al., 2018).

    The importance-weighted bound under the refined q stands in for ln p(x), so the approximation
    gap is, if anything, understated.
    """
    gaps: dict[str, Moments] = defaultdict(Moments)
    for rows, group_seed in seeded_groups(len(x), seed):
        guessed = _run(Elbo(samples=samples, seed=group_seed), runtime, x, rows)
        refined = _run(Elbo(samples=samples, seed=group_seed, refine=steps), runtime, x, rows)
        gaps["amortisation_gap"].add(refined["elbo"] - guessed["elbo"])
        gaps["approximation_gap"].add(refined["log_likelihood"] - refined["elbo"])
    return {name: moments.estimate() for name, moments in gaps.items()}


def seeded_groups(count: int, seed: int, before: int = 0) -> Iterator[tuple[slice, int]]:
    """A row's seed follows from its place in the whole data set, however that is cut up."""
    for start in range(-(before % ROWS_PER_SEED), count, ROWS_PER_SEED):
        group = (before + start) // ROWS_PER_SEED
        yield slice(max(0, start), start + ROWS_PER_SEED), (seed + group) % 2**63


def _run(operation: Elbo, runtime: Runtime, x: Array, rows: slice) -> Fields:
    try:
        return operation.run_modelled(runtime, x[rows])
    except RowError as error:
        raise error.shifted(rows.start) from None
