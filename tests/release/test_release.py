"""The two promises: released programs keep working, and released files keep opening."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import vaeserve
from tests.release.observations import (
    FIXTURES,
    LATENTS,
    RUNS,
    answers,
    http_surface,
    python_surface,
    rows_for,
)
from tests.support.exports import only_the_model
from tests.support.marks import long
from tests.support.servers import serving_in_thread

RELEASE = "2d25618"
ROOT = Path(__file__).parents[2]


def pinned(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def still_promised(surface):
    """Less what CHANGELOG.md says has changed since the release."""
    for name in ("scored_rows", "elbo"):
        for suffix in ("total", "sum", "count", "created"):
            surface.pop(f"metric vaeserve_{name}_{suffix}", None)
    for field in ("features", "ignored", "missing", "resize"):
        surface.get("reply of /model", {}).pop(field, None)
    surface.get("train", {}).pop("options", None)  # each is now named in the signature
    for options in surface.values():
        if "gaps" in options and options["gaps"] != "optional":  # a table's samples now have them
            options["gaps"] = [options["gaps"][0], "None"] if options["gaps"] else None
        if "samples" in options:  # its default is each bundle's own
            options["samples"] = [None, "None"] if isinstance(options["samples"], list) else None
    return surface


def assert_holds(now, then, tolerance=0.0, place="the result"):
    """All that was there still is. More may have been added."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), f"{place} has lost {then.keys() - now.keys()}"
        for name in then:
            assert_holds(now[name], then[name], tolerance, f"{place} / {name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for pair in zip(now, then, strict=True):
            assert_holds(*pair, tolerance, place)
    elif isinstance(then, float):
        assert now == pytest.approx(then, tolerance, tolerance), place
    else:
        assert now == then or (then, now) == ("required", "optional"), place


@pytest.mark.parametrize("kind", RUNS)
def test_bundle_gives_the_released_numbers_and_saves_unchanged(kind, tmp_path):
    model = vaeserve.load(FIXTURES / kind)
    assert_holds(answers(model), pinned(kind)["answers"], 1e-3)
    model.save(tmp_path / "copy")
    for file in (FIXTURES / kind).iterdir():
        assert (tmp_path / "copy" / file.name).read_bytes() == file.read_bytes(), file.name


@pytest.mark.parametrize("kind", RUNS)
def test_checkpoint_resumes_to_the_model_of_the_unbroken_run(kind, tmp_path):
    shutil.copy(FIXTURES / f"{kind}.checkpoint", tmp_path)
    data, options = RUNS[kind]
    with only_the_model():
        model = vaeserve.train(
            data, tmp_path / Path(kind).name, resume=True, progress=False, **options
        )
    x, then = rows_for(model.describe()), pinned(kind)["answers"]
    assert_holds(model.encode(x).mean.tolist(), then["encode"]["mean"], 0.02)
    assert_holds(model.decode(LATENTS).x.tolist(), then["decode"]["x"], 0.02)
    elbo = model.elbo(x, samples=8, seed=3).elbo
    assert_holds(elbo.tolist(), then["elbo explained"]["elbo"], 0.02)


def test_functions_arguments_and_flags_are_kept():
    assert_holds(python_surface(), still_promised(pinned("python")))


@pytest.mark.parametrize("kind", RUNS)
def test_routes_options_reply_fields_and_metrics_are_kept(kind):
    with serving_in_thread(FIXTURES / kind) as (http, _):
        assert_holds(http_surface(http), still_promised(pinned(kind)["http"]))


@pytest.fixture(scope="module")
def released_code(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not reach the release, {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@long
@pytest.mark.parametrize("kind", ["format2/table", "format2/image"])
def test_released_client_works_on_a_model_trained_today(kind, released_code, trained):
    data, options = RUNS[kind]
    options = {name: value for name, value in options.items() if name != "device"}
    bundle = trained(f"today-{Path(kind).name}", data, refines=True, **options)
    script = (
        "import json, sys, observations, vaeserve;"
        "assert vaeserve.__file__.startswith(sys.argv[2]);"
        "print(json.dumps(observations.answers(vaeserve.Client(sys.argv[1], trust_env=False))))"
    )
    roots = [
        FIXTURES.parent,
        *(released_code / root for root in ("", "model", "service", "training")),
    ]
    with serving_in_thread(bundle) as (http, _):
        said = subprocess.check_output(
            [sys.executable, "-c", script, str(http.base_url), released_code],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, roots))},
            cwd=released_code,
        )
    now, then = answers(vaeserve.load(bundle)), json.loads(said)
    del then["drift"]["p_value"]  # which that client works out itself, by an uncorrected test
    for name in (name for name in then if name.startswith("sample") and "columns" in then[name]):
        places = list(map(now[name]["columns"].index, then[name]["columns"]))  # it has no stand-ins
        rows = [[row[place] for place in places] for row in now[name]["x"]]
        now[name] |= {"x": rows, "columns": then[name]["columns"]}
    assert_holds(now, then, 1e-3)
