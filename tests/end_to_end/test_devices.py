"""The choice of device, against the real onnxruntime-gpu wheel on a machine with no GPU."""

import os
import subprocess
from importlib.metadata import distributions
from pathlib import Path

import pytest

from tests.support import data, servers

VARIABLE = "VAESERVE_TEST_GPU_PYTHON"


@pytest.fixture
def gpu_python(monkeypatch):
    """Makes every command of the test run in the serving install that has onnxruntime-gpu."""
    if not (python := os.environ.get(VARIABLE)):
        pytest.skip(f"{VARIABLE} does not name an install with onnxruntime-gpu; see `make test`")
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a GPU, so there is no fallback to see")
    monkeypatch.setattr(servers, "VAESERVE", [python, "-m", "vaeserve"])
    return python


def test_the_install_offers_cuda_and_has_no_torch(gpu_python):
    program = (
        "import importlib.util, vaeserve_model, onnxruntime;"
        "print(importlib.util.find_spec('torch'), *onnxruntime.get_available_providers())"
    )
    words = subprocess.check_output([gpu_python, "-c", program], text=True).split()
    assert words[0] == "None"
    assert "CUDAExecutionProvider" in words


@pytest.mark.usefixtures("gpu_python")
@pytest.mark.parametrize("command", ["check", "serve --port 0", "serve --port 0 --workers 2"])
def test_cuda_is_refused_with_its_cause(numeric_bundle, command):
    result = servers.command(*command.split(), numeric_bundle, "--device", "cuda")

    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1
    assert "CUDA was asked for and is not in use: no NVIDIA GPU or driver" in result.stderr


@pytest.mark.usefixtures("gpu_python")
def test_auto_serves_on_the_cpu_and_says_why(numeric_bundle):
    with servers.serving(numeric_bundle, "--cuda-graphs") as server:
        scores = server.http.post("/elbo", json={"x": data.measurements(2).tolist(), "refine": 1})

        assert len(scores.json()["elbo"]) == 2
        assert server.http.get("/model").json()["device"] == "cpu"
        assert "no NVIDIA GPU or driver" in server.log_file.read_text()


@pytest.mark.usefixtures("gpu_python")
def test_with_a_driver_the_missing_libraries_are_the_cause(numeric_bundle, tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    result = servers.command(
        "check", numeric_bundle, "--device", "cuda", env={**os.environ, "PATH": str(tmp_path)}
    )

    assert result.returncode != 0
    assert len((result.stdout + result.stderr).splitlines()) == 1
    assert "needs CUDA 13, cuDNN 9" in result.stderr
    assert "Failed to load libcu" in result.stderr


@pytest.mark.skipif(any(distributions(name="onnxruntime-gpu")), reason="this is the GPU build")
@pytest.mark.parametrize(
    ("shadowed", "cause"), [(False, "the CPU build"), (True, "installed over onnxruntime-gpu")]
)
def test_the_cpu_build_is_named_as_the_cause(numeric_bundle, tmp_path, shadowed, cause):
    if shadowed:
        (tmp_path / "onnxruntime_gpu-1.32.0.dist-info").mkdir()
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = servers.command("check", numeric_bundle, "--device", "cuda", env=environment)

    assert result.returncode != 0
    assert cause in result.stderr
