"""The peak memory and the time of some commands on CSV files of 1 and 10 million rows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import figures

BLOCK = 10_000
VAESERVE = [sys.executable, "-m", "vaeserve"]


def write(path, rows):
    """One row in 200 has a gap."""
    random = np.random.default_rng(0)
    values = random.normal(size=(BLOCK, 2)) @ random.normal(size=(2, 4)) + random.random((BLOCK, 4))
    cells = values.round(3).astype(str)
    cells[::200, 1] = ""
    lines = "".join(f"R{i},{','.join(row)}\n" for i, row in enumerate(cells))
    with path.open("w") as file:
        file.write("id,a,b,c,d\n")
        file.writelines(lines for _ in range(rows // BLOCK))


def measure(folder, command, rows):
    write(folder / "rows.csv", rows)
    run = [*VAESERVE, command, "model", "rows.csv", "-o", "out.csv"]
    _, status, usage = os.wait4(subprocess.Popen(run, cwd=folder).pid, 0)
    with (folder / "out.csv").open("rb") as written:
        assert (status, sum(1 for _ in written)) == (0, rows + 1)
    return (
        command,
        f"{rows:,}",
        round(usage.ru_maxrss / 1024),
        round(usage.ru_utime + usage.ru_stime),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "rows.csv"), BLOCK)
        train = [*VAESERVE, "train", "rows.csv", "-o", "model", "--epochs", "5", "--hidden", "32"]
        train += ["--likelihood", "simple"]  # a cheap model leaves the file's cost in view
        subprocess.run(train, cwd=scratch, check=True, capture_output=True)
        commands = sys.argv[1:] or ["encode", "impute", "score"]
        runs = (measure(Path(scratch), name, rows) for name in commands for rows in (10**6, 10**7))
        figures.table(["command", "rows", "peak MB", "CPU seconds"], runs)
