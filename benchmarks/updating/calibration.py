"""What `calibrate` does for data that has moved: false alarms, faults still caught, and seconds.

A file is cut in three: rows to train on, recent rows to calibrate on, and fresh rows to judge by.
A series is cut in time order. In the last two parts, one column, or the brightness of pictures, is
multiplied by each factor. A fault is a cell taken from another row, a spike of four standard
deviations in a series, or a grey square on a picture.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import vaeserve
from benchmarks import figures

MOST_ROWS = 10_000  # in each part
SPIKES_APART = 25  # rows
PICTURE_SIDE = 256  # at most


def read(path):
    """A CSV file, a .npy file of pictures, or a folder of pictures."""
    if path.is_dir():
        pictures = [Image.open(file) for file in sorted(path.rglob("*.*"))]
        size = np.minimum(pictures[0].size, PICTURE_SIDE).tolist()
        return np.stack([picture.resize(size) for picture in pictures])
    return np.load(path) if path.suffix == ".npy" else pd.read_csv(path, sep=None, engine="python")


def parts(rows, arguments):
    if arguments.time:
        rows = rows.sort_values(arguments.time, kind="stable")
    else:
        rows = rows.take(np.random.default_rng(0).permutation(len(rows)), 0)
    size = min(MOST_ROWS, len(rows) // 3)
    return [rows[start : start + size] for start in (0, size, 2 * size)]


def moved(rows, factor, column):
    if isinstance(rows, np.ndarray):
        return (rows * factor).round().clip(0, 255).astype(np.uint8)
    values = rows[column] * factor
    return rows.assign(**{column: values.round() if rows[column].dtype.kind == "i" else values})


def with_faults(rows, arguments):
    """The rows, and which of them have a fault."""
    random, rows = np.random.default_rng(1), rows.copy()
    if isinstance(rows, np.ndarray):
        side = rows.shape[1] // 5
        for picture in rows:
            top, left = random.integers(np.subtract(picture.shape[:2], side))
            picture[top : top + side, left : left + side] = 128
        return rows, np.ones(len(rows), bool)
    if arguments.time:
        is_wrong = np.arange(len(rows)) % SPIKES_APART == SPIKES_APART - 1
        values = rows[arguments.column]
        return rows.assign(**{arguments.column: values + 4 * values.std() * is_wrong}), is_wrong
    others = rows.take(random.permutation(len(rows))).set_axis(rows.index)
    chosen = random.integers(rows.shape[1], size=(len(rows), 1)) == np.arange(rows.shape[1])
    is_wrong = chosen & (others != rows) & others.notna()
    return rows.mask(is_wrong, others), is_wrong.any(axis=1).to_numpy()


def judged(model, fresh, arguments):
    p_values = model.elbo(fresh).p_value
    spoilt, is_wrong = with_faults(fresh[:2000], arguments)
    caught = np.mean(model.elbo(spoilt).p_value[is_wrong] <= 0.01)
    shares = (f"{share:.1%}" for share in (np.mean(p_values <= 0.05), np.mean(p_values <= 0.01)))
    return *shares, f"{caught:.0%}", "passes" if model.validate(fresh[:500]).passed else "fails"


def lines(model, recent, fresh, arguments):
    for factor in arguments.factors:
        later = moved(fresh, factor, arguments.column)
        with warnings.catch_warnings(record=True, action="always") as said:
            started = time.perf_counter()
            new = model.calibrated(moved(recent, factor, arguments.column))
            seconds = time.perf_counter() - started
        pairs = zip(judged(model, later, arguments), judged(new, later, arguments), strict=True)
        told = "; ".join(str(warning.message).partition(". ")[0] for warning in said)
        yield factor, *map(" → ".join, pairs), f"{seconds:.1f}", told


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file, or pictures as .npy or a folder")
    parser.add_argument("--column", help="the column that moves")
    parser.add_argument("--factors", type=float, nargs="+", default=[1, 1.1, 1.2, 2])
    parser.add_argument("--time", help="for a series")
    parser.add_argument("--backbone", help="for pictures")
    parser.add_argument("--ignore", action="append", default=[], help="a column to leave out")
    parser.add_argument("--model", type=Path, help="a bundle to train once, and then reuse")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    rows = read(arguments.data)
    training, recent, fresh = parts(
        rows.drop(columns=arguments.ignore) if arguments.ignore else rows, arguments
    )
    if arguments.model and arguments.model.exists():
        model = vaeserve.load(arguments.model)
    else:
        options = {name: own for name in ("time", "backbone") if (own := vars(arguments)[name])}
        model = vaeserve.train(training, arguments.model, progress=False, **options)
    print(f"{arguments.data.name}: {len(recent):,} rows in each part. Before → after.")
    header = ["factor", "p ≤ 0.05", "p ≤ 0.01", "faults caught", "validate", "seconds", "warnings"]
    figures.table(header, lines(model, recent, fresh, arguments))


if __name__ == "__main__":
    main()
