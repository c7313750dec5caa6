import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.fields import field
from vaeserve._files import ReadOptions, stream_rows
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind

SCHEMA = TableKind(
    columns=(field(name="size", type="r"), field(name="ok", type="c", labels=("false", "true"))),
    missing=("-200",),
)


@pytest.fixture
def stream(cells):
    def stream(path, rows=2, schema=SCHEMA, **options):
        chunks = list(stream_rows(path, schema, ReadOptions(**options), rows))
        progress = [chunk.progress for chunk in chunks]
        assert progress == sorted(progress)
        assert progress[-1] == 1
        joined = {}
        for chunk in chunks:
            assert tuple(chunk.data.columns) == schema.names
            assert 1 <= len(chunk.data) <= rows
            carried = {name: text_of(own).to_pylist() for name, own in chunk.carried.items()}
            for name, values in (cells(chunk.data, schema) | carried).items():
                joined.setdefault(name, []).extend(values)
        return joined

    return stream


@pytest.mark.parametrize("rows", [1, 2, 3, 100])
def test_the_size_of_chunks_changes_nothing(save, stream, rows):
    text = 'id;OK ;Size\n007;TRUE;1.234\n"a\n\nb";false;-200,0\n\n;;\nNA;;2,5\n'
    assert stream(save(text), rows) == {
        "size": [1234, None, 2.5],
        "ok": ["true", "false", None],
        "id": ["007", "a\n\nb", "NA"],
    }


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_break_within_quotes_is_kept_as_it_is(save, stream, end):
    notes = ["a\rb", "a\r\nb", "a\nb"] * 3000  # enough for a line's end to fall between blocks
    text = end.join(["size,ok,note", *(f'1,true,"{note}"' for note in notes)])
    assert stream(save(text), 5000)["note"] == notes


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_long_identifiers_keep_their_digits(tmp_path, stream, suffix):
    ids = [2**53 + 1, None, 2**63 - 1]
    table = pa.table({"id": ids, "ok": [True, None, False], "size": [1, -200, 3]})
    path = tmp_path / f"data.{suffix}"
    if suffix == "parquet":
        pq.write_table(table, path, row_group_size=1)
    else:
        path.write_text("\n".join(map(json.dumps, table.to_pylist())))
    assert stream(path) == {
        "size": [1, None, 3],
        "ok": ["true", None, "false"],
        "id": [str(ids[0]), None, str(ids[2])],
    }


def test_columns_without_names_match_by_position(tmp_path, save, stream):
    assert stream(save("1.5,true\n")) == {"size": [1.5], "ok": ["true"]}
    schema = TableKind(columns=[field(name=n, type="r") for n in ("x1", "x2")], ignored=("x0",))
    np.save(path := tmp_path / "data.npy", np.array([[7, 1, 2], [8, 3, 4], [9, 5, 6]], ">f4"))
    assert stream(path, schema=schema) == {"x1": [1, 3, 5], "x2": [2, 4, 6], "x0": ["7", "8", "9"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,other\n1,2\n", "needs 'ok'"),
        ("SIZE,Size,ok\n1,2,true\n", "could each be"),
        ("5,2,3\n4,5,6\n", "3 columns without names"),
        ("size,ok\n", "no rows"),
        ('size,ok\n1,"x\ny"\n\n2,true\nbig,true\n', "line 6, column 'size': 'big'"),
        ("size,ok\n1,true\n2,true\n3,Total\n", "totals"),
    ],
)
def test_a_file_that_does_not_fit_is_a_message(save, stream, text, message):
    with pytest.raises(InputError, match=message):
        stream(save(text))


def test_rows_are_read_only_as_they_are_asked_for(save):
    path = save("size,ok\n" + "1.5,true\n" * 50_000)
    assert next(stream_rows(path, SCHEMA, ReadOptions(), 100)).progress < 0.5
