"""Anomaly detection on a folder of .npz files that hold rows `X` and labels `y` (1: anomaly).

Half the normal rows train, at most 10,000. The other half and all anomalies are the test set, cut
to 20,000. Every set gets `prior="mixture"` and otherwise the defaults.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import vaeserve
from benchmarks import figures

LEVELS = (0.05, 0.01)
CORRUPTED_ROWS = 200


def measure(path, seed):
    warnings.simplefilter("ignore", vaeserve.DataWarning)  # anomalies do bring unseen values
    with np.load(path) as arrays:
        x, y = arrays["X"].astype(float), arrays["y"]
    random = np.random.default_rng(0)
    normal = random.permutation(np.flatnonzero(y == 0))
    half = len(normal) // 2
    test = random.permutation(np.r_[normal[half:], np.flatnonzero(y == 1)])[:20_000]
    train, test, anomalous = x[normal[:half][:10_000]], x[test], y[test] == 1

    started = time.perf_counter()
    model = vaeserve.train(train, prior="mixture", seed=seed, progress=False)
    seconds = time.perf_counter() - started
    described = model.describe()
    used = [int(name[1:]) for name in described["columns"]]
    scores = model.elbo(test[:, used])
    return (
        path.stem,
        100 * roc_auc_score(anomalous, scores.anomaly_score),
        100 * roc_auc_score(anomalous, -scores.elbo),
        100 * roc_auc_score(anomalous, nearest_neighbours(train, test)),
        round(seconds),
        100 * blame(model, train[:, used], test[~anomalous][:CORRUPTED_ROWS, used], random),
        described["held_out"]["rows"],
        int((~anomalous).sum()),
        *(float(np.mean(scores.p_value[~anomalous] <= level)) for level in LEVELS),
    )


def nearest_neighbours(train, test):
    scaler = StandardScaler().fit(train)
    neighbours = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
    return neighbours.kneighbors(scaler.transform(test))[0][:, -1]


def blame(model, train, rows, random):
    """How often `surprise` peaks at a cell that was moved up or down by 5 standard deviations."""
    spread = train.std(0)
    column = random.choice(np.flatnonzero(spread > 1e-9), len(rows))
    shift = 5 * spread[column] * random.choice([-1, 1], len(rows))
    # A fraction in a column of whole numbers would give itself away.
    whole = (train == train.round()).all(0)[column]
    rows = rows.copy()
    rows[np.arange(len(rows)), column] += np.where(
        whole, np.sign(shift) * np.ceil(abs(shift)), shift
    )
    return float(np.mean(model.elbo(rows, explain=True).surprise.argmax(1) == column))


def false_alarms(results, index, level):
    """Observed and exact rates over the sets, and the sampling error of their difference."""
    calibration, fresh, observed = np.array([(r[6], r[7], r[8 + index]) for r in results]).T
    exact = np.floor(level * (calibration + 1)) / (calibration + 1)
    variance = exact * (1 - exact) * (1 / (calibration + 2) + 1 / fresh)
    return level, observed.mean(), exact.mean(), variance.sum() ** 0.5 / len(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="sets at a time, one core each")
    arguments = parser.parse_args()
    header = [
        "set",
        "AUROC",
        "of ELBO",
        "5-NN",
        "seconds",
        "blamed, %",
        "calibration rows",
        "fresh rows",
    ]
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        paths = sorted(arguments.folder.glob("*.npz"))
        results = pool.map(partial(measure, seed=arguments.seed), paths)
        results = figures.table([*header, *(f"p <= {level}" for level in LEVELS)], results)
    figures.line(["mean", *np.mean([result[1:] for result in results], 0)])
    figures.table(
        ["level", "false alarms", "exact rate for these sizes", "standard error"],
        (false_alarms(results, *pair) for pair in enumerate(LEVELS)),
    )


if __name__ == "__main__":
    main()
