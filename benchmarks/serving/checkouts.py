"""Training and serving with the code of any commit."""

import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from benchmarks.serving.servers import ROOT, SERVER_CORE, Server, free_port, pinned, running

TRAIN = "import vaeserve; vaeserve.train({rows!r}, {folder!r}, progress=False, **{options!r})"


def checked_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def python(checkout: Path, *arguments: object) -> str:
    """What Python prints, on one core and with the checkout's vaeserve."""
    command, variables = pinned(SERVER_CORE, sys.executable, *arguments), _variables(checkout)
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed:\n{done.stderr}")
    return done.stdout


def trained(checkout: Path, folder: Path, data: np.ndarray, options: dict) -> Path:
    np.save(rows := f"{folder}.npy", data)
    python(checkout, "-c", TRAIN.format(rows=rows, folder=str(folder), options=options))
    return folder


def served_by(checkout: Path, bundle: Path) -> AbstractContextManager[Server]:
    port = free_port()
    command = [sys.executable, "-m", "vaeserve", "serve", bundle, "--port", port]
    return running(command, port, "/readyz", _variables(checkout))


def _variables(checkout: Path) -> dict[str, str]:
    roots = (checkout / root for root in ("", "model", "service", "training"))
    return {"PYTHONPATH": os.pathsep.join(map(str, roots)), "PYTHONSAFEPATH": "1"}
