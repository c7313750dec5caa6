"""report.html, as training writes it into a bundle."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import data
from tests.support.fields import field
from vaeserve_training.data.split import Split
from vaeserve_training.recipes.table.relations import strengths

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
    assert links
    assert all(link.startswith(("#", "data:image/png;")) for link in links)
    assert not report.all("script")


def test_it_has_curves_latents_and_the_manifests_figures(bundle):
    report, manifest = Report(bundle), json.loads((bundle / "manifest.json").read_bytes())
    assert {"training", "validation", "How much each latent varies"} <= set(report.texts)
    assert [report.texts.count(term) for term in ("Reconstruction", "KL")] == [2, 2]  # and a curve
    assert any(text.startswith("Held-out scores") for text in report.texts)
    assert report.after("ELBO").startswith(f"{manifest['held_out']['elbo']:,.2f} ± ")
    assert report.after("seed") == "0"


def test_a_table_has_each_column_against_samples_and_rebuilt_rows(table_bundle):
    report = Report(table_bundle)
    assert report.texts.count("balance") == 7  # its chart, two maps, the rebuilt rows and its type
    assert report.texts.count("rebuilt") == 4
    assert report.after("customer_id") == "left out"


def test_images_have_reconstructions_and_samples(image_bundle):
    pictures = Report(image_bundle).all("img")
    assert [picture["alt"].split()[0] for picture in pictures] == [
        "Held-out",
        "Their",
        "Samples:",
        "Samples:",
    ]
    assert len({picture["src"] for picture in pictures}) == 4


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
    assert [report.texts.count(name) for name in names] == [
        3 + 4 * (len(name) <= 14) for name in names
    ]
    assert {"<script>", "&amp;"} <= set(report.texts)
    assert report.all("script") == report.all("img") == []


def test_warnings_come_first_in_plain_words(hostile):
    source = hostile[1].source
    assert source.index("Posterior collapse") < source.index("<section>")


def test_the_verdict_comes_first_and_tells_a_good_model_from_a_useless_one(table_bundle, hostile):
    good, poor = (
        r.source.split('class="verdict ')[1].split("<section>")[0]
        for r in (Report(table_bundle), hostile[1])
    )
    assert "has learnt how the columns go together" in good
    assert "It was trained on 1,200 rows" in good
    assert "because it had run its <code>--epochs</code>" in good
    assert poor.startswith("poor")
    assert "no better than treating each column alone" in poor


def test_the_baseline_is_that_of_independent_columns(numeric_bundle):
    held_out = json.loads((numeric_bundle / "manifest.json").read_bytes())["held_out"]
    x = data.measurements()
    rows = x[Split.of(np.arange(len(x)), 0).calibration]
    exact = stats.norm(x.mean(0), x.std(0)).logpdf(rows).sum(1).mean()
    assert held_out["independent"] == pytest.approx(exact, abs=0.1)


def test_relations_are_measured_alike_for_numbers_and_labels():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    rows = np.column_stack([x, np.exp(x), x > np.median(x), random.normal(size=2000)])
    columns = [field(name="n", type="real")] * 4
    columns[2] = field(name="label", type="binary", labels=["low", "high"])
    assert strengths(columns, rows, rows)[0, 1:] == pytest.approx([1, 1, 0], abs=0.03)
