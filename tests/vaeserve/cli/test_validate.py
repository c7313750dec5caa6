import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.batches import records, spoilt
from vaeserve._cli import streaming


@pytest.fixture
def validate(run, table_bundle, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 16)
    return lambda *arguments: run("validate", table_bundle, *arguments)


def test_a_streamed_file_gives_what_python_gives(validate, table_bundle):
    spoilt().to_csv("rows.csv", index=False)
    expected = vaeserve.load(table_bundle).validate(spoilt())
    for name, read in (("alerts.csv", pd.read_csv), ("alerts.parquet", pd.read_parquet)):
        code, output = validate("rows.csv", "--json", "-o", name)
        assert (code, json.loads(output.out)) == (3, asdict(expected))
        alerts = expected.to_frame()
        pd.testing.assert_frame_equal(read(name), alerts.assign(row=alerts.row + 1))


def test_a_good_file_passes_and_its_alerts_have_only_a_header(validate):
    data.customers(3, seed=1)[:1].to_csv("rows.csv", index=False)
    code, output = validate("rows.csv", "-o", "-")
    assert (code, output.out) == (0, "row,column,p_value,reason,kind\n")
    assert output.err.startswith("Passed: 0 of 1 row")
    assert json.loads(validate("rows.csv", "--json")[1].out)["alerts"] == []


def test_the_terminal_and_the_report_show_the_worst_rows(validate):
    rows = spoilt()
    rows.loc[30:50, "balance"] = None  # a common fault must not hide the others
    rows.to_csv("rows.csv", index=False)
    code, output = validate("rows.csv", "--report", "page.html")
    assert (code, output.out[:6]) == (3, "FAILED")
    assert "Problem: column 'spend' cannot be read" in output.out
    assert "  4  spend cannot be read: 'twelve'" in output.out
    assert "platinum" in Path("page.html").read_text()


def test_a_broken_line_is_one_alert_and_keeps_its_number(validate):
    rows = data.customers(30, seed=1)
    lines = rows.to_csv(index=False).splitlines()
    lines[20:22] = ["", lines[21] + ",1"]
    Path("rows.csv").write_text("\n".join(lines))
    lines = list(map(json.dumps, records(rows)))
    lines[20] = lines[20][:-9]
    Path("rows.jsonl").write_text("\n".join(lines))
    for name, words in (("rows.csv", "has 11 cells"), ("rows.jsonl", "is not valid JSON")):
        assert validate(name, "-o", "alerts.csv")[0] == 3
        [reason] = pd.read_csv("alerts.csv").query("row == 21").reason
        assert words in reason


def test_an_absent_column_is_a_verdict(validate):
    data.customers(30, seed=1).drop(columns="spend").to_csv("rows.csv", index=False)
    code, output = validate("rows.csv", "--json")
    assert (code, json.loads(output.out)["problems"]) == (3, ["column 'spend' is absent"])


def test_an_error_leaves_no_file(validate):
    Path("rows.csv").write_text(data.customers(150).to_csv(index=False) + '"open')
    code, _ = validate("rows.csv", "-o", "alerts.csv", "--report", "page.html")
    assert "quote that does not close" in code
    assert "a place of their own" in validate("rows.csv", "-o", "-", "--json")[0]
    assert "is the data itself" in validate("rows.csv", "--report", "rows.csv")[0]
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]
