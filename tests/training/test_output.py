import subprocess
import sys

import pytest
from torch import nn

import vaeserve
from tests.support import data
from vaeserve._cli import training as command
from vaeserve_training.output import claim

HOLD = """
import pathlib, sys
from vaeserve_training.output import claim
with claim(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize(
    "start",
    [
        lambda output: vaeserve.train("never-read.csv", output),
        lambda output: command.run(output.with_name("never-read.csv"), output, resume=False),
        lambda output: vaeserve.export(
            nn.Identity(), nn.Identity(), data.measurements(20), output, likelihood="unit-gaussian"
        ),
    ],
    ids=["train", "command", "export"],
)
def test_a_second_run_to_one_output_is_refused_at_its_start(tmp_path, start):
    (tmp_path / "link").symlink_to(tmp_path / "model")
    with claim(tmp_path / "model"):
        for name in ("model", "link"):
            with pytest.raises(vaeserve.BundleError, match=f"another run is writing .*{name}"):
                start(tmp_path / name)


def test_a_killed_run_leaves_no_lock_in_the_way(tmp_path):
    arguments = [sys.executable, "-c", HOLD, tmp_path / "model"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        with pytest.raises(vaeserve.BundleError, match="another run"), claim(tmp_path / "model"):
            pass
        run.kill()
    with claim(tmp_path / "model"):
        pass
    assert not any(tmp_path.iterdir())


def test_a_run_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(vaeserve.InputError, match="absent"):
        vaeserve.train(tmp_path / "absent.csv", tmp_path / "new" / "deeper" / "model")
    assert not any(tmp_path.iterdir())


def test_the_ranks_of_one_run_do_not_shut_each_other_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "run")
    monkeypatch.setenv("RANK", "0")
    with claim(tmp_path / "model"):
        with pytest.raises(vaeserve.BundleError, match="another run"), claim(tmp_path / "model"):
            pass
        monkeypatch.setenv("RANK", "1")
        with claim(tmp_path / "model"):
            pass
