"""What the table benchmarks share: their command line, their split, and tables as numbers."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import vaeserve

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 10_000, 5000


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", type=Path, nargs="+", help="CSV files, or folders of them")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ignore", action="append", default=[], help="a column to leave out")
    return parser


def files(arguments):
    """A pair NAME-train and NAME-test is one table, which goes by its first file."""
    for path in arguments.tables:
        found = sorted(path.glob("*.csv*")) if path.is_dir() else [path]
        yield from (file for file in found if "-test." not in file.name)


def name_of(path):
    return path.name.partition(".")[0].removesuffix("-train")


def read(path, ignore=(), gaps=False):
    """Its complete rows, or with `gaps` all. Labels are text, and `?` is one of them."""
    frame = pd.read_csv(path, sep=None, engine="python", skipinitialspace=True)
    frame = frame.drop(columns=ignore, errors="ignore")
    frame = frame if gaps else frame.dropna()
    flags = frame.select_dtypes(bool).map(lambda flag: "yes" if flag else "no")
    return frame.assign(**flags).replace("?", "unstated")


def split(path, ignore, most_test_rows=MOST_TEST_ROWS, gaps=False):
    """The training rows and the test rows."""
    frame = read(path, list(ignore), gaps)
    if "-train." in path.name:
        test = read(path.with_name(path.name.replace("-train.", "-test.")), list(ignore), gaps)
        return frame, test[:most_test_rows]
    frame = frame.sample(frac=1, random_state=0)
    count = min(MOST_TRAINING_ROWS, int(0.7 * len(frame)))
    return frame[:count], frame[count:][:most_test_rows]


def trained(frame, arguments):
    """The model, and the seconds from the data frame to a model that answers."""
    started = time.perf_counter()
    return vaeserve.train(frame, progress=False, seed=arguments.seed), time.perf_counter() - started


def frame_of(result):
    return pd.DataFrame(result.x, columns=result.columns).infer_objects()


def is_number(column):
    return pd.api.types.is_numeric_dtype(column)


def coded(*frames):
    """The frames' rows as one array, with each label as its rank by frequency."""
    joined = pd.concat(frames, ignore_index=True)
    for name in joined:
        if not is_number(joined[name]):
            ranks = {label: rank for rank, label in enumerate(joined[name].value_counts().index)}
            joined[name] = joined[name].map(ranks)
    return joined.to_numpy(float)


def detection(real, made):
    """The AUROC of gradient boosting at telling samples from real rows. 0.5 is not at all."""
    classifier, y = (
        HistGradientBoostingClassifier(random_state=0),
        np.repeat([0, 1], [len(real), len(made)]),
    )
    return cross_val_score(classifier, coded(real, made), y, cv=3, scoring="roc_auc").mean()


def one_hot(frame, like):
    """Numbers, with a column for each of `like`'s labels. A gap stays NaN in all of its columns."""
    parts = {}
    for name in frame:
        if is_number(like[name]):
            parts[name, None] = frame[name].astype(float)
        else:
            for label in sorted(like[name].dropna().unique()):
                parts[name, label] = (frame[name] == label).astype(float).where(frame[name].notna())
    return pd.DataFrame({key: part.to_numpy() for key, part in parts.items()})
