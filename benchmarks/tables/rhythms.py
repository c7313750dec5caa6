"""Made-up sensors with a daily rhythm: two faults, false alarms, and fills.

With `--long`, the memory and time of training on a million rows of 8 columns, and of scoring them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import vaeserve
from benchmarks import figures

DAY = 144  # rows, ten minutes apart
FIRST_ROWS = 16  # of a request, which lack history


def sensors(days, seed, start="2024-01-01", columns=3):
    random = np.random.default_rng(seed)
    angle = 2 * np.pi * np.arange(days * DAY) / DAY
    weather = pd.Series(random.normal(size=len(angle))).ewm(span=DAY // 4).mean().to_numpy()
    rows = pd.DataFrame({"time": pd.date_range(start, periods=len(angle), freq="10min")})
    for column in range(columns):
        noise = 0.1 * random.normal(size=len(angle))
        rows[f"s{column}"] = (np.sin(angle + column / 2) + weather + noise).round(3)
    return rows


def faults(model, seed):
    """The share of 20 days on which each fault raises an alert while it lasts, and is blamed."""
    rows, found = sensors(20, seed, "2025-01-01"), {}
    starts = DAY * np.arange(20) + 30  # near the first column's peak
    for name, length in (("a stuck sensor, 4 hours", 24), ("one value from 12 hours later", 1)):
        spoilt, during = rows.copy(), starts[:, None] + np.arange(length)
        source = starts.repeat(length) if length > 1 else starts + DAY // 2
        spoilt.loc[during.ravel(), "s0"] = rows.s0.to_numpy()[source]
        alerts = model.elbo(spoilt).p_value[during] <= 0.01
        blamed = [
            model.elbo(spoilt[: end + 1], explain=True, context=end).surprise.argmax() == 1
            for end in during[:, -1]
        ]
        found[name] = alerts.any(1).mean(), np.mean(blamed)
    return found


def fill_errors(model, rows):
    hidden = np.random.default_rng(0).random(len(rows)) < 0.1
    gappy = rows.copy()
    gappy.loc[hidden, ["s0", "s1", "s2"]] = np.nan  # so that only other rows can tell
    fills = model.impute(gappy).x[:, 1].astype(float)
    lines = gappy.s0.interpolate(limit_direction="both").to_numpy()
    return [float(np.sqrt(np.mean((own - rows.s0)[hidden] ** 2))) for own in (fills, lines)]


def daily(seeds):
    header = ["seed", "at 0.05", "at 0.01", "first rows, at 0.05", "stuck: found", "blamed"]
    figures.table([*header, "wrong hour: found", "blamed", "fill's RMSE", "a line's"], [])
    measured = []
    for seed in range(seeds):
        model = vaeserve.train(sensors(60, seed), time="time", progress=False)
        fresh = sensors(100, 100 + seed, "2025-01-01")
        p_values = model.elbo(fresh).p_value
        first = [model.elbo(fresh[at : at + FIRST_ROWS]).p_value for at in range(0, 14_000, 100)]
        rates = [
            np.mean(p_values <= 0.05),
            np.mean(p_values <= 0.01),
            np.mean(np.array(first) <= 0.05),
        ]
        found = np.ravel(list(faults(model, 200 + seed).values()))
        measured.append(figures.line([seed, *rates, *found, *fill_errors(model, fresh[:3000])])[1:])
    figures.line(["mean", *np.mean(measured, 0)])


def peak(*arguments):
    started = time.perf_counter()
    run = subprocess.Popen([sys.executable, "-m", "vaeserve", *map(str, arguments)])
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return round(usage.ru_maxrss / 1024), round(time.perf_counter() - started)


def long(folder):
    rows, model = sensors(10**6 // DAY + 1, 0, columns=8)[: 10**6], folder / "model"
    rows.to_csv(folder / "all.csv", index=False)
    rows[: 10**5].to_csv(folder / "tenth.csv", index=False)
    del rows
    figures.table(["command", "peak MB", "seconds"], [])
    flags = "--time", "time", "--time-limit", 120
    figures.line(["train", *peak("train", folder / "all.csv", "-o", model, *flags)])
    for name in ("tenth.csv", "all.csv"):
        figures.line([f"score {name}", *peak("score", model, folder / name, "-o", os.devnull)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        long(Path(scratch)) if asked.long else daily(asked.seeds)
