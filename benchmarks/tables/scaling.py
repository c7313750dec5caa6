"""How the CPU seconds of training, scoring and sampling grow with a table's rows and columns.

Training runs a fixed number of epochs, export included. All its rows are then scored on one thread.
"""

import tempfile
import time

import numpy as np

import vaeserve
from benchmarks import figures

SHAPES = [(5000, 15), (50_000, 15), (5000, 150)]
EPOCHS, SAMPLES = 10, 100_000


def table(rows, columns):
    """Related columns, skewed and rounded."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, 4)) @ random.normal(size=(4, columns)) / 2
    return np.exp(hidden + 0.3 * random.normal(size=(rows, columns))).round(2)


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(rows, columns):
    x = table(rows, columns)
    with tempfile.TemporaryDirectory() as scratch:
        options = {"epochs": EPOCHS, "progress": False}
        training = seconds(lambda: vaeserve.train(x, f"{scratch}/model", **options))
        model = vaeserve.load(f"{scratch}/model", threads=1)
    return (
        rows,
        columns,
        training,
        seconds(lambda: model.elbo(x)),
        seconds(lambda: model.sample(SAMPLES)),
    )


if __name__ == "__main__":
    vaeserve.train(table(100, 2), epochs=1, progress=False)  # the first run loads torch
    header = ["rows", "columns", "training", "scoring", f"{SAMPLES:,} samples"]
    figures.table(header, (measure(*shape) for shape in SHAPES))
