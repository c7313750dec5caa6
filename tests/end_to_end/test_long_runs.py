import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vaeserve
from tests.support import data
from tests.support.exports import without_refinement, without_report
from tests.support.marks import long
from tests.support.servers import VAESERVE, wait_for

pytestmark = long

ROOT = str(Path(__file__).parents[2])
OPTIONS = {"epochs": 120, "hidden": [16], "latent_dim": 2, "likelihood": "gaussian"}
FLAGS = ["--epochs", "120", "--hidden", "16", "--latent-dim", "2", "--device", "cpu"]
FLAGS += ["--likelihood", "gaussian"]
# `python -m vaeserve`. A thread of the process group that outlives it can abort the exit.
RANK = """
from pathlib import Path
from tests.support.exports import only_the_model
from vaeserve._cli import main
try:
    with only_the_model():
        main()
finally:
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not any("gloo" in name for name in threads), threads
"""


@pytest.fixture
def rows(tmp_path):
    np.save(tmp_path / "rows.npy", data.measurements())
    return tmp_path / "rows.npy"


@pytest.fixture(scope="module")
def unbroken(trained):
    bundle = trained("unbroken", data.measurements(), **OPTIONS)
    return vaeserve.load(bundle).describe()


def test_run_survives_ctrl_c_sigterm_and_kill(tmp_path, rows, unbroken):
    model, checkpoint = tmp_path / "model", tmp_path / "model.checkpoint"
    arguments = ["train", rows, "-o", model, *FLAGS]
    for number, resume in (
        (signal.SIGKILL, []),
        (signal.SIGINT, ["--resume"]),
        (signal.SIGTERM, ["--resume"]),
    ):
        with subprocess.Popen(
            [*VAESERVE, *arguments, *resume], stderr=subprocess.PIPE, text=True
        ) as run:
            next(line for line in run.stderr if "rows to train" in line)
            wait_for(checkpoint.exists)
            run.send_signal(number)
            said = run.stderr.read()
        assert not model.exists()
        if number != signal.SIGKILL:
            assert (run.returncode, "--resume continues" in said) == (128 + number, True)
    with without_refinement(), without_report():
        resumed = vaeserve.train(rows, model, resume=True, progress=False, device="cpu", **OPTIONS)
    assert resumed.describe()["id"] == unbroken["id"]
    assert not checkpoint.exists()


def test_two_ranks_fit_as_well_as_one(tmp_path, rows, unbroken):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", port]
    (tmp_path / "rank.py").write_text(RANK)
    arguments = [tmp_path / "rank.py", "train", rows, "-o", tmp_path / "model", *FLAGS]
    done = subprocess.run(
        [*torchrun, *arguments],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"PYTHONPATH": ROOT},
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("on 2 × cpu") == done.stderr.count("Wrote") == 1
    shared = vaeserve.load(tmp_path / "model").describe()
    assert shared["held_out"]["elbo"] == pytest.approx(unbroken["held_out"]["elbo"], abs=0.15)
