"""Anomaly detection on a folder of .npz files that hold rows `X` and labels `y` (1: anomaly).

Half the normal rows train, at most 10,000. The other half and all anomalies are the test set, cut
to 20,000. With `--dirty`, up to 10,000 rows of both kinds train, and the same are scored.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import vaeserve
from benchmarks import figures

CORRUPTED_ROWS = 200
BLAMED = 10  # nats of surprise, from which another column counts as named too


def fitted(train, options):
    """The model, the columns that it uses, and the seconds from the array to its first answer."""
    warnings.simplefilter("ignore", vaeserve.DataWarning)  # anomalies do bring unseen values
    started = time.perf_counter()
    model = vaeserve.train(train, progress=False, **options)
    seconds = round(time.perf_counter() - started)
    return model, [int(name[1:]) for name in model.describe()["columns"]], seconds


def read(path):
    with np.load(path) as arrays:
        return arrays["X"].astype(float), arrays["y"] == 1


def clean(path, options):
    (x, y), random = read(path), np.random.default_rng(0)
    normal = random.permutation(np.flatnonzero(~y))
    half = len(normal) // 2
    test = random.permutation(np.r_[normal[half:], np.flatnonzero(y)])[:20_000]
    train, test, y = x[normal[:half][:10_000]], x[test], y[test]
    model, used, seconds = fitted(train, options)
    scores, ordinary = model.elbo(test[:, used]), test[~y][:CORRUPTED_ROWS, used]
    return {
        "AUROC": 100 * roc_auc_score(y, scores.anomaly_score),
        "of ELBO": 100 * roc_auc_score(y, -scores.elbo),
        "of 5-NN": 100 * roc_auc_score(y, nearest_neighbours(train, test)),
        "blamed alone, 5 sd": 100 * blame(model, train[:, used], ordinary, 5),
        "500 sd": 100 * blame(model, train[:, used], ordinary, 500),
        "seconds": seconds,
    }


def dirty(path, options):
    x, y = read(path)
    rows = np.random.default_rng(0).permutation(len(x))[:10_000]
    x, y = x[rows], y[rows]
    model, used, seconds = fitted(x, options)
    ours = model.elbo(x[:, used]).anomaly_score
    forest = -IsolationForest(random_state=0).fit(x).score_samples(x)
    return {
        "AUROC": 100 * roc_auc_score(y, ours),
        "average precision": 100 * average_precision_score(y, ours),
        "forest's AUROC": 100 * roc_auc_score(y, forest),
        "forest's precision": 100 * average_precision_score(y, forest),
        "seconds": seconds,
    }


def nearest_neighbours(train, test):
    scaler = StandardScaler().fit(train)
    neighbours = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
    return neighbours.kneighbors(scaler.transform(test))[0][:, -1]


def blame(model, train, rows, deviations):
    """How often `surprise` peaks at a cell that was moved up or down, and names no other."""
    spread, random = train.std(0), np.random.default_rng(0)
    column = random.choice(np.flatnonzero(spread > 1e-9), len(rows))
    shift = deviations * spread[column] * random.choice([-1, 1], len(rows))
    # A fraction in a column of whole numbers would give itself away.
    whole = (train == train.round()).all(0)[column]
    moved = np.arange(rows.shape[1]) == column[:, None]
    shift = np.where(whole, np.sign(shift) * np.ceil(abs(shift)), shift)
    surprise = model.elbo(rows + moved * shift[:, None], explain=True).surprise
    others = np.where(moved, -np.inf, surprise).max(1)
    return float(np.mean(others < np.minimum(BLAMED, surprise[moved])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dirty", action="store_true", help="train on the anomalies too")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="sets at a time, one core each")
    options = vars(parser.parse_args())
    paths, jobs = sorted(options.pop("folder").glob("*.npz")), options.pop("jobs")
    measure, measured = dirty if options.pop("dirty") else clean, []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for path, own in zip(
            paths, pool.map(partial(measure, options=options), paths), strict=True
        ):
            if not measured:
                figures.table(["set", *own], [])
            measured.append(figures.line([path.stem, *own.values()])[1:])
    figures.line(["mean", *np.mean(measured, 0)])


if __name__ == "__main__":
    main()
