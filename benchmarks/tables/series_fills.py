"""Fills and forecasts of series, on a folder of CSV files as `benchmarks.tables.series` takes.

The first rows of a file train, and cells of the later ones are hidden. A fill's RMSE is given as a
share of that of `pandas.interpolate`, and a forecast's as a share of the better of the last value
and the last day. Coverage is that of the 90% interval of `draws`. No fill here depends on the
networks, so those train for one epoch.
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import vaeserve
from benchmarks import figures
from tests.support.exports import only_the_model

GAPS = {1: (12, 1), 12: (60, 1), 60: (180, 3)}  # by length: the steps between them, and the trials
MOST_GAPS = 200  # in one trial
HORIZON, FORECASTS = 10, 12
DRAWS = 19  # the lowest and highest of so many are a 90% interval


def answers(model, rows, hidden, columns, context=0):
    """Of the hidden cells: the errors of the best fills, and whether the draws cover them."""
    gappy = rows.copy()
    gappy.loc[gappy.index[hidden], columns] = np.nan
    truth, result = rows[columns].to_numpy()[hidden], model.impute(gappy, context=context)
    cells = np.ix_(hidden - context, [result.columns.index(name) for name in columns])
    drawn = model.impute(gappy, context=context, draws=DRAWS).x.swapaxes(1, 2)[cells].astype(float)
    line = gappy[columns].interpolate().to_numpy()[hidden]
    covered = (drawn.min(2) <= truth) & (truth <= drawn.max(2))
    return result.x[cells].astype(float) - truth, covered, line - truth


def gap_trials(model, rows, first, names, length, random):
    """Whole rows, and then each column alone if others help it. If none do, that is the same."""
    courses = model.describe()["data"]["series"]["fills"]["courses"]
    spacing, trials = GAPS[length]
    spacing = max(spacing, (len(rows) - first) // MOST_GAPS)
    for _ in range(trials):
        starts = np.arange(first + random.integers(spacing), len(rows) - length, spacing)
        hidden = (starts[:, None] + np.arange(length)).ravel()
        if len(hidden):
            yield f"{length}, whole rows", names, answers(model, rows, hidden, names)
            for name in (name for name in names if courses[name][0]["priors"][0]["partners"]):
                yield f"{length}, one column", [name], answers(model, rows, hidden, [name])


def forecast_trials(model, rows, first, names):
    day = round(pd.Timedelta("1D") / pd.to_datetime(rows.iloc[:, 0]).diff().median())
    values = rows[names].to_numpy()
    for end in np.linspace(first, len(rows) - HORIZON, FORECASTS).astype(int):
        hidden = np.arange(end, end + HORIZON)
        found = answers(model, rows[: end + HORIZON], hidden, names, int(end))
        yesterday = [values[hidden - day] - values[hidden]] if day <= first else []
        yield f"the last {HORIZON}", names, (*found, *yesterday)  # the line stays at the last value


def measure(path, train, seed):
    """For each case and column: the ratio of the RMSEs, and the coverage."""
    rows, random = pd.read_csv(path).drop(columns="anomaly"), np.random.default_rng(seed)
    first = int(train * len(rows) if train < 1 else train)
    with only_the_model():
        model = vaeserve.train(rows[:first], time=rows.columns[0], epochs=1, progress=False)
    names, found = model.describe()["columns"][1:], defaultdict(list)
    rows = rows.astype(dict.fromkeys(names, float))
    trials = [gap_trials(model, rows, first, names, length, random) for length in GAPS]
    for some in (*trials, forecast_trials(model, rows, first, names)):
        for case, columns, arrays in some:
            for name, own in zip(columns, np.transpose(arrays), strict=True):
                found[case, name].append(own)
    for (case, name), parts in found.items():
        ours, covered, *naive = np.vstack(parts).T
        squares = [np.square(errors).mean() + 1e-30 for errors in (ours, *naive)]
        ratio = (squares[0] / min(squares[1:])) ** 0.5
        yield case, f"{path.name.split('.')[0]}: {name}", ratio, covered.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=float, required=True, help="rows, or a share of them")
    parser.add_argument("--seed", type=int, default=0, help="of the gaps' places")
    options = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    paths = sorted(options.folder.glob("*.csv*"))
    lines = [line for path in paths for line in measure(path, options.train, options.seed)]
    measured = pd.DataFrame(lines, columns=["case", "column", "ratio", "coverage"])
    figures.table(["hidden", "columns", "mean RMSE", "over 1.25", "worst", "which", "coverage"], [])
    for case, own in measured.groupby("case", sort=False):
        worst, over = own.loc[own.ratio.idxmax()], int((own.ratio > 1.25).sum())
        ratios = own.ratio.mean(), over, worst.ratio, worst.column
        figures.line([case, len(own), *ratios, own.coverage.mean()])


if __name__ == "__main__":
    main()
