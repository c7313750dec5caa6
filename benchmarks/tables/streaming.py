"""The peak memory and the time of `vaeserve score` on CSV files of 1 and 10 million rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import figures

BLOCK = 10_000
VAESERVE = [sys.executable, "-m", "vaeserve"]


def write(path, rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(BLOCK, 2)) @ random.normal(size=(2, 4)) + random.random((BLOCK, 4))
    lines = "".join(f"R{i},{','.join(map(str, row.round(3)))}\n" for i, row in enumerate(values))
    with path.open("w") as file:
        file.write("id,a,b,c,d\n")
        file.writelines(lines for _ in range(rows // BLOCK))


def measure(folder, rows):
    write(folder / "rows.csv", rows)
    started = time.perf_counter()
    score = [*VAESERVE, "score", "model", "rows.csv", "-o", "scores.csv"]
    _, status, usage = os.wait4(subprocess.Popen(score, cwd=folder).pid, 0)
    seconds = time.perf_counter() - started
    with (folder / "scores.csv").open("rb") as scores:
        assert (status, sum(1 for _ in scores)) == (0, rows + 1)
    return f"{rows:,}", round(usage.ru_maxrss / 1024), round(seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "rows.csv"), BLOCK)
        train = [*VAESERVE, "train", "rows.csv", "-o", "model", "--epochs", "5", "--hidden", "32"]
        train += ["--likelihood", "simple"]  # a cheap model leaves the file's cost in view
        subprocess.run(train, cwd=scratch, check=True, capture_output=True)
        runs = (measure(Path(scratch), rows) for rows in (10**6, 10**7))
        figures.table(["rows", "peak MB", "seconds"], runs)
