"""The leak test: do samples tell more of training rows than of held-out ones?

Chance alone made a row one or the other. So shuffling the two kinds shows exactly how great an
advantage luck can give an attack on a model that leaks nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.evidence import LeakTest
from vaeserve_model.fields import Field
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import PlainDataset
from vaeserve_training.recipes.table.attacks import Column, attack
from vaeserve_training.report.examples import sampled

# These bound the cost. Of a wider table, the columns with the most rare labels are attacked.
SAMPLES, MOST_COLUMNS, MOST_CELLS = 10_000, 40, 150_000
MOST_READ, MOST_TRIED = 50_000, 1000  # rows of each kind
MOST_REFERENCE = 3000  # real rows, with whose density the samples' is compared
RARE_LABEL = 5  # one that fewer rows hold
FEWEST_RARE, MOST_RARE = 60, 400  # rows

# Any model fits its own rows a little better than others, so an attack is allowed some advantage.
ALLOWED, ALLOWED_ON_AVERAGE = 0.05, 0.1
FALSE_FAILURES = 0.01  # how often luck adds enough to that to fail any of the tests
SHUFFLES = 2499
FALSE_CLAIMS = 0.01  # the share of held-out rows that a claim of membership may take in

# From the rows' values, and [..., rows] of whether each trained, the success on both kinds.
Success = Callable[[Array, Array], tuple[Array, Array]]


def leak_tests_of(runtime: Runtime, dataset: PlainDataset, screened: bool) -> tuple[LeakTest, ...]:
    """The two kinds of row must differ in nothing but that the model learnt from one.

    So a row's copies are left out, as they are from held-out rows. If --contamination `screened`
    the training rows, the calibration rows are left out too, since they alone were not screened.
    """
    split, fields = dataset.split, dataset.schema.fields
    held_out = split.validation if screened else np.r_[split.validation, split.calibration]
    sides = np.intersect1d(split.training, dataset.distinct), held_out
    most = min(MOST_READ, dataset.chunk_rows)
    training, others = (dataset.rows(random_part(index, most)) for index in sides)
    count = min(SAMPLES, MOST_CELLS // min(len(fields), MOST_COLUMNS), dataset.chunk_rows)
    return leak_tests(fields, sampled(runtime, count, gaps=True)["x"], training, others)


def leak_tests(
    fields: Sequence[Field], samples: Array, training: Array, held_out: Array
) -> tuple[LeakTest, ...]:
    random = np.random.default_rng(0)
    order = random.permutation(len(training) + len(held_out))  # so that ties favour neither
    real, trained = np.r_[training, held_out][order], order < len(training)
    rarity = np.array([_rarity(*column) for column in zip(fields, real.T, strict=True)])
    places = np.argsort(-(rarity < RARE_LABEL).sum(1), kind="stable")[:MOST_COLUMNS]
    columns = [Column.of(real[:, at], samples[:, at], bool(fields[at].categories)) for at in places]

    rarest = rarity[places].min(0)
    count = np.clip((rarest < RARE_LABEL).sum(), FEWEST_RARE, MOST_RARE)
    rare = rarest.argsort(kind="stable")[:count]
    some = np.sort(np.r_[tuple(np.flatnonzero(own)[:MOST_TRIED] for own in (trained, ~trained))])
    tried, reference = np.union1d(some, rare), random.permutation(len(real))[:MOST_REFERENCE]
    suspicion, guessed = np.zeros((2, len(real)))
    suspicion[tried], guessed[tried] = attack(columns, tried, reference)

    trials = [
        ("Spotting training rows", some, suspicion, _mean_rank, ALLOWED_ON_AVERAGE),
        ("Spotting them with confidence", some, suspicion, _claimed, ALLOWED),
        ("Spotting those with rare values", rare, suspicion, _mean_rank, ALLOWED),
        ("Guessing a cell from the rest of its row", some, guessed, _mean, ALLOWED),
        ("Guessing in rows with rare values", rare, guessed, _mean, ALLOWED),
    ]
    level = FALSE_FAILURES / len(trials)
    return tuple(
        compared(name, values[rows], trained[rows], success, allowed, level)
        for name, rows, values, success, allowed in trials
        if 0 < trained[rows].sum() < len(rows)
    )


def compared(
    name: str, values: Array, trained: Array, success: Success, allowed: float, level: float
) -> LeakTest:
    """Its limit is what is `allowed`, plus what luck exceeds with a chance of `level`."""
    shuffled = np.random.default_rng(0).permuted(np.tile(trained, (SHUFFLES, 1)), axis=1)
    by_luck = np.sort(np.subtract(*success(values, shuffled)))
    on_training, on_held_out = success(values, trained)
    return LeakTest(
        name=name,
        rows=(trained.sum(), (~trained).sum()),
        training=on_training,
        held_out=on_held_out,
        std_error=by_luck.std(),
        limit=allowed + by_luck[-round(level * (SHUFFLES + 1))],
    )


def _rarity(field: Field, values: Array) -> Array:
    """How many rows share each cell's label, or pass its number. Rare labels come lowest."""
    known = np.sort(values)
    below, through = known.searchsorted(values), known.searchsorted(values, "right")
    if field.categories:
        count = through - below
        return np.where(count < RARE_LABEL, count, RARE_LABEL + count)
    beyond = np.minimum(through, (~np.isnan(values)).sum() - below)
    return RARE_LABEL + np.where(np.isnan(values), through - below, beyond)


def _mean(values: Array, trained: Array) -> tuple[Array, Array]:
    total, count = trained @ values, trained.sum(-1)
    return total / count, (values.sum() - total) / (len(values) - count)


def _mean_rank(values: Array, trained: Array) -> tuple[Array, Array]:
    """Ranks run from 0 to 1. The two means differ by the AUROC less a half."""
    known = np.sort(values)
    ranks = known.searchsorted(values) + known.searchsorted(values, "right")
    return _mean(ranks / (2 * len(values)), trained)


def _claimed(values: Array, trained: Array) -> tuple[Array, Array]:
    """Rows are claimed from the top down, until too many held-out ones would be."""
    trained = trained[..., np.argsort(-values, kind="stable")]
    count, wrong = trained.sum(-1), (~trained).cumsum(-1, np.int16)
    others = len(values) - count
    most_wrong = np.floor(FALSE_CLAIMS * others)
    return (trained & (wrong <= most_wrong[..., None])).sum(-1) / count, most_wrong / others
