"""How often stretches of a series drift: ordinary ones, and ones whose column has moved.

Each trial has a history of its own, and later stretches of several lengths. The columns' tests need
no trained model. With --files, the first half of each file's rows before its first labelled anomaly
is the history, and the stretches come from the second half. With --train, a model is trained on
each process, and its false alarms and its verdicts on fresh stretches are measured too.
"""

import argparse
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import vaeserve
from benchmarks import figures
from vaeserve._api.call import in_memory
from vaeserve._files import ReadOptions
from vaeserve._files.frames import match_frame
from vaeserve_model.data.signature import Estimation
from vaeserve_model.kinds.series.baseline import baseline_of
from vaeserve_model.operations.drift import Drift, binned, series_of
from vaeserve_model.runtime.runtime import finish
from vaeserve_training.reading.series import read_series
from vaeserve_training.settings import Settings

HISTORY, LENGTHS = 1344, (1, 12, 24, 168, 4000)  # in hours
HOURS = np.arange(HISTORY + 2 * max(LENGTHS))
DAY = np.sin(2 * np.pi * HOURS / 24)
MACHINES = 6
SHIFT = 3  # standard deviations of a process' irregular part, which is 1 in each


def slow(random, correlation):
    noise = random.normal(size=len(HOURS) + 2000)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[2000:]


def runs(random, on, off):
    """True and false in turn, for about so many steps each."""
    lengths = random.geometric(1 / np.resize([off, on], 2000))
    return np.repeat(np.arange(2000) % 2 == 1, lengths)[: len(HOURS)]


def long_memory(random):
    return sum(slow(random, own) for own in (0, 0.7, 0.95, 0.99)) / 2


PROCESSES = {
    "independent": lambda r: slow(r, 0),
    "skewed": lambda r: np.exp(slow(r, 0.5)) / 2.16,
    "correlation 0.9": lambda r: slow(r, 0.9),
    "correlation 0.98, daily cycle": lambda r: slow(r, 0.98) + DAY,
    "long memory": long_memory,
    "strong daily cycle": lambda r: slow(r, 0.5) + 10 * DAY,
    "daily cycle of the spread": lambda r: slow(r, 0) * (1 + 0.9 * DAY),
    "weekdays and weekends": lambda r: slow(r, 0.5) + (HOURS // 24 % 7 < 5) * (8 + 4 * DAY),
    "rare busy spells": lambda r: slow(r, 0) + 6 * runs(r, 20, 300),
    "bursts of gaps": lambda r: np.where(runs(r, 20, 300), np.nan, slow(r, 0.5)),
    "labels in long runs": lambda r: np.where(runs(r, 40, 80), "busy", "idle"),
    "running total": lambda r: (10 + 3 * DAY + slow(r, 0.5)).cumsum(),
    "random walk": lambda r: slow(r, 0).cumsum(),
    "fleet, own levels": lambda r: np.array(
        [r.normal(0, 10) + slow(r, 0.9) for _ in range(MACHINES)]
    ),
    "fleet, shared weather": lambda r: (
        0.9 * slow(r, 0.95) + 0.44 * np.array([slow(r, 0) for _ in range(MACHINES)])
    ),
}
ACCUMULATED = ("running total", "random walk")


def frame_of(values):
    """In time order. Its index is the hour."""
    time = pd.Timestamp("2025-01-06").timestamp() + 3600 * HOURS
    values = values.round(2) if values.dtype.kind == "f" else values
    if values.ndim == 1:
        return pd.DataFrame({"time": time, "x": values})
    own = [pd.DataFrame({"time": time, "unit": f"U{n}", "x": x}) for n, x in enumerate(values)]
    return pd.concat(own).sort_index(kind="stable")


def stretch(frame, length, random):
    """Of a fleet, half the time that of one machine."""
    start = random.integers(HISTORY, len(HOURS) - length)
    rows = frame.loc[start : start + length - 1]
    return rows[rows.unit == "U0"] if "unit" in rows and random.random() < 0.5 else rows


def moved(rows, name):
    if not pd.api.types.is_numeric_dtype(rows.x):
        return rows.assign(x="broken")
    return rows.assign(x=rows.x + SHIFT * (np.arange(len(rows)) if name in ACCUMULATED else 1))


def options_for(frame):
    return {"time": frame.columns[0]} | ({"series": "unit"} if "unit" in frame else {})


def judge_for(history):
    """Gives the columns that drift. Every p_value is 1, so all the level is left to them."""
    settings = Settings(**options_for(history))
    schema, rows, _ = read_series(in_memory(history, ReadOptions()), settings.time, settings)
    order, everything = schema.windows.timeline(rows).order, np.ones(len(rows), bool)
    baseline = baseline_of(schema, rows, np.ones(len(rows)), order, everything)
    model = SimpleNamespace(schema=schema, baseline=baseline, estimation=Estimation())
    as_table = SimpleNamespace(
        schema=schema,
        baseline=baseline.changed(columns=schema.bins(rows), stretches=None),
        estimation=Estimation(),
    )

    def judge(frame, independent=False):
        own = as_table if independent else model
        batch = schema.batch(schema.codec.from_data(match_frame(frame, schema, False)))
        fields = finish(binned(own.baseline, batch, slice(None), np.ones(len(frame))))
        return Drift().report(own, Drift().counts(own, fields), series_of(fields)).drifted

    return judge


def simulated(histories, batches=5):
    for name, process in PROCESSES.items():
        random, found = np.random.default_rng(0), []
        for _ in range(histories):
            frame = frame_of(process(random))
            judge = judge_for(frame.loc[: HISTORY - 1])
            for rows in (stretch(frame, n, random) for _ in range(batches) for n in LENGTHS):
                found.append([judge(rows, True), judge(rows), "x" in judge(moved(rows, name))])
        shares = np.reshape([list(map(bool, own)) for own in found], (-1, len(LENGTHS), 3)).mean(0)
        yield name, shares[:, 0].mean(), *shares[:, 1], *shares[1:, 2]


def real(folder):
    found = []
    for path in sorted(folder.glob("*.csv*")):
        frame = pd.read_csv(path)
        ordinary = frame[: frame.pop("anomaly").cumsum().searchsorted(1)]
        if (half := len(ordinary) // 2) < 200:
            continue
        judge, later = judge_for(ordinary[:half]), ordinary[half:]
        for parts in (16, 4, 1):
            for place, some in enumerate(np.array_split(np.arange(len(later)), parts)):
                rows, name = later.iloc[some], later.columns[1 + place % (later.shape[1] - 1)]
                raised = rows.assign(**{name: rows[name] + SHIFT * ordinary[name][:half].std()})
                results = bool(judge(rows, True)), bool(judge(rows)), name in judge(raised)
                found.append((parts, *results))
    for parts, own in pd.DataFrame(found).groupby(0):
        yield f"{folder.name}, 1/{parts} of the later half", len(own), *own.mean()[1:]


def trained(names, batches=40):
    for seed, name in enumerate(names):
        random = np.random.default_rng(seed)
        frame = frame_of(PROCESSES[name](random))
        frame["other"] = random.normal(size=len(frame)).round(2)
        model = vaeserve.train(frame.loc[: HISTORY - 1], progress=False, **options_for(frame))
        p_values = model.elbo(frame.loc[HISTORY:]).p_value
        some = [stretch(frame, n, random) for n in (12, 24, 168, 1000) for _ in range(batches)]
        weeks = [stretch(frame, 168, random) for _ in range(batches // 4)]
        spiked = [
            rows.assign(other=rows.other + 8 * (random.random(len(rows)) < 0.05)) for rows in weeks
        ]
        yield (
            name,
            *(np.mean(p_values <= level) for level in (0.01, 0.05)),
            np.mean([model.drift(rows).has_drifted for rows in some]),
            np.mean([not model.validate(rows).passed for rows in some]),
            np.mean([not model.validate(moved(rows, name)).passed for rows in weeks]),
            np.mean([not model.validate(rows).passed for rows in spiked]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=40, help="of each process")
    parser.add_argument("--files", type=Path, nargs="+", help="folders of labelled CSV files")
    parser.add_argument("--train", nargs="+", choices=PROCESSES, metavar="PROCESS")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    if arguments.files:
        header = ["stretches", "count", "drift as a table", "drift", "moved column named"]
        figures.table(header, (row for folder in arguments.files for row in real(folder)))
    elif arguments.train:
        header = ["process", "alerts at 0.01", "at 0.05", "drift", "fail"]
        figures.table([*header, "moved weeks fail", "spiked weeks fail"], trained(arguments.train))
    else:
        header = ["process", "drift as a table", *(f"drift in {n} h" for n in LENGTHS)]
        header += [f"named in {n} h" for n in LENGTHS[1:]]
        figures.table(header, simulated(arguments.histories))


if __name__ == "__main__":
    main()
