"""How well gradient boosting tells samples from real rows: 0.5 is not at all.

The model trains on 70% of a table. The other rows, less those with gaps since samples have none,
stand against as many samples, and against training rows whose columns were each shuffled.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

import vaeserve
from benchmarks import figures
from benchmarks.tables import frames


def aurocs(frame, prior, seed):
    train = frame.sample(frac=0.7, random_state=seed)
    model = vaeserve.train(train, prior=prior, seed=seed, progress=False)
    columns = model.describe()["columns"]
    # Copies of one row on both sides of a fold would let the classifier win by memory alone.
    real = frame.drop(train.index)[columns].dropna().drop_duplicates()
    random = np.random.default_rng(seed)
    sampled = pd.DataFrame(model.sample(len(real), seed=seed).x, columns=columns)
    shuffled = pd.DataFrame({c: random.choice(train[c].dropna(), len(real)) for c in columns})
    return [tell_apart(real, made, frame, seed) for made in (sampled, shuffled)]


def tell_apart(real, made, like, seed):
    x = np.concatenate([frames.one_hot(side, like) for side in (real, made)])
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    classifier, y = HistGradientBoostingClassifier(random_state=seed), np.repeat([0, 1], len(real))
    return cross_val_score(classifier, x, y, cv=folds, scoring="roc_auc").mean()


def rows(arguments):
    for path in arguments.files:
        runs = [aurocs(frames.read(path), arguments.prior, seed) for seed in range(arguments.seeds)]
        yield path.stem, *np.mean(runs, 0)


if __name__ == "__main__":
    figures.table(["table", "samples", "shuffled columns"], rows(frames.arguments(__doc__)))
