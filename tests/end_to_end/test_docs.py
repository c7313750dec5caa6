"""The README's and the guides' examples, run as they are written."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import vaeserve
import vaeserve.sklearn
from tests.support import data
from tests.support.exports import only_the_model
from tests.support.marks import long
from tests.support.servers import VAESERVE, serving, wait_for
from vaeserve._cli import main

ROOT = Path(__file__).parents[2]
ADDRESS = "127.0.0.1:8000"
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def shell(line, **options):
    line = line.replace("curl ", "curl --fail-with-body --silent --noproxy '*' ")
    done = subprocess.run(
        line, shell=True, capture_output=True, text=True, env=ENVIRONMENT, **options
    )
    assert done.returncode == 0, (line, done.stdout, done.stderr)
    return done.stdout


def in_process(line):
    """A process of its own would spend most of its time importing torch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        patch.setattr(sys, "argv", shlex.split(line, comments=True))
        with pytest.raises(SystemExit) as ended:
            main()
    expected = re.search(r"# the exit status is (\d)", line)
    assert (ended.value.code or 0) == (int(expected[1]) if expected else 0), line


def swap(line, server):
    """Runs the line while requests go on, until the bundle that it names has answered ten."""
    wanted, answered = vaeserve.load(shlex.split(line)[-2]).describe()["id"], []
    rows = {"x": pd.read_csv("today.csv").dropna()[:3].to_dict("records")}

    def ask():
        for _ in range(3000):
            reply = server.http.post("/elbo", json=rows).raise_for_status()
            answered.append(reply.headers["X-Model-Id"])
            if answered.count(wanted) == 10:
                return
            time.sleep(0.02)

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        wait_for(lambda: answered or asking.done())
        shell(line)
        asking.result()
    assert answered == [answered[0]] * (len(answered) - 10) + [wanted] * 10
    assert answered[0] != wanted
    return server.http.get("/model").json()


def briefly(train):
    return lambda *arguments, **options: train(*arguments, **options | {"epochs": 5})


def customers(rows, seed=0):
    return data.customers(rows, seed)[["customer_id", "plan", "age", "spend"]]


def write_taxis():
    """Made-up trips, unless VAESERVE_TEST_TAXIS names the real table."""
    real = os.environ.get("VAESERVE_TEST_TAXIS")
    trips = pd.read_csv(real) if real else data.trips()
    trips.to_csv("taxis.csv", index=False)
    trips.assign(fare=trips.fare * 2).to_csv("later.csv", index=False)


@pytest.fixture(scope="module")
def train():
    """Runs a `vaeserve train` line. Pages that have the same line share its model."""
    models = {}

    def train(line):
        words = shlex.split(line)
        output = Path(words[words.index("-o") + 1]).resolve()
        if line in models:
            shutil.copytree(models[line], output)
        else:
            in_process(line)
            models[line] = output

    return train


def walked(names):
    """Both walks give the same results, and those are what the page promises."""
    trips, filled = pd.read_csv("taxis.csv"), pd.read_csv("filled.csv")
    assert trips.isna().any(axis=None)
    assert not filled.isna().any(axis=None)
    for ours in (filled, names["filled"]):
        pd.testing.assert_frame_equal(ours.mask(trips.isna()), trips)
    assert pd.read_csv("unusual.csv").row.tolist() == (names["unusual"].index + 1).tolist()
    means = names["embedded"].filter(like="mean.")
    pd.testing.assert_frame_equal(
        pd.read_csv("embedded.csv")[list(means)], means, check_dtype=False, atol=1e-4
    )
    assert set(pd.read_csv("cash.csv").payment) == set(names["cash"].payment) == {"cash"}
    assert names["report"].drifted == ["fare"]


def scored_on_dask(names):
    alone = names["model"].elbo(names["rows"]).to_frame()
    pd.testing.assert_frame_equal(names["scores"], alone, atol=1e-3)


OUTCOMES = {"docs/walkthrough.md": walked, "docs/python.md": scored_on_dask}


@pytest.mark.filterwarnings("ignore:this model's p_value is never below")  # the series is short
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("training", "anomalies", "synthesis")),
        *(pytest.param(page, marks=long) for page in (*OUTCOMES, "docs/series.md")),
    ],
)
def test_examples_run(page, train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = customers(200)
    rows.to_csv("customers.csv", index=False)
    rows[:100].to_csv("today.csv", index=False)
    customers(200, seed=1).to_csv("recent.csv", index=False)
    rows.assign(fraud=rows.spend > 100).to_csv("checked.csv", index=False)
    data.sensors(2).to_csv("pumps.csv", index=False)
    write_taxis()
    for module in (vaeserve.sklearn, vaeserve):
        monkeypatch.setattr(module, "train", briefly(vaeserve.train), raising=False)
    OUTCOMES.get(page, lambda names: None)(run_examples(page, train))


def test_the_guide_to_updating(train, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    customers(200).to_csv("customers.csv", index=False)
    later = customers(1500, seed=1).eval("spend = spend * 4")
    later[:1000].to_csv("recent.csv", index=False)
    later[1000:].to_csv("today.csv", index=False)
    new, back = run_examples("docs/updating.md", train)["swaps"]
    said = capfd.readouterr().out
    assert "'spend' has drifted" in said
    assert re.findall("^better: (.*)", said, re.M) == ["new", "new"]
    assert (new["parent"]["id"], new["parent"]["method"]) == (back["id"], "start-from")
    assert back["id"] == vaeserve.load("customers-model").describe()["id"] != new["id"]


def run_examples(page, train):
    """Returns the names that its Python defined and, as `swaps`, GET /model after each of those."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert blocks
    names, address = {"swaps": []}, "127.0.0.1:0"
    with contextlib.ExitStack() as servers, only_the_model():
        for language, code in blocks:
            if language == "python":
                exec(code.replace(ADDRESS, address), names)
                continue
            for line in code.replace("\\\n", "").splitlines():
                match shlex.split(line, comments=True):
                    case ["make", *_]:  # these run this very suite, and the demo tested below
                        shell(line.replace("make", "make --dry-run", 1), cwd=ROOT)
                    case ["source", _]:
                        pass
                    case ["vaeserve", "train", *arguments] if "--dry-run" not in arguments:
                        train(f"{line} --epochs 5")  # the demo shows that a run stops by itself
                    case ["vaeserve", "serve", *arguments]:
                        server = servers.enter_context(serving(*[a for a in arguments if a != "&"]))
                        address = server.url.removeprefix("http://")
                    case ["ln", "-sfn", *_]:
                        names["swaps"].append(swap(line, server))
                    case ["vaeserve", *_]:
                        in_process(line)
                    case _:
                        shell(line.replace(ADDRESS, address))
    return names


@long
def test_the_guide_to_defects(backbone_file, tmp_path, monkeypatch):
    """With the tiny backbone in place of one that must be downloaded."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", str(ROOT))

    def train(line):
        in_process(line.replace("resnet18", f"{backbone_file} --image-size 96"))

    names = run_examples("docs/defects.md", train)
    scores = pd.read_csv("scores.csv")
    assert len(scores) == 60
    assert (scores.p_value <= 0.01).sum() == len(list(Path("maps").rglob("*.png")))
    assert json.loads(Path("reply.json").read_text())["surprise"]
    assert len(names["scores"]) == 10
    solder = scores[scores.file.str.startswith("solder")].anomaly_score
    assert names["scores"].anomaly_score.tolist() == pytest.approx(solder.tolist(), abs=1e-3)


@long
def test_demo_prints_curl_lines_that_work(tmp_path):
    arguments = [*VAESERVE, "demo", "--port", "0"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = list(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            replies = [shell(line, cwd=tmp_path) for line in printed if line.startswith("curl")]
        finally:
            demo.kill()
    fields = {field for reply in replies if reply for field in json.loads(reply)}
    assert {"x", "z", "mean", "elbo", "p_value"} <= fields
    assert "Overfitting" not in (tmp_path / "demo-model/report.html").read_text()
    with Image.open(tmp_path / "digits.png") as grid:
        assert min(grid.size) >= 64


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
