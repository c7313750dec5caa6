"""onnxruntime-gpu's real CUDA provider, against stand-in libraries. No number is computed."""

import json
import os
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

from tests.cuda.stand_in.build import build
from tests.release.observations import FIXTURES
from tests.support import data, servers
from tests.support.models import every_kind, random_vae, saved
from tests.training.export.test_graphs import odd_colour_pictures
from vaeserve_model.bundle.folder import read_bundle, write_bundle
from vaeserve_model.runtime.bundle import Bundle

PYTHON, HEADERS = map(os.environ.get, ("VAESERVE_TEST_GPU_PYTHON", "VAESERVE_TEST_CUDA_HEADERS"))
# These only work out sizes. Any other operator, or one of these on values, would add a Memcpy.
ON_SIZES = {
    "Add",
    "Concat",
    "Div",
    "Equal",
    "Gather",
    "Mul",
    "Reshape",
    "Slice",
    "Unsqueeze",
    "Where",
}
SHARED = [
    "table_bundle",
    "numeric_bundle",
    "image_bundle",
    "orders_bundle",
    "series_bundle",
    "pyramid_bundle",
    "backbone_bundle",
]
# More bundles to try, such as those of real backbones, listed as PATH lists folders.
OTHERS = list(filter(None, os.environ.get("VAESERVE_TEST_CUDA_BUNDLES", "").split(os.pathsep)))

pytestmark = pytest.mark.skipif(not (PYTHON and HEADERS), reason="`make test-cuda` runs these")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    [provider] = Path(PYTHON).parents[1].rglob("libonnxruntime_providers_cuda.so")
    build(provider, HEADERS, folder)
    return folder


def run_on(libraries, *arguments):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(libraries)}
    command = [PYTHON, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=libraries, capture_output=True, text=True)


def probe(libraries, trial, bundle, **settings):
    program = Path(__file__).with_name("probe.py")
    done = run_on(libraries, program, trial, bundle, json.dumps(settings))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(
    scope="module", params=[*SHARED, *OTHERS, "every likelihood", "conv", "table", "image"]
)
def bundle(request, tmp_path_factory):
    if request.param in OTHERS:
        return Path(request.param).resolve()
    folder = tmp_path_factory.mktemp("bundle") / "model"
    if request.param == "every likelihood":
        schema, x = every_kind()
        return saved(random_vae(schema, x, 3, "full", "mixture", hidden=16), schema, x, folder)
    if request.param == "conv":
        return saved(*odd_colour_pictures(), folder)
    released = FIXTURES / "format1" / request.param
    return released if released.exists() else request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=[False, True], ids=["bound", "graphs"])
def seen(request, libraries, bundle):
    seen = probe(libraries, "many_requests", bundle, cuda_graphs=request.param)
    return seen | {"graphs": request.param}


def test_no_graph_copies_or_computes_on_the_cpu(seen):
    assert len(seen["on_the_cpu"]) >= 4 or seen["on_the_cpu"].keys() == {"elbo.onnx"}
    assert {
        name: set(ops) - ON_SIZES for name, ops in seen["on_the_cpu"].items() if set(ops) - ON_SIZES
    } == {}


def test_buffers_are_bound_and_memory_stops_growing(seen):
    assert seen["bound"]
    assert 0 < seen["plain"]["device_bytes"] <= 1.5 * seen["warm"]["device_bytes"]
    assert seen["again"]["device_bytes"] <= 1.05 * seen["varied"]["device_bytes"]
    assert not seen["again"]["bad_launches"]


def test_only_warmed_shapes_are_captured_and_nothing_allocates_meanwhile(seen):
    warm, last = seen["warm"], seen["again"]
    assert bool(warm["captures"]) == (seen["plain"]["replays"] > warm["replays"]) == seen["graphs"]
    assert last["captures"] == warm["captures"]
    assert (last["forbidden_in_capture"], last["stale_replays"]) == (0, 0)


def test_a_default_elbo_is_one_run_with_only_rows_in_and_their_figures_out(seen, request):
    elbo, rows = seen["elbo"], 16
    has_alarm = "elbo.onnx" in seen["on_the_cpu"]
    assert set(elbo["runs"]) == {"elbo" if has_alarm else "score"}
    # A real backbone's layers are so wide that it may take its rows a few at a time.
    assert len(elbo["runs"]) <= (4 if request.node.callspec.params["bundle"] in OTHERS else 1)
    assert elbo["uploaded_bytes"] == rows * elbo["row_bytes"]
    if has_alarm and "encode.onnx" in seen["on_the_cpu"]:  # a backbone's also gives its maps
        assert elbo["downloaded_bytes"] == rows * 6 * 4  # six float32 figures for each


def test_no_convolution_is_planned_again_when_sizes_alternate(seen, bundle):
    assert seen["alternating"]["convolution_plans"] == seen["plain"]["convolution_plans"]
    graph = bundle / ("score.onnx" if "score.onnx" in seen["on_the_cpu"] else "elbo.onnx")
    operators = {node.op_type for node in onnx.load(graph, load_external_data=False).graph.node}
    assert bool(seen["warm"]["convolution_plans"]) == ("Conv" in operators)


def test_full_chunks_of_every_shape_fit_the_memory_allowed(libraries, bundle):
    assert not probe(libraries, "full_chunks", bundle, gpu_memory_mb=128)["bad_launches"]


def test_more_memory_means_fewer_runs(libraries, trained):
    bundle = trained("small pictures", data.blobs(200, 28, 28), epochs=1)
    little, default = (
        probe(libraries, "one_large_request", bundle, **settings)["elbo"]["runs"]
        for settings in ({"gpu_memory_mb": 256}, {})
    )
    assert len(little) == 8 * len(default) <= 64


def test_a_tiny_linear_model_takes_little_memory(libraries, tmp_path):
    schema, x = every_kind()
    schema, x = schema.changed(columns=schema.columns[:5]), x[:, :5]
    bundle = saved(random_vae(schema, x), schema, x, tmp_path / "model")
    assert probe(libraries, "one_large_request", bundle)["warm"]["device_bytes"] < 200e6


@pytest.mark.parametrize("lacking", [None, "libcudnn.so.9"])
def test_auto_falls_back_when_cuda_starts_and_cannot_compute(
    libraries, numeric_bundle, tmp_path, lacking
):
    for library in libraries.glob("lib*"):
        if library.name != lacking:
            (tmp_path / library.name).symlink_to(library)
    auto, cuda = (
        run_on(tmp_path, "-m", "vaeserve", "check", numeric_bundle, "--device", device)
        for device in ("auto", "cuda")
    )
    assert "cpu (CUDA is not in use: it started, but the self-check failed on cuda" in auto.stdout
    assert (auto.returncode, cuda.returncode) == (0, 1)
    [line] = cuda.stderr.splitlines()
    assert "compute capability" in line


@pytest.mark.parametrize("workers", [1, 2])
def test_too_little_device_memory_is_one_line(libraries, pyramid_bundle, tmp_path, workers):
    bundle = read_bundle(pyramid_bundle)
    understated = bundle.manifest.changed(values_per_draw=1)
    write_bundle(tmp_path / "model", Bundle(understated, bundle.files))
    flags = "--device", "cuda", "--gpu-memory-mb", 64, "--port", 0, "--workers", workers
    done = run_on(libraries, "-m", "vaeserve", "serve", tmp_path / "model", *flags)
    [line] = done.stderr.splitlines()
    assert "ran out of memory on cuda; lower --gpu-memory-mb" in line


@pytest.mark.parametrize(("visible", "gpus"), [(None, ["0", "1"]), ("5,GPU-a", ["5", "GPU-a"])])
def test_workers_share_out_the_gpus_and_their_supervisor_uses_none(
    libraries, numeric_bundle, tmp_path, monkeypatch, visible, gpus
):
    def ready(count):
        """The GPUs that each worker saw as it loaded CUDA, by its process id."""
        servers.wait_for(lambda: len(server.events("ready")) == count)
        assert {line["device"] for line in server.events("ready")} == {"cuda"}
        pids = [line["pid"] for line in server.events("ready")]
        return {pid: Path(f"{pid}.gpus").read_text() for pid in pids}

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    env = {"LD_LIBRARY_PATH": str(libraries)}
    env |= {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    flags, program = (
        ["--workers", 3, "--max-rows", 4],
        [PYTHON, Path(__file__).with_name("serve.py")],
    )
    with servers.serving(numeric_bundle, *flags, env=env, program=program) as server:
        workers = ready(3)
        assert sorted(workers.values()) == sorted([*gpus, gpus[0]])
        assert not Path(f"{server.process.pid}.gpus").exists()

        [alone] = (pid for pid, gpu in workers.items() if gpu == gpus[1])
        os.kill(alone, signal.SIGKILL)
        assert list(ready(4).values())[-1] == gpus[1]
