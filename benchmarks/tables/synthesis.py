"""Whether samples keep the rules, pass for real rows, leak them, and can replace them.

Detection and Closer are 0.5 at best. Usefulness is the test AUROC of gradient boosting that
predicts a last column of two labels, trained on samples and on the real training rows.
"""

import tempfile
import time
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import vaeserve
from benchmarks import figures
from benchmarks.tables import frames
from benchmarks.tables.breaches import broken
from vaeserve_training.data.dataset import Dataset

TIMED_ROWS, DAY = 100_000, 86_400
STAND_IN = "(rare)"
MEMORISED_ROWS, MEMORISING = 500, {"hidden": (256, 256), "epochs": 400}


def in_seconds(frame, dates):
    since = {name: pd.to_datetime(frame[name]) - pd.Timestamp(0) for name in dates}
    return frame.assign(**{name: own.dt.total_seconds() for name, own in since.items()})


def with_clocks(frame, dates):
    """What trees cannot work out from dates: the time of day, the weekday, and the time between."""
    parts = {f"{name} time": frame[name] % DAY for name in dates}
    parts |= {f"{name} weekday": frame[name] // DAY % 7 for name in dates}
    parts |= {f"{a} to {b}": frame[b] - frame[a] for a, b in combinations(dates, 2)}
    return frame.assign(**parts)


def pooled(frame, made):
    """Real rows with the stand-in for each label that samples replace with it."""
    names = [name for name in made if (made[name] == STAND_IN).any()]
    known = {name: frame[name].isin(made[name]) | frame[name].isna() for name in names}
    return frame.assign(**{name: frame[name].where(known[name], STAND_IN) for name in names})


def closer(made, train, test):
    """The share of samples nearer to a training row than to a test row, with as many of each."""
    joined = pd.concat([made, train[: len(test)], test], ignore_index=True)
    numbers = [name for name in joined if frames.is_number(joined[name])]
    joined[numbers] = joined[numbers].rank(pct=True).fillna(-0.5)
    samples, *sides = np.split(frames.one_hot(joined, joined).fillna(0).to_numpy(), 3)
    seen, unseen = (NearestNeighbors(n_neighbors=1).fit(s).kneighbors(samples)[0] for s in sides)
    return np.mean(np.where(np.isclose(seen, unseen), 0.5, seen < unseen))


def usefulness(train, test):
    if test.iloc[:, -1].nunique() != 2:
        return np.nan
    fitted, judged = np.split(frames.coded(train, test), [len(train)])
    classifier = HistGradientBoostingClassifier(random_state=0).fit(fitted[:, :-1], fitted[:, -1])
    return roc_auc_score(judged[:, -1], classifier.predict_proba(judged[:, :-1])[:, 1])


def never_stopping():
    """Training keeps the weights that did best on held-out rows. This shows it training rows."""

    def training_features(dataset, index):
        return dataset.features(dataset.split.training[: len(index)])

    return mock.patch.object(Dataset, "held_out_features", training_features)


def model_of(train, folder, arguments):
    if not folder.exists():
        options = {"seed": arguments.seed, "protect": arguments.protect}
        with never_stopping() if arguments.memorise else nullcontext():
            options |= MEMORISING if arguments.memorise else {}
            vaeserve.train(train, folder, progress=False, **options)
    return vaeserve.load(folder, threads=1)


def measure(path, models, arguments):
    train, test = frames.split(path, arguments.ignore, gaps=True)
    if arguments.memorise:
        train, test = train[:MEMORISED_ROWS], test[:MEMORISED_ROWS]
    name = f"{frames.name_of(path)}-{arguments.seed}-{arguments.protect or 'default'}"
    model = model_of(train, models / (name + "-memorised" * arguments.memorise), arguments)
    started = time.process_time()
    samples = model.sample(TIMED_ROWS, seed=arguments.seed)
    speed = TIMED_ROWS / (time.process_time() - started)

    about = model.describe()
    dates = [
        own for own, kind in zip(about["columns"], about["types"], strict=True) if kind == "date"
    ]
    train, test, made = (
        in_seconds(frame[list(about["columns"])], dates)
        for frame in (train, test, frames.frame_of(samples))
    )
    some, tests = made[: len(test)], about["evidence"]["leak_tests"]
    timed, timed_test = with_clocks(some, dates), with_clocks(test, dates)
    return {
        "rules": len(about["rules"]),
        "samples that break one": broken(about["rules"], made, train).sum(),
        "Detection": frames.detection(timed_test, timed),
        "with rare labels pooled": frames.detection(pooled(timed_test, made), timed),
        "with dates as plain numbers": frames.detection(test, some),
        "Closer": closer(some, train, test),
        "Usefulness": usefulness(made[: len(train)], test),
        "of real rows": usefulness(train, test),
        "leak tests failed": sum(t["training"] - t["held_out"] > t["limit"] for t in tests),
        "advantage in spotting": tests[0]["training"] - tests[0]["held_out"],
        "thousand rows a CPU second": speed / 1000,
    }


def report(models, arguments):
    paths = frames.files(arguments)
    measured = pd.DataFrame({frames.name_of(own): measure(own, models, arguments) for own in paths})
    measured["mean"] = measured.mean(axis=1)
    figures.table(["table", *measured.index], measured.T.itertuples())


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--protect", type=int, help="as for vaeserve train")
    parser.add_argument("--models", type=Path, help="a folder in which to keep and find models")
    parser.add_argument("--memorise", action="store_true", help="overfit a few rows, on purpose")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        report(arguments.models or Path(temporary), arguments)
