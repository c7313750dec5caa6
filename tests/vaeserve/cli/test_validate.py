import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.batches import records, spoilt
from vaeserve._cli import streaming, validation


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


def test_a_file_with_none_of_the_columns_is_a_verdict_too(validate, table_bundle):
    other = pd.DataFrame({"left": [1, 2, 3], "right": ["a", "b", "c"]})
    other.to_csv("rows.csv", index=False)
    code, output = validate("rows.csv", "--json")
    assert (code, json.loads(output.out)["problems"][0][-9:]) == (3, "is absent")
    model = vaeserve.load(table_bundle)
    for given in (other, other.to_dict("records")):
        assert asdict(model.validate(given)) == json.loads(output.out)


@pytest.mark.parametrize(
    ("wiped", "at", "code"), [(3, 20, 0), (20, 1, 3), (20, 30, 3), (99, 41, 0)]
)
def test_rows_of_empty_cells_fail_a_file_unless_they_are_few_or_last(validate, wiped, at, code):
    lines = data.customers(40, seed=1).to_csv(index=False).splitlines()
    lines[at:at] = ["," * lines[0].count(",")] * wiped + [""] * 9 + [lines[0]]
    Path("rows.csv").write_text("\n".join(lines))
    found, output = validate("rows.csv")
    assert found == code
    assert (f"empty in {wiped} of the file's {40 + wiped} rows" in output.out) == (at < 41)


def test_json_and_the_list_of_alerts_both_count_blank_lines(validate):
    lines = spoilt().to_csv(index=False).splitlines()
    Path("rows.csv").write_text("\n".join([lines[0], lines[1], "", "", *lines[2:]]))
    alerts = json.loads(validate("rows.csv", "--json", "-o", "alerts.csv")[1].out)["alerts"]
    assert [alert["row"] + 1 for alert in alerts] == pd.read_csv("alerts.csv").row.tolist()
    assert [alert["row"] for alert in alerts if "twelve" in alert["reason"]] == [5]


def test_only_the_worst_rows_are_explained_if_no_others_are_asked_for(validate, monkeypatch):
    data.customers(40, seed=1).assign(age=lambda rows: 900 + rows.index[::-1]).to_csv(
        "rows.csv", index=False
    )
    monkeypatch.setattr(validation, "EXPLAINED_ROWS", 1)
    (code, brief), (_, full) = validate("rows.csv"), validate("rows.csv", "-o", "alerts.csv")
    assert (code, brief.out.splitlines()[0]) == (3, full.out.splitlines()[0])
    assert 1 <= brief.out.count("age is 9") <= 3  # at most one in each piece
    assert full.out.count("age is 9") == 6
    assert "column 'age' has a number far from those of training in 40 of 40 rows" in brief.out
    assert "limit of work" not in brief.out
