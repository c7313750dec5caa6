"""The share of fresh ordinary rows that `p_value` flags, where that is hard to get right.

Each case trains on made-up tables, one for each seed. The standard error is what the sizes of the
calibration rows and the fresh ones would give if all were well.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import vaeserve
from benchmarks import figures

LEVELS = (0.05, 0.01)
ROWS, FRESH_ROWS = 10_000, 20_000
UNITS = np.array([0.001, 0.001, 1, 1, 1e5, 1e5])


def table(rows, random, rare_labels=False):
    hidden = random.normal(size=(rows, 2))
    numbers = hidden @ np.random.default_rng(0).normal(size=(2, 6))
    numbers += 0.4 * random.normal(size=numbers.shape)
    frame = pd.DataFrame(numbers * UNITS, columns=list("abcdef"))
    frame["kind"] = np.where(hidden[:, 0] > 0.5, "large", "small")
    if rare_labels:  # about 3% of fresh rows have one that training never saw
        frame["town"] = [f"town {number}" for number in random.zipf(1.65, rows)]
    return frame


def cases(seed):
    """Each case's name, the p-values of its fresh rows, and the rows that calibrate them."""
    random = np.random.default_rng(seed)

    def trained(frame):
        model = vaeserve.train(frame, seed=seed, epochs=30, progress=False)
        return lambda fresh: (model.elbo(fresh).p_value, model.describe()["held_out"]["rows"])

    yield "rare labels", *trained(table(ROWS, random, True))(table(FRESH_ROWS, random, True))
    fresh = table(FRESH_ROWS, random)
    yield "each row five times", *trained(pd.concat([table(ROWS // 2, random)] * 5))(fresh)
    judge = trained(table(ROWS, random))
    yield "units from 0.001 to 100,000", *judge(fresh)
    yield "a gap in a column of scale 0.001", *judge(fresh.assign(a=np.nan))
    yield "gaps in both of scale 100,000", *judge(fresh.assign(e=np.nan, f=np.nan))
    yield "30% of cells missing", *judge(fresh.mask(random.random(fresh.shape) < 0.3))


def summary(name, runs):
    for level in LEVELS:
        variances = [level * (1 - level) * (1 / count + 1 / len(p)) for p, count in runs]
        rate = np.mean([np.mean(p <= level) for p, _ in runs])
        yield name, level, rate, sum(variances) ** 0.5 / len(runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    results = {}
    for seed in range(parser.parse_args().seeds):
        for name, *run in cases(seed):
            results.setdefault(name, []).append(run)
    figures.table(
        ["case", "level", "false alarms", "standard error"],
        (line for name, runs in results.items() for line in summary(name, runs)),
    )
