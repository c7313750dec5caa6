"""Filling gaps, beside scikit-learn's IterativeImputer with extra trees.

A fifth of the cells of up to 10,000 rows are hidden at random. Both methods are fitted to what is
left, and fill the same table. Errors are over the hidden numbers, in standard deviations of their
column. Trees can copy a cell from a twin of its row, so `--distinct` drops repeated rows first.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks import figures
from benchmarks.tables import frames

SEEDS, DRAWS, DRAWN_ROWS = 3, 100, 300


def by_trees(holed, truth, seed):
    """Ten extra trees for each column, with labels as one-hot columns."""
    numbers = frames.one_hot(holed, truth)
    trees = ExtraTreesRegressor(n_estimators=10, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # of not having converged
        guess = IterativeImputer(trees, random_state=seed).fit_transform(numbers.to_numpy())
    return pd.DataFrame(guess, columns=numbers.columns)


def error(guess, truth, holed):
    numbers = truth.select_dtypes("number")
    misses = [
        (np.ravel(guess[name]) - numbers[name])[holed[name].isna()] / numbers[name].std()
        for name in numbers
    ]
    return np.square(np.concatenate(misses)).mean() ** 0.5


def seed_shift(fills, truth, holed):
    """The most that a column's mean fill differs between two seeds."""
    numbers = truth.select_dtypes("number")
    hidden = holed[numbers.columns].isna()
    means = pd.DataFrame([fill[numbers.columns].where(hidden).mean() for fill in fills])
    return ((means.max() - means.min()) / numbers.std()).max()


def coverage(model, truth, holed):
    """How often a hidden number lies in the central 90% of its draws, the ends included."""
    is_number = truth.apply(frames.is_number).to_numpy()
    drawn = model.impute(holed[:DRAWN_ROWS], draws=DRAWS).x[..., is_number].astype(float)
    low, high = np.quantile(drawn, [0.05, 0.95], axis=1)
    real, given = (side[:DRAWN_ROWS].loc[:, is_number].to_numpy(float) for side in (truth, holed))
    return ((low <= real) & (real <= high))[np.isnan(given)].mean()


def measure(path, arguments):
    truth = frames.read(path, arguments.ignore).sample(frac=1, random_state=0)
    truth = truth.drop_duplicates() if arguments.distinct else truth
    truth = truth[: frames.MOST_TRAINING_ROWS].reset_index(drop=True)
    holed = truth.mask(np.random.default_rng(arguments.seed).random(truth.shape) < 0.2)
    model, _ = frames.trained(holed, arguments)
    fills = [frames.frame_of(model.impute(holed, seed=seed)) for seed in range(SEEDS)]
    truth, holed = truth[fills[0].columns], holed[fills[0].columns]
    errors = [error(g, truth, holed) for g in (fills[0], by_trees(holed, truth, arguments.seed))]
    spread = seed_shift(fills, truth, holed), coverage(model, truth, holed)
    return frames.name_of(path), *errors, *spread


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--distinct", action="store_true")
    arguments = parser.parse_args()
    header = ["table", "RMSE", "of extra trees", "seed shift", "coverage"]
    figures.table(header, (measure(path, arguments) for path in frames.files(arguments)))
