"""What `-o` writes lines up with the input, may be Parquet, and appears whole or not at all."""

import csv
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vaeserve
from tests.release.observations import FIXTURES
from tests.support.servers import VAESERVE, wait_for
from vaeserve._cli import making, scoring, streaming

TABLE = FIXTURES / "format2/table"
ROWS = pd.read_csv(FIXTURES / "table.csv")[:12]


@pytest.fixture(scope="module")
def model():
    return vaeserve.load(TABLE)


@pytest.fixture
def write(run, model, monkeypatch):
    """Runs a command on the pinned table's model, in chunks of three rows."""
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 3)
    for module in (making, scoring):  # loading would rule the time
        monkeypatch.setattr(module, "open_model", lambda *_: model._runtime)

    def write(command, *arguments):
        code, output = run(command, TABLE, *arguments)
        assert not code
        return output.err

    return write


def lines_of(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


def save_with_blank_rows():
    header, *lines = ROWS.to_csv(index=False).splitlines()
    commas = "," * 9
    lines = [commas, *lines[:2], "", commas, *lines[2:7], *[commas, ""] * 4, header, *lines[7:]]
    Path("rows.csv").write_text("\n".join(["Customers", "", header, *lines, commas, ""]))
    return [line.partition(",")[0] if line != header else "" for line in lines]


@pytest.mark.parametrize("command", ["score", "encode", "impute"])
def test_each_line_stands_beside_its_row_whatever_was_passed_over(write, command):
    ids = save_with_blank_rows()
    write(command, "rows.csv", "-o", "out.csv")
    header, *lines = lines_of("out.csv")
    assert [line[header.index("id")] if line else "" for line in lines] == ids
    if command != "impute":
        assert all(line[0] == str(row) for row, line in enumerate(lines, 1) if line)
    # pandas skips the empty lines of both files.
    write(command, "rows.csv", "-o", "out.parquet")
    given = pd.read_csv("rows.csv", skiprows=2).id.replace("id", None).fillna("")[:-1].tolist()
    assert pd.read_csv("out.csv").id.fillna("").tolist() == given
    assert pd.read_parquet("out.parquet").id.fillna("").tolist() == given


def test_top_and_draws_count_rows_alike(write):
    ids = save_with_blank_rows()
    write("score", "rows.csv", "--top", 5, "-o", "top.csv")
    write("impute", "rows.csv", "--draws", 2, "-o", "draws.csv")
    top, draws = pd.read_csv("top.csv"), pd.read_csv("draws.csv")
    assert (len(top), list(draws)) == (5, ["draw", "row", *ROWS])
    for lines in (top, draws):
        assert [ids[row - 1] for row in lines.row] == lines.id.tolist()


def test_scores_lead_with_what_is_acted_on(write, model):
    ROWS.assign(row=7).to_csv("rows.csv", index=False)
    write("score", "rows.csv", "-o", "out.csv")
    scores = pd.read_csv("out.csv")
    assert list(scores)[:6] == ["row", "p_value", "anomaly_score", "id", "input_row", "elbo"]
    assert scores.p_value.tolist() == pytest.approx(model.elbo(ROWS).p_value)


def test_a_filled_parquet_file_is_the_given_one_but_for_its_gaps(write, model):
    plans = pd.CategoricalDtype(["pro", "plus", "basic"], ordered=True)
    types = {"plan": plans, "age": "Int16", "spend": "float32", "active": "boolean"}
    given = ROWS.astype(types | {"joined": "M8[us]", "stars": "UInt8", "visits": "Int32"})
    given = given.mask(np.eye(12, 10, dtype=bool)).set_axis([f"r{n}" for n in range(12)])
    given = given.assign(note="=1+1", tags=[[1, 2], []] * 6, big=pd.array([2**60 + 1, None] * 6))
    given.to_parquet("rows.parquet")
    assert not write("impute", "rows.parquet", "-o", "out.parquet")
    before, after = pq.read_table("rows.parquet"), pq.read_table("out.parquet")
    assert after.schema.equals(before.schema)
    filled = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(filled.mask(given.isna()), given)
    pd.testing.assert_frame_equal(filled, model.impute(given).to_frame(), atol=1e-3)
    assert list(filled.columns[filled.isna().any()]) == ["id", "big"]


def test_whole_numbers_widen_if_a_late_fill_has_a_fraction(write):
    given = ROWS.assign(spend=pd.array([*range(20, 31), None], "Int16"))
    given.to_parquet("rows.parquet")
    write("impute", "rows.parquet", "-o", "out.parquet")
    *kept, fill = pd.read_parquet("out.parquet").spend
    assert kept == list(range(20, 31))
    assert fill % 1


def test_parquet_from_a_csv_file_has_numbers_and_keeps_text(write, model):
    given = ROWS.assign(id="007", note=["=1+1", "+44 20 7946 0000", "a\rb"] * 4)
    given.to_csv("rows.csv", index=False, quoting=csv.QUOTE_ALL)
    assert "would run 4 of the cells" in write("impute", "rows.csv", "-o", "out.csv")
    assert [line[-1] for line in lines_of("out.csv")[1:4]] == ["'=1+1", *given.note[1:3]]
    assert not write("impute", "rows.csv", "-o", "out.parquet")
    expected = model.impute(given).to_frame().astype({"age": int})
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, atol=1e-3)


@pytest.mark.parametrize("line", ["score", "score --top 4", "encode", "impute --draws 2"])
def test_columns_of_any_type_are_carried_from_parquet(write, line):
    odd = {"tags": [["a"], []] * 6, "blob": [b"\xff"] * 12, "place": [{"town": "Hull"}] * 12}
    given = pl.from_pandas(ROWS).hstack(pl.DataFrame(odd))
    given.write_parquet("rows.parquet")
    command, *flags = line.split()
    for name in ("out.csv", "out.parquet"):
        write(command, "rows.parquet", *flags, "-o", name)
    typed, text = pl.read_parquet("out.parquet"), pd.read_csv("out.csv")
    assert typed.select(*odd).equals(given[typed["row"] - 1].select(*odd))
    assert (list(text), set(text.blob)) == (typed.columns, {"ff"})


def test_integers_of_128_bits_are_carried_from_parquet_as_their_digits(write):
    huge = [2**100, 0, None, -5] * 3
    pl.from_pandas(ROWS).with_columns(huge=pl.Series(huge, dtype=pl.Int128)).write_parquet("a.pq")
    write("score", "a.pq", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["huge"].cast(pl.Int128).to_list() == huge


def test_samples_may_be_parquet(write, model):
    write("sample", "-n", 7, "--seed", 1, "-o", "out.parquet")
    expected = model.sample(7, seed=1).to_frame()
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, atol=0.011)


@pytest.mark.parametrize(
    ("line", "column", "kind"),
    [
        ("sample format2/image -n 2", "x.19", pa.float32()),
        ("score format2/series series.csv --events --level 0.2", "p_value", pa.float64()),
    ],
)
def test_pictures_and_events_may_be_parquet(run, line, column, kind):
    words = [FIXTURES / word if (FIXTURES / word).exists() else word for word in line.split()]
    assert not run(*words, "-o", "out.parquet")[0]
    assert pq.read_table("out.parquet")[column].type == kind


@pytest.mark.parametrize(("name", "ending"), [("a.csv", "SIGTERM"), ("a.parquet", "SIGHUP")])
def test_a_signal_leaves_no_partial_file_and_the_older_one_as_it_was(tmp_path, name, ending):
    (path := tmp_path / name).write_text("old")
    number = signal.Signals[ending]
    command = [*VAESERVE, "sample", TABLE, "-n", "20000000", "-o", path]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as job:
        try:
            wait_for(lambda: len(list(tmp_path.iterdir())) > 1)
            job.send_signal(number)
            assert job.wait(60) == 128 + number
        finally:
            job.kill()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
