import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support.fields import field
from vaeserve._files import ReadOptions, read_data
from vaeserve._files.frames import match_frame, read_frame
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind

FRAME = pd.DataFrame(
    {
        "kind": pd.Categorical(["ant", None, "bee"]),
        "size": [1.234, np.nan, -200.0],
        "count": pd.array([3, None, 5], "Int64"),
        "alive": [True, False, True],
        "zip": ["007", "120", None],
        "seen": pd.to_datetime(["2024-01-31", "2024-02-01", None]),
    }
)
TABLE = {
    "kind": ["ant", None, "bee"],
    "size": [1.234, None, None],
    "count": [3, None, 5],
    "alive": ["true", "false", "true"],
    "zip": ["007", "120", None],
}
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "json": lambda path: FRAME.to_json(path, orient="records", indent=2, date_format="iso"),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("suffix", [*WRITERS, None])
def test_every_format_gives_the_same_table(tmp_path, cells, suffix):
    options = ReadOptions(missing=("-200",))
    if suffix:
        WRITERS[suffix](path := tmp_path / f"data.{suffix}")
    table = read_data(path, options) if suffix else read_frame(FRAME, options)
    found = cells(table)
    assert found.pop("seen")[0].startswith("2024-01-31")
    assert found == TABLE


def test_json_keys_and_types_may_vary_by_line(save, cells):
    text = '{"a": 1, "n": [1, 2]}\n\n{"b": "x", "a": "NA"}\n{"a": NaN}\n{"a": 2.5}\n'
    table = read_data(save(text, "data.jsonl"), ReadOptions())
    assert cells(table)["a"] == [1, None, None, 2.5]
    assert cells(table)["b"] == [None, "x", None, None]
    assert cells(table)["n"] == ["[1, 2]", None, None, None]


def test_a_decimal_comma_leaves_real_numbers_alone(read):
    text = '{"a": 1.234, "b": "1,5"}\n'
    assert read(text, "data.jsonl", decimal=",") == {"a": [1.234], "b": [1.5]}


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path, cells):
    book = openpyxl.Workbook()
    for sheet, value in (book.active, 1), (book.create_sheet("Later"), 2):
        for row in ["Report"], ["a", "b"], [value, 0.5]:
            sheet.append(row)
    book.create_sheet("Notes").append(["Not a table"])
    book.save(path := tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="'Sheet', 'Later' with --sheet"):
        read_data(path, ReadOptions())
    assert cells(read_data(path, ReadOptions(sheet="later"))) == {"a": [2], "b": [0.5]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a": 1}\n{"a":\n', "line 2"),
        ("a.jsonl", '{"a": 1}\n' * 10_000 + '{"b": 1}\n', "line 10001 has the key 'b'"),
        ("a.json", '[{"a": 1},\n{"a": }]', "line 2 is not valid JSON"),
        ("a.json", '[{"a": 1}, [2]]', "row 1, a list, is not an object"),
        ("a.parquet", "a,b", "not a Parquet file"),
        ("a.xlsx", "a,b", "not a readable workbook"),
        ("a.npy", "a,b", "damaged"),
        ("a.npz", "PK\x03\x04", "numpy.save"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_a_broken_file_is_a_message(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_an_absent_file_is_a_message(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_data(tmp_path / "gone.csv", ReadOptions())


def test_frames_take_mixed_objects_and_numbered_columns(cells):
    frame = pd.DataFrame({0: [1, "NA", pd.NA, 2.5], 1: ["a", 1, None, "b"]})
    frame[2] = pd.cut([1, 1, 3, 9], [0.5, 2.5, 4.5])
    expected = {"x0": [1, None, None, 2.5], "x1": ["a", "1", None, "b"]}
    expected["x2"] = ["(0.5, 2.5]", "(0.5, 2.5]", "(2.5, 4.5]", None]
    assert cells(read_frame(frame, ReadOptions())) == expected


def test_a_frame_is_matched_to_a_schema(cells):
    columns = field(name="Count", type="c", labels=("3", "5", "5+")), field(name="size", type="r")
    schema = TableKind(columns=columns, missing=("-200",))
    found = cells(match_frame(FRAME, schema), schema)
    assert list(found.items()) == [("Count", ["3", None, "5"]), ("size", TABLE["size"])]


@pytest.mark.parametrize(
    ("given", "known"),
    [
        (["Bill Length Mm", "bodyMass"], ["bill_length_mm", "body_mass"]),
        ([2019, 2020], ["2019", "2020"]),
        ([2019, 2020], ["x2019", "x2020"]),  # as the first release named them
        (["t-1", "t1.2"], ["t 1", "T1.2"]),
    ],
)
def test_names_match_however_their_words_are_joined(cells, given, known):
    schema = TableKind(columns=[field(name=name, type="real") for name in known])
    frame = pd.DataFrame([[1, 2]], columns=given).iloc[:, ::-1]
    assert cells(match_frame(frame, schema), schema) == {known[0]: [1], known[1]: [2]}


def test_numbers_as_names_are_kept():
    table = read_frame(pd.DataFrame([[1, 2]], columns=[2019, 400.5]), ReadOptions())
    assert list(table.columns) == ["2019", "400.5"]


def test_category_of_numbers_stays_one_through_parquet(tmp_path):
    frame = pd.DataFrame({"store": pd.Categorical([40, 83, None]), "n": [40, 83, 1]})
    frame.to_parquet(path := tmp_path / "data.parquet")
    for table in read_frame(frame, ReadOptions()), read_data(path, ReadOptions()):
        assert [cells.is_category for cells in table.columns.values()] == [True, False]
