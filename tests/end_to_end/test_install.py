"""The package as users install it, run beside a model.py and a service.py of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import data
from tests.support.marks import long
from tests.support.servers import command, serving

ROOT = Path(__file__).parents[2]
SOURCES = ["vaeserve", "model", "service", "training", "pyproject.toml", "README.md", "LICENSE"]
SERVING_PYTHON = os.environ.get("VAESERVE_TEST_GPU_PYTHON")


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    for name in ("model", "service", "training"):
        (folder / f"{name}.py").write_text("raise RuntimeError('the user\\'s own file')")
    np.save(folder / "rows.npy", data.measurements(60))
    monkeypatch.chdir(folder)


def run(*arguments, **options):
    return subprocess.run(arguments, check=True, capture_output=True, text=True, **options).stdout


def install(target, site):
    """Gives the code and data that it put there."""
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, target)
    files = (path for path in site.glob("vaeserve*/**/*") if path.is_file())
    return {p.relative_to(site): p.read_bytes() for p in files if p.parent.suffix != ".dist-info"}


@long
@pytest.mark.usefixtures("workplace")
def test_wheel_and_git_install_the_same_package_which_trains_and_serves(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    project.mkdir()
    for name in [*SOURCES, ".gitignore"]:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", *author, *step, cwd=project)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", project)
    [wheel] = (project / "dist").glob("*.whl")
    assert install(wheel, site) == install(f"git+{project.as_uri()}", tmp_path / "from-git")
    assert len(list(site.glob("vaeserve*/py.typed"))) == 4

    env = {**os.environ, "PYTHONPATH": str(site)}  # ahead of the checkout's editable install
    where = run(sys.executable, "-c", "import vaeserve_service as s; print(s.__file__)", env=env)
    assert where.startswith(str(site))
    small = ["--epochs", 2, "--architecture", "linear", "--likelihood", "gaussian"]
    trained = command("train", "rows.npy", "-o", "bundle", *small, env=env)
    assert trained.returncode == 0, trained.stderr
    with serving("bundle", env=env) as server:
        assert len(server.http.get("/sample?n=2").json()["x"]) == 2
        assert server.http.get("/").headers["content-type"].startswith("text/html")


@pytest.mark.skipif(not SERVING_PYTHON, reason="`make test` builds the serving install")
@pytest.mark.usefixtures("workplace")
def test_serving_install_has_no_torch_and_still_scores_files(numeric_bundle):
    run(SERVING_PYTHON, "-c", "from importlib.util import find_spec; assert not find_spec('torch')")
    vaeserve = Path(SERVING_PYTHON).with_name("vaeserve")
    run(vaeserve, "sample", numeric_bundle, "-n", "9", "-o", "rows.csv")
    assert len(run(vaeserve, "score", numeric_bundle, "rows.csv", "-o", "-").splitlines()) == 10
    assert "amortisation_gap" in run(vaeserve, "evaluate", numeric_bundle, "rows.csv")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        run(vaeserve, "train", "rows.npy", "-o", "bundle")
    assert (
        refused.value.stderr
        == "vaeserve: training needs torch and more; install the extra [train]\n"
    )
