"""Prints, as JSON, how fast a bundle answers rows of a .npy file, in CPU time on one thread.

`release` runs this file with each commit's vaeserve, so it uses only the public interface.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import vaeserve

BLANK_SHARE = 0.2
FEWER = 20  # `explain` and `impute` cost far more than `elbo`, and get this many times fewer rows


def rows_a_second(call: Callable[[np.ndarray], object], x: np.ndarray) -> float:
    call(x[: len(x) // 10])  # the first call takes its memory
    started = time.process_time()
    call(x)
    return len(x) / (time.process_time() - started)


def main(bundle: str, rows: str) -> None:
    model, x = vaeserve.load(bundle, device="cpu", threads=1), np.load(rows)
    few = x[: len(x) // FEWER]
    blank = np.random.default_rng(0).random(few.shape) < BLANK_SHARE
    gappy = np.where(blank, np.nan, few)
    errors = ((model.impute(gappy).x - few) / x.std(0))[blank]
    found = {
        "elbo, rows/s": rows_a_second(model.elbo, x),
        "elbo with explain, rows/s": rows_a_second(partial(model.elbo, explain=True), few),
        "impute, rows/s": rows_a_second(model.impute, gappy),
        "impute, RMSE in standard deviations": np.sqrt(np.mean(errors**2)),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
