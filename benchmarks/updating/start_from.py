"""A fresh training against `--start-from`, on tables: fit, seconds, embeddings and false alarms.

A file is shuffled, and cut into old rows, a lot of new rows for each update, and test rows that no
model sees. Each update trains on its own lot, or with --append on all the rows so far.
"""

import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import vaeserve
from benchmarks import figures
from benchmarks.tables import frames
from vaeserve_training.report.embeddings import embedding_correlation

LEVELS = (0.05, 0.01)
CLIPPED = 0.01  # the share of the lowest ELBOs, so that no outlier rules their mean
HEADER = [
    *("table", "update", "run", "ELBO", "fit, s", "command, CPU s"),
    *("correlation with the first model", *(f"alarms at {level}" for level in LEVELS)),
]


def trained(rows, folder, *flags):
    """The model, the seconds of its fit, and the CPU seconds of the whole command."""
    rows.to_csv(file := folder.with_suffix(".csv"), index=False)
    command = [sys.executable, "-m", "vaeserve", "train", file, "-o", folder, *flags]
    before = os.times()
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return vaeserve.load(folder), int(re.search(r"stopped after (\d+) s", said)[1]), cpu


def judged(first, test, model, *seconds):
    scores = model.elbo(test)
    elbo = float(scores.elbo.clip(min=np.quantile(scores.elbo, CLIPPED)).mean())
    correlation = embedding_correlation(first.encode(test).mean, model.encode(test).mean)
    alarms = (float(np.mean(scores.p_value <= level)) for level in LEVELS)
    return elbo, *seconds, correlation, *alarms


def lines(path, arguments, scratch):
    frame = frames.read(path, arguments.ignore, gaps=True).sample(frac=1, random_state=0)
    size = min(arguments.rows, len(frame) // (arguments.updates + 2))
    test = frame[size * (arguments.updates + 1) :][: frames.MOST_TEST_ROWS]
    seed, parent = ("--seed", str(arguments.seed)), scratch / "first"
    first, *_ = trained(frame[:size], parent, *seed)
    for update in range(1, arguments.updates + 1):
        rows = frame[0 if arguments.append else size * update : size * (update + 1)]
        child = scratch / f"update-{update}"
        runs = {"--start-from": trained(rows, child, *seed, "--start-from", parent)}
        if update == arguments.updates:
            runs["fresh"] = trained(rows, scratch / "fresh", *seed)
        for name, run in runs.items():
            yield frames.name_of(path), update, name, *judged(first, test, *run)
        parent = child


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--rows", type=int, default=5000, help="in each lot, at most")
    parser.add_argument("--updates", type=int, default=1)
    parser.add_argument("--append", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    with tempfile.TemporaryDirectory() as scratch:
        paths = frames.files(arguments)
        figures.table(HEADER, (row for at in paths for row in lines(at, arguments, Path(scratch))))
