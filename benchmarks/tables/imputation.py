"""Filling gaps, beside scikit-learn's imputers.

A fifth of all cells are hidden at random. Every method is fitted to what is left, and fills the
same table. The error is over the hidden numbers, in standard deviations of their column.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import vaeserve
from benchmarks import figures
from benchmarks.tables import frames


def errors(truth, prior, seed):
    """For each method, the RMSE of its numbers and the share of its labels that are wrong."""
    holed = truth.mask(np.random.default_rng(seed).random(truth.shape) < 0.2)
    filled = vaeserve.train(holed, prior=prior, seed=seed, progress=False).impute(holed)
    truth, holed = truth[filled.columns], holed[filled.columns]
    numbers = frames.one_hot(holed, truth)
    center, spread = numbers.mean().to_numpy(), numbers.std().to_numpy()
    guesses = [frames.one_hot(pd.DataFrame(filled.x, columns=filled.columns), truth)]
    for imputer in (IterativeImputer(random_state=seed), KNNImputer()):
        with warnings.catch_warnings(action="ignore"):
            guess = imputer.fit_transform((numbers.to_numpy() - center) / spread) * spread + center
        guesses.append(pd.DataFrame(guess, columns=numbers.columns))
    return [judge(guess, truth, holed) for guess in guesses]


def judge(guess, truth, holed):
    squares, wrong = [], []
    for name in truth:
        hidden = (holed[name].isna() & truth[name].notna()).to_numpy()
        real, made = truth[name].to_numpy()[hidden], guess[name][hidden]
        if pd.api.types.is_numeric_dtype(truth[name]):
            squares += list(((np.ravel(made) - real) / truth[name].std()) ** 2)
        else:
            wrong += list(made.idxmax(axis=1).to_numpy() != real)
    return np.mean(squares) ** 0.5, np.mean(wrong) if wrong else np.nan


def rows(arguments):
    for path in arguments.files:
        runs = [errors(frames.read(path), arguments.prior, seed) for seed in range(arguments.seeds)]
        rmse, wrong = np.mean(runs, 0).T
        yield path.stem, "RMSE", *rmse
        if np.isfinite(wrong).all():
            yield path.stem, "wrong labels", *wrong


if __name__ == "__main__":
    header = ["table", "error", "vaeserve", "IterativeImputer", "KNNImputer"]
    figures.table(header, rows(frames.arguments(__doc__)))
