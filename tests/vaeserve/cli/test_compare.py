"""`compare`, from the command line and from Python."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data, photographs

FIRST, SECOND = FIXTURES / "format1", FIXTURES / "format2"
ROWS = pd.read_csv(FIXTURES / "table.csv").assign(odd=lambda rows: rows.spend > 60)


@pytest.fixture
def compare(run):
    def compare(*arguments):
        code, output = run("compare", *arguments, "--json")
        assert not code, output.err
        return json.loads(output.out, parse_constant=pytest.fail)

    return compare


def assert_same(result, printed):
    for name, value in asdict(result).items():
        assert value == (
            pytest.approx(printed[name], abs=1e-5) if type(value) is dict else printed[name]
        )


def test_the_figures_are_those_of_each_model_alone(compare):
    ROWS.to_csv("rows.csv", index=False)
    paths = FIRST / "table", SECOND / "table"
    printed = compare(*paths, "rows.csv", "--label", "odd", "--level", 0.2, "--device", "cpu")
    old, new = map(vaeserve.load, paths)
    first, second = old.elbo(ROWS), new.elbo(ROWS)
    for which, scores, score in (
        ("old", first, -first.elbo),
        ("new", second, second.anomaly_score),
    ):
        assert printed["auroc"][which] == pytest.approx(roc_auc_score(ROWS.odd, score))
        assert printed["alerts"][which] == np.mean(scores.p_value[~ROWS.odd] <= 0.2)
        assert printed["recall"][which] == np.mean(scores.p_value[ROWS.odd] <= 0.2)
    assert printed["fit"] is None
    assert "only the new one models 'joined'" in printed["notes"][0]
    for rows, label in ((ROWS, "odd"), (ROWS, ROWS.odd)):
        assert_same(vaeserve.compare(old, paths[1], rows, label, level=0.2), printed)


def test_a_fit_is_the_mean_log_likelihood_however_the_file_is_cut(compare, monkeypatch):
    monkeypatch.setattr("vaeserve._cli.streaming.CHUNK_ROWS", 7)
    paths, pictures = (FIRST / "image", SECOND / "image"), np.load(FIXTURES / "image.npy")
    printed = compare(*paths, FIXTURES / "image.npy")
    assert_same(vaeserve.compare(*paths, pictures), printed)
    for which, model in zip(("old", "new"), map(vaeserve.load, paths), strict=True):
        each = [model.elbo(pictures, samples=16, seed=seed).log_likelihood for seed in range(4)]
        assert printed["fit"][which] == pytest.approx(np.mean(each), rel=0.005)


def test_a_model_is_no_better_than_itself(table_bundle, run):
    rows = data.customers(300, seed=1)
    rows.loc[0, ["spend", "region"]] = 1e30, "moon"
    rows.to_csv("rows.csv", index=False)
    code, output = run("compare", table_bundle, table_bundle, "rows.csv")
    assert not code
    assert "+0.00 ± 0.00  neither" in output.out
    assert "better: neither" in output.out.splitlines()


def test_a_later_date_does_not_lower_the_fit():
    joined, model = pd.to_datetime(ROWS.joined), vaeserve.load(SECOND / "table")
    later = ROWS.assign(joined=(joined + pd.Timedelta(weeks=100)).dt.strftime("%Y-%m-%d"))
    now, then = (vaeserve.compare(model, model, rows).fit.old for rows in (ROWS, later))
    assert now == then


@pytest.mark.filterwarnings("ignore:the rows are not in time order")
def test_a_series_gives_the_same_in_pieces_and_in_any_order(series_bundle, compare, monkeypatch):
    monkeypatch.setattr("vaeserve._cli.streaming.CHUNK_ROWS", 100)
    rows = data.sensors(4, seed=1).assign(odd=lambda rows: rows.index.isin([50, 151, 252, 353]))
    rows.loc[rows.odd, "flow"] += 5
    rows.to_csv("rows.csv", index=False)
    printed = compare(series_bundle, series_bundle, "rows.csv", "--label", "odd")
    assert (printed["better"], printed["recall"]["old"]) == ("neither", 1)
    assert printed["alerts"]["old"] < 0.05  # the 44 rows after the faults do not count
    assert_same(vaeserve.compare(series_bundle, series_bundle, rows, "odd"), printed)
    shuffled = vaeserve.compare(
        series_bundle, series_bundle, rows.sample(frac=1, random_state=0), "odd"
    )
    assert asdict(shuffled.alerts) == printed["alerts"]


@pytest.mark.filterwarnings("ignore:left out, as named like masks")
def test_sorted_pictures_have_labels(backbone_bundle, compare):
    names = [f"good/{n}" for n in range(6)] + [f"torn/{n}" for n in range(3)] + ["torn/0_mask"]
    for name, pixels in zip(names, photographs.cloth(10, seed=1), strict=True):
        pixels[8:20, 8:20] *= name.startswith("good")
        (path := Path(f"test/{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    printed = compare(backbone_bundle, backbone_bundle, "test")
    assert (printed["rows"], printed["anomalies"], printed["auroc"]["old"]) == (9, 3, 1)
    assert printed["fit"]["difference"] == 0
    assert vaeserve.compare(backbone_bundle, backbone_bundle, "test").anomalies == 3


@pytest.mark.parametrize(
    ("new", "more", "message"),
    [
        ("image", "rows.csv", "no rows suit both"),
        ("table", "rows.csv --label active", "would give the labels away"),
        ("table", "rows.csv --label id", "row 1, column 'id': 'C000' is not 1 or true"),
        ("table", "rows.csv --label all", "leave no ordinary row"),
        ("table", "rows.csv --level 0", "between 0 and 1"),
        ("table", "pipe", "a pipe or device cannot be read twice"),
    ],
)
def test_a_mistake_is_named(run, new, more, message):
    ROWS.assign(all=1).to_csv("rows.csv", index=False)
    os.mkfifo("pipe")
    code, _ = run("compare", SECOND / "table", SECOND / new, *more.split())
    assert message in code


@pytest.mark.parametrize(
    ("rows", "label", "message"),
    [
        (ROWS[:0], None, "there are no rows"),
        (ROWS, [0, 1], "2 labels for 200 rows"),
        (ROWS, "active", "would give the labels away"),
        (np.zeros((2, 9)), "odd", "give each row's label"),
    ],
)
def test_a_mistake_in_python_is_named(rows, label, message):
    with pytest.raises(vaeserve.InputError, match=message):
        vaeserve.compare(SECOND / "table", SECOND / "table", rows, label)
