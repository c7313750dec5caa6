"""Whether samples pass for real rows, whether they copy them, and whether they can replace them.

Detection and Closer are 0.5 at best. The last two figures are the test AUROC of gradient boosting
that predicts a last column of two labels, trained on samples and on the real training rows.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import figures
from benchmarks.tables import frames


def closer(made, train, test):
    """The share of samples nearer to a training row than to a test row, with as many of each."""
    joined = pd.concat([made, train[: len(test)], test], ignore_index=True)
    numbers = [name for name in joined if frames.is_number(joined[name])]
    joined[numbers] = joined[numbers].rank(pct=True)
    samples, *sides = np.split(frames.one_hot(joined, joined).to_numpy(), 3)
    seen, unseen = (NearestNeighbors(n_neighbors=1).fit(s).kneighbors(samples)[0] for s in sides)
    return np.mean(np.where(np.isclose(seen, unseen), 0.5, seen < unseen))


def usefulness(train, test):
    if test.iloc[:, -1].nunique() != 2:
        return np.nan
    fitted, judged = np.split(frames.coded(train, test), [len(train)])
    classifier = HistGradientBoostingClassifier(random_state=0).fit(fitted[:, :-1], fitted[:, -1])
    return roc_auc_score(judged[:, -1], classifier.predict_proba(judged[:, :-1])[:, 1])


def measure(path, arguments):
    train, test = frames.split(path, arguments.ignore)
    model, seconds = frames.trained(train, arguments)
    made = frames.frame_of(model.sample(len(train), seed=arguments.seed))
    train, test, some = train[made.columns], test[made.columns], made[: len(test)]
    return (
        frames.detection(test, some),
        closer(some, train, test),
        seconds,
        usefulness(made, test),
        usefulness(train, test),
    )


def rows(arguments):
    measured = []
    for path in frames.files(arguments):
        measured.append(measure(path, arguments))
        yield frames.name_of(path), *measured[-1]
    yield "mean", *np.mean(measured, 0)


if __name__ == "__main__":
    header = ["table", "Detection", "Closer", "seconds", "AUROC from samples", "from real rows"]
    figures.table(header, rows(frames.parser(__doc__).parse_args()))
