"""report.html, as training writes it into a bundle."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import data
from tests.support.exports import without_refinement
from tests.support.marks import long
from vaeserve_training.data.split import Split

MARKUP = "<img src=x onerror=a()>"


class Report(HTMLParser):
    def __init__(self, bundle):
        super().__init__()
        self.tags, self.texts = [], []
        self.source = (bundle / "report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


@pytest.fixture(params=["table_bundle", "image_bundle"])
def bundle(request):
    return request.getfixturevalue(request.param)


def test_it_is_self_contained(bundle):
    report = Report(bundle)
    links = [v for _, given in report.tags for k, v in given.items() if k.endswith(("src", "href"))]
    links += re.findall(r"url\((.*?)\)", report.source)
    assert all(link.startswith(("#", "data:image/")) for link in links)
    assert not report.all("script")


def test_it_has_curves_latents_and_the_manifests_figures(bundle):
    report, manifest = Report(bundle), json.loads((bundle / "manifest.json").read_bytes())
    assert "How much each latent varies" in report.texts
    assert [report.texts.count(term) for term in ("Reconstruction", "KL")] == [2, 2]  # and a curve
    assert any(text.startswith("Held-out scores") for text in report.texts)
    assert report.after("ELBO").startswith(f"{manifest['held_out']['elbo']:,.2f} ± ")
    assert report.after("seed") == "0"


def test_a_table_has_each_column_against_samples(table_bundle):
    report = Report(table_bundle)
    assert [text.strip() for text in report.texts].count("balance") == 4  # chart, maps and type
    assert report.after("customer_id") == "left out"


def test_images_are_only_samples_and_maps_over_a_median(image_bundle):
    pictures = Report(image_bundle).all("img")
    assert {picture["alt"].split(":")[0] for picture in pictures} == {
        "Samples",
        "A planted blemish",
        "The map with it",
        "The map without it",
    }
    assert len({picture["src"] for picture in pictures}) == 5


@pytest.fixture(scope="module")
def hostile(trained):
    """Odd names over unrelated columns, with the KL weighted so that the posterior collapses."""
    names = [MARKUP, "$\\frac{a$", "</svg><script>", "体重 & 身長"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=names)
    frame["label"] = np.resize(["<script>", "&amp;"], 200)
    frame["<script>"], frame["plain"] = data.measurements(200, width=2).T
    options = {"epochs": 60, "beta": 20, "prior": "normal", "ignore": ["<script>"]}
    return names, Report(trained("report-hostile", frame, reports=True, **options))


def test_names_and_labels_stay_text(hostile):
    names, report = hostile
    assert [[text.strip() for text in report.texts].count(name) for name in names] == [4] * 4
    assert {"<script>", "&amp;"} <= set(report.texts)
    assert report.all("script") == report.all("img") == []


def test_warnings_come_first_in_plain_words(hostile):
    source = hostile[1].source
    assert source.index("Posterior collapse") < source.index("<section>")


def verdicts(bundle):
    return json.loads((bundle / "manifest.json").read_bytes())["verdicts"]


@pytest.mark.parametrize("name", ["table_bundle", "series_bundle"])
def test_a_well_trained_model_is_fit_for_both_uses(request, name):
    bundle = request.getfixturevalue(name)
    assert [verdict["grade"] for verdict in verdicts(bundle).values()] == ["fit", "fit"]
    headings = re.findall("<h2>(.*?)</h2>", Report(bundle).source)
    assert headings[:2] == ["Alerts: fit to use", "Samples: fit to use"]


def test_it_counts_the_rows_that_trained(table_bundle):
    assert "It was trained on 960 of the 1,200 rows" in Report(table_bundle).source


@long
def test_a_short_run_fails_on_measured_evidence_and_says_so_everywhere(run, tmp_path):
    np.save("rows.npy", data.measurements(1000))
    with without_refinement():
        log = run("train", "rows.npy", "-o", "model", "--epochs", 1, "--hidden", 8)[1].err
    assert "Alerts: not fit to use. The model has barely trained" in log
    assert "Warning" not in log
    assert "--contamination" not in log
    assert re.search("^samples +not fit to use", run("inspect", "model")[1].out, re.M)
    report = Report(tmp_path / "model")
    assert "They are easily told from real rows." in report.texts
    assert "It often misses a plausible value that contradicts a related column." in report.texts


def test_the_baseline_is_that_of_independent_columns(numeric_bundle):
    held_out = json.loads((numeric_bundle / "manifest.json").read_bytes())["held_out"]
    x = data.measurements()
    rows = x[Split.of(np.arange(len(x)), 0).calibration]
    exact = stats.norm(x.mean(0), x.std(0)).logpdf(rows).sum(1).mean()
    assert held_out["independent"] == pytest.approx(exact, abs=0.1)
