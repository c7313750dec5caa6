"""From scores to decisions: `score --top`, `evaluate --label` and `drift`."""

import io
import json
import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import vaeserve
from tests.release.observations import FIXTURES, RUNS
from tests.support import data
from vaeserve._cli import streaming


@pytest.fixture
def rows(monkeypatch, tmp_path):
    """Rows 41, 101 and 171 of rows.csv are wrong, and each is in another chunk."""
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 64)
    rows = data.customers(200, seed=3).assign(fraud="FALSE")
    rows.loc[40, ["age", "fraud"]] = 400, "TRUE"
    rows.loc[100, ["region", "fraud"]] = "=atlantis", "1"
    rows.loc[170, ["balance", "fraud"]] = 1e20, "1.0"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    return rows


def test_top_lists_the_most_unusual_rows_with_their_cells_and_why(run, table_bundle, rows):
    code, output = run("score", table_bundle, "rows.csv", "--top", 10)
    assert not code
    top = pd.read_csv(io.StringIO(output.out))
    scores = pd.read_csv(io.StringIO(run("score", table_bundle, "rows.csv")[1].out))
    assert list(top.row - 1) == list(scores.anomaly_score.nlargest(10).index)
    assert list(top.columns[:15]) == ["row", "p_value", "anomaly_score", "reason", *rows.columns]
    assert list(top.customer_id) == list(rows.customer_id[top.row - 1])

    reasons = dict(zip(top.row, top.reason, strict=True))
    low, high = re.match(r"age is 400, where .* suggests (\d+) to (\d+)", reasons[41]).groups()
    assert int(low) <= data.customers(200, seed=3).age[40] + 5
    assert 10 < int(high) - int(low) < 25  # 90% of a noise of 4 spans 13
    assert reasons[101].startswith("region is '=atlantis', which training never saw")
    assert reasons[171].startswith("balance is 1")


def test_a_reason_names_an_unseen_label_however_its_column_is_spelt(run, table_bundle, rows):
    rows.rename(columns={"region": "Region"}).to_csv("rows.csv", index=False)
    output = run("score", table_bundle, "rows.csv", "--top", 10)[1]
    assert "region is '=atlantis', which training never saw" in output.out


def test_top_works_on_pictures_and_on_a_released_bundle(run, image_bundle):
    pictures = data.blobs(30, seed=1)
    pictures[7, :3, -3:] = 255 * np.eye(3)
    np.save("pictures.npy", pictures)
    top = pd.read_csv(io.StringIO(run("score", image_bundle, "pictures.npy", "--top", 1)[1].out))
    assert list(top.row) == [8]
    assert top.reason[0].endswith("top right")

    output = run("score", FIXTURES / "format1/table", RUNS["format1/table"][0], "--top", 5)[1]
    top = pd.read_csv(io.StringIO(output.out))
    assert top.elbo.is_monotonic_increasing
    assert top.reason.str.contains(" is ").all()


def test_evaluate_says_how_well_known_anomalies_are_found(run, table_bundle, rows):
    rows.loc[:9, "fraud"], rows.loc[10:19, "fraud"] = "true", None
    rows.to_csv("rows.csv", index=False)
    flags = ["evaluate", table_bundle, "rows.csv", "--label", "Fraud", "--refine", 0]
    figures = json.loads(run(*flags, "--json")[1].out)
    scores = pd.read_csv(io.StringIO(run("score", table_bundle, "rows.csv")[1].out))
    scores, truth = scores[rows.fraud.notna()], rows.fraud.dropna() != "FALSE"

    assert figures["anomalies"] == 13
    assert figures["auroc"] == pytest.approx(roc_auc_score(truth, scores.anomaly_score))
    precision = average_precision_score(truth, scores.anomaly_score)
    assert figures["average_precision"] == pytest.approx(precision)
    flagged = truth[scores.p_value <= 0.05]
    expected = {"alerts": len(flagged), "precision": flagged.mean(), "recall": flagged.sum() / 13}
    assert {"p_value": 0.05, **expected} in figures["thresholds"]
    assert re.search(rf"^0.05 +{len(flagged)} ", run(*flags)[1].out, re.M)


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("frod", "not one of the columns"),
        ("active", "--ignore"),
        ("customer_id", "row 1, column 'customer_id': 'C000000' is not 1 or true"),
        ("calm", "marks 0 of 200"),
    ],
)
def test_a_label_that_cannot_serve_is_refused(run, table_bundle, rows, label, cause):
    rows.assign(calm=0).to_csv("rows.csv", index=False)
    assert cause in run("evaluate", table_bundle, "rows.csv", "--label", label)[0]


def test_drift_gives_the_report_of_the_whole_file(run, table_bundle, rows):
    rows = rows.assign(region="north", spend=None)
    rows.to_csv("rows.csv", index=False)
    report = json.loads(run("drift", table_bundle, "rows.csv", "--json")[1].out)
    assert report == asdict(vaeserve.load(table_bundle).drift(rows))
    assert report["drifted"] == ["spend", "region"]
    words = run("drift", table_bundle, "rows.csv")[1].out
    assert "2 of 9 columns drifted" in words
    assert "gaps: 0.0% in training, 100.0% now" in words
    assert "train the model again" in run("drift", FIXTURES / "format1/table", "rows.csv")[0]
