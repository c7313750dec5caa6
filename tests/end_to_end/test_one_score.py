"""A row has one score however it arrives, and what the product writes reads back the same."""

import csv
import io
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vaeserve
from tests.support.servers import serving_in_thread
from tests.support.wire import NPY, answer, metric, npy, refusal
from vaeserve._cli import making, scoring

# Each label, with the ways in which tools and people respell it.
LABELS = {
    "zip": {"02134": [2134, 2134.0, "2134"], "00501": [501, "501.0"], "94110": [94110.0]},
    "part": {"100": [100, "100.0"], "2.5": [2.5, "2.50"], "D1": ["d1 "], "C4": [], "X": []},
    "active": {"true": [True, 1, "TRUE", "1.0"], "false": [False, 0.0, "False", "0"]},
    "sign": {"+ve": ["'+ve"], "-ve": [" -VE"], "=x": ["'=x"], "café, noir": ["cafe\u0301, noir"]},
    "region": {"NA": [], "EU": ["eu"], "None": []},
}
NUMBERS = {
    "spend": {1250.25: ["1,250.25", "1 250.25", "1.25025e3"], -3.5: ["\u22123.5", " -3.50"]},
    "visits": {7: ["007", "+7", 7.0, "7."], 12: ["12.0", "1.2E1"]},
    "flag": {0: [False, "false"], 1: [True, "TRUE", "1.0"]},
}
GAPS = [None, "", "?", "n/a", "nan", "NULL", "#DIV/0!", "-999", -999.0]
NAMES = [*LABELS, *NUMBERS]


def cells_of(name):
    """Pairs of a clean cell and one spelling of it."""
    spellings = (LABELS | NUMBERS)[name]
    pairs = [(clean, other) for clean, others in spellings.items() for other in (clean, *others)]
    return st.sampled_from(pairs) | st.sampled_from([(None, gap) for gap in GAPS])


tables = st.lists(st.tuples(*map(cells_of, NAMES)), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def bundle(trained):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.choice(list(LABELS[name]), 150) for name in LABELS})
    frame["spend"], frame["flag"] = (
        random.normal(500, 700, 150).round(2),
        random.integers(2, size=150),
    )
    frame["visits"] = random.integers(20, size=150)
    return trained("awkward", frame[NAMES], epochs=2, hidden=[8], keep=["NA"], missing=[-999])


@pytest.fixture(scope="module")
def model(bundle):
    return vaeserve.load(bundle)


@pytest.fixture(scope="module")
def http(bundle):
    with serving_in_thread(bundle) as (http, _):
        yield http


@pytest.fixture(scope="module")
def score_file(bundle, model, tmp_path_factory):
    """`vaeserve score` on the file that a function writes."""
    folder = tmp_path_factory.mktemp("files")

    def score(name, write):
        write(folder / name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                scoring, "open_model", lambda *_: model._runtime
            )  # loading would rule the time
            scoring.score(bundle, folder / name, folder / "scores.csv", None, {})
        return pd.read_csv(folder / "scores.csv").elbo.to_numpy()

    return score


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def arrow_column(cells):
    """Typed if the cells agree on a type, as a tool would have it, and else text."""
    if len({type(cell) for cell in cells} - {type(None)}) > 1:
        cells = [cell if cell is None else str(cell) for cell in cells]
    return pa.array(cells)


@settings(max_examples=40)
@given(tables, st.permutations(NAMES))
def test_awkward_table_gets_the_same_scores_in_every_form(model, http, score_file, table, order):
    clean = [[pair[0] for pair in row] for row in table]
    spelt = [dict(zip(NAMES, (pair[1] for pair in row), strict=True)) for row in table]
    records = [{name: row[name] for name in order} for row in spelt]
    # The identifier keeps a row of gaps from being a blank line.
    filed = [{"id": f"r{number}", **record} for number, record in enumerate(records)]
    arrow = pa.table({name: arrow_column([row[name] for row in records]) for name in order})
    frame = pd.DataFrame(filed, dtype=object)
    lines = "\n".join(map(json.dumps, filed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*they stay gaps")
        from_pandas = model.elbo(frame).elbo
    scores = {
        "dicts": model.elbo(records).elbo,
        "pandas": from_pandas,
        "pyarrow": model.elbo(arrow).elbo,
        "polars": model.elbo(pl.from_arrow(arrow)).elbo,
        "http": answer(http.post("/elbo", json={"x": records}))["elbo"],
        "csv": score_file("a.csv", lambda path: path.write_text(as_csv(filed))),
        "jsonl": score_file("a.jsonl", lambda path: path.write_text(lines)),
        "parquet": score_file("a.parquet", lambda path: pq.write_table(arrow, path)),
        "xlsx": score_file("a.xlsx", lambda path: write_workbook(filed, path)),
    }
    expected = model.elbo(clean).elbo
    for form, got in scores.items():
        assert got == pytest.approx(expected, abs=1e-3), form


def write_workbook(records, path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in (list(records[0]), *(list(record.values()) for record in records)):
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"  # =x is a label
    book.save(path)


def test_samples_read_back_as_the_same_rows_and_are_no_formulas(bundle, model, score_file):
    written = []

    def write(path):
        making.sample(bundle, path, {"n": 200, "seed": 1})
        written.extend(csv.DictReader(path.read_text().splitlines()))

    expected = model.elbo(model.sample(200, seed=1).x).elbo
    assert score_file("samples.csv", write) == pytest.approx(expected, abs=1e-3)
    assert {row["sign"] for row in written} == {"'+ve", "'-ve", "'=x", "café, noir"}
    assert model.elbo(written).elbo == pytest.approx(expected, abs=1e-3)


ROW = dict(zip(NAMES, ["02134", "100", "true", "+ve", "EU", 5.5, 3, 1], strict=True))


def test_label_that_pandas_reads_as_a_gap_is_said(model, trained):
    frame = pd.DataFrame({"addon": ["None", "Plus", "Basic"] * 10, "spend": np.arange(30) % 7.5})
    one_candidate = vaeserve.load(
        trained("addons", frame, epochs=1, hidden=[4], likelihood="gaussian")
    )
    lossy = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    with pytest.warns(vaeserve.DataWarning, match="10 gaps and no 'None'.*count as that label"):
        assert one_candidate.elbo(lossy).elbo == pytest.approx(one_candidate.elbo(frame).elbo)
    lossy = pd.read_csv(io.StringIO(as_csv([ROW, ROW | {"region": "NA"}])))  # or was it None?
    with pytest.warns(vaeserve.DataWarning, match="keep_default_na=False; they stay gaps"):
        assert model.elbo(lossy).elbo[1] == pytest.approx(model.elbo([ROW | {"region": None}]).elbo)


def test_unseen_label_is_never_silent(model, http, score_file, capsys):
    rows = [ROW, ROW | {"region": "EU."}, ROW | {"region": "EU."}, ROW | {"region": "Mars"}]
    said = r"column 'region' has a label .* in 3 of its rows: 'EU\.' \(2\), 'Mars' \(1\)"
    with vaeserve.Client(str(http.base_url), trust_env=False) as client:
        for scorer, form in (model, rows), (model, pl.DataFrame(rows)), (client, rows):
            with pytest.warns(vaeserve.DataWarning, match=said) as caught:
                scores = scorer.elbo(form).elbo
            assert caught[0].filename == __file__
    assert scores[1] < scores[0] - 15
    score_file("unseen.csv", lambda path: path.write_text(as_csv(rows)))
    assert "'EU.' (2), 'Mars' (1)" in capsys.readouterr().err

    before = metric(http, "unseen_labels_total", column="region")
    answer(http.post("/elbo", json={"x": rows}))
    indices = np.array([[0, 0, 0, 0, 9, 5.5, 3, 7]])
    answer(http.post("/encode", content=npy(indices), headers=NPY))
    tensor = {"name": "x", "datatype": "FP64", "shape": [1, 8], "data": indices.tolist()}
    answer(http.post("/v2/models/elbo/infer", json={"inputs": [tensor]}))
    assert metric(http, "unseen_labels_total", column="region") == before + 5
    assert metric(http, "unseen_labels_total", column="flag") == 2


def test_impute_refuses_a_number_that_it_would_change(model, http):
    row = ROW | {"visits": 2**53 + 1, "spend": None}
    assert "more digits" in refusal(http.post("/impute", json={"x": [row]}), 422)
    for form in ([row], pl.DataFrame([row]), [row | {"visits": str(2**53 + 1)}]):
        with pytest.raises(vaeserve.InputError, match=r"row 0, column 'visits'.*more digits"):
            model.impute(form)
    assert model.impute([row | {"visits": 2**60}]).x[0, NAMES.index("visits")] == 2**60
