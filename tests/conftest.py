"""What many tests share. Each bundle is trained once a run, whichever worker needs it first."""

import gc
import os
import sys
from contextlib import nullcontext

import pytest
from filelock import FileLock
from hypothesis import settings

import vaeserve
from tests.support import data, photographs
from tests.support.exports import without_refinement, without_report
from vaeserve._cli import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already take every core
gc.set_threshold(50_000)  # each collection walks all of torch's objects

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of ids: an archive holds the time, and every worker must see the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id):
    """`trained(name, rows, **options)` is the folder of a bundle. Tests must not change it."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def train(name, rows, refines=False, reports=False, **options):
        refinement = nullcontext() if refines else without_refinement()
        report = nullcontext() if reports else without_report()
        with FileLock(root / f"{name}.lock"), refinement, report:
            if not (root / name).exists():
                vaeserve.train(rows, root / name, progress=False, device="cpu", **options)
        return root / name

    return train


@pytest.fixture(scope="session")
def table_bundle(trained):
    """Mixed columns with labels and gaps, under the default design."""
    return trained("table", data.customers(), refines=True, reports=True, epochs=80)


@pytest.fixture(scope="session")
def numeric_bundle(trained):
    """Six real columns, x0 to x5, with two latents, a normal prior and a full posterior."""
    options = {"likelihood": "gaussian", "latent_dim": 2, "prior": "normal", "posterior": "full"}
    return trained("numeric", data.measurements(), refines=True, epochs=100, **options)


@pytest.fixture(scope="session")
def image_bundle(trained):
    """Grey 8-bit pictures, 10 high and 12 wide."""
    return trained("image", data.blobs(), refines=True, reports=True, latent_dim=4, epochs=100)


@pytest.fixture(scope="session")
def pyramid_bundle(trained):
    """Colour pictures, 14 high and 20 wide."""
    options = {"architecture": "pyramid", "hidden": [8], "epochs": 8}
    return trained("pyramid", data.blobs(400, 14, 20, colour=True), refines=True, **options)


@pytest.fixture(scope="session")
def orders_bundle(trained):
    """Spikes, long tails and dates, and one wild weight in a row that trains."""
    rows = data.orders()
    rows.loc[7, "weight"] = 999_999
    return trained("orders", rows, reports=True, epochs=100, hidden=[64, 64])


@pytest.fixture(scope="session")
def series_bundle(trained):
    """Two pumps with a daily rhythm, in windows of 12."""
    options = {"time": "time", "series": "pump", "window": 12, "hidden": [64, 64]}
    return trained("series", data.sensors(40), reports=True, epochs=50, **options)


@pytest.fixture(scope="session")
def backbone_file(tmp_path_factory):
    """A tiny backbone: 8 features for each patch of 4 by 4 pixels."""
    return photographs.tiny_backbone(tmp_path_factory.mktemp("backbone") / "tiny.onnx")


@pytest.fixture(scope="session")
def backbone_bundle(trained, backbone_file):
    """Colour pictures of cloth, scaled to 32 high and 48 wide, and so 8 by 12 patches."""
    options = {"backbone": backbone_file, "image_size": (32, 48), "epochs": 25}
    return trained("backbone", photographs.cloth(60), reports=True, **options)


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """The command line, in this process and in an empty folder: its exit value and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vaeserve", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capfd.readouterr()

    return run
