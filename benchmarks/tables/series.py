"""Anomalies in series: a folder of CSV files, each a time, some columns and the label `anomaly`.

The first rows of a file train. The figure is the average precision on the later ones, row by row,
with no point adjustment. The baselines see columns that are standardised on the training rows, in
windows of `--window`. vaeserve gets no option but the time, and picks its own window.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import vaeserve
from benchmarks import figures


def baselines(values, first, window):
    values = StandardScaler().fit(values[:first]).transform(values)
    windows = sliding_window_view(values, window, 0).reshape(len(values) - window + 1, -1)
    train, test = np.split(windows, [first - window + 1])
    return {
        "PCA": -PCA(8, random_state=0).fit(train).score_samples(test),
        "5-NN": NearestNeighbors(n_neighbors=5).fit(train).kneighbors(test)[0][:, -1],
        "forest": -IsolationForest(random_state=0).fit(train).score_samples(test),
    }


def measure(path, train, window):
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    rows = pd.read_csv(path)
    first, labels = int(train * len(rows) if train < 1 else train), rows.pop("anomaly")
    started = time.process_time()
    options = {"time": rows.columns[0]} if window else {}
    if not window:
        rows = rows.iloc[:, 1:]
    model = vaeserve.train(rows[:first], progress=False, **options)
    seconds = time.process_time() - started
    scores = {"vaeserve": model.elbo(rows).anomaly_score[first:]}
    if window:
        scores |= baselines(rows.iloc[:, 1:].to_numpy(), first, window)
    found = {name: average_precision_score(labels[first:], own) for name, own in scores.items()}
    return found | {"chance": labels[first:].mean(), "CPU seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=float, required=True, help="rows, or a share of them")
    parser.add_argument(
        "--window", type=int, help="the baselines'; without it, rows are scored alone"
    )
    parser.add_argument("--jobs", type=int, default=1, help="files at a time, one core each")
    options = vars(parser.parse_args())
    paths, jobs, measured = sorted(options.pop("folder").glob("*.csv*")), options.pop("jobs"), []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for path, own in zip(paths, pool.map(partial(measure, **options), paths), strict=True):
            if not measured:
                figures.table(["file", *own], [])
            measured.append(figures.line([path.name.split(".")[0], *own.values()])[1:])
    figures.line(["mean", *np.mean(measured, 0)])


if __name__ == "__main__":
    main()
