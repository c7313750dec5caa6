"""onnxruntime-gpu's real CUDA provider, against stand-in libraries. No number is computed."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.cuda.stand_in.build import build
from tests.release.observations import FIXTURES
from tests.support.models import every_kind, random_vae, saved
from tests.training.export.test_graphs import odd_colour_pictures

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
]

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


def probe(libraries, bundle, **settings):
    done = run_on(libraries, Path(__file__).with_name("probe.py"), bundle, json.dumps(settings))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module", params=[*SHARED, "every likelihood", "conv", "table", "image"])
def bundle(request, tmp_path_factory):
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
    return probe(libraries, bundle, cuda_graphs=request.param) | {"graphs": request.param}


def test_no_graph_copies_or_computes_on_the_cpu(seen):
    assert len(seen["on_the_cpu"]) >= 4
    assert {
        name: set(ops) - ON_SIZES for name, ops in seen["on_the_cpu"].items() if set(ops) - ON_SIZES
    } == {}


def test_buffers_are_bound_and_memory_stops_growing(seen):
    assert seen["bound"]
    assert 0 < seen["plain"]["device_bytes"] <= 1.5 * seen["warm"]["device_bytes"]
    assert seen["again"]["device_bytes"] <= 1.05 * seen["varied"]["device_bytes"] < 2**31
    assert not seen["again"]["bad_launches"]


def test_only_warmed_shapes_are_captured_and_nothing_allocates_meanwhile(seen):
    warm, last = seen["warm"], seen["again"]
    assert bool(warm["captures"]) == (seen["plain"]["replays"] > warm["replays"]) == seen["graphs"]
    assert last["captures"] == warm["captures"]
    assert (last["forbidden_in_capture"], last["stale_replays"]) == (0, 0)


def test_a_tiny_linear_model_takes_little_memory(libraries, tmp_path):
    schema, x = every_kind()
    schema, x = schema.changed(columns=schema.columns[:5]), x[:, :5]
    bundle = saved(random_vae(schema, x), schema, x, tmp_path / "model")
    assert probe(libraries, bundle)["warm"]["device_bytes"] < 200e6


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


def test_too_little_device_memory_is_one_line(libraries, table_bundle):
    flags = "--device", "cuda", "--gpu-memory-mb", 64, "--port", 0
    [line] = run_on(libraries, "-m", "vaeserve", "serve", table_bundle, *flags).stderr.splitlines()
    assert "raise --gpu-memory-mb" in line
