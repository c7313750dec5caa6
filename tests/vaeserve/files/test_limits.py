import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.wire import npy
from vaeserve._files import limits
from vaeserve_model.errors import InputError


def workbook(stray=None, edit=lambda xml: xml):
    book = openpyxl.Workbook()
    for row in ["a", "b"], [1, 2]:
        book.active.append(row)
    if stray:
        book.active[stray] = 7
    book.save(saved := io.BytesIO())
    edited = io.BytesIO()
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if "sheet1" in name else old.read(name))
    return edited.getvalue()


def parquet(column, **options):
    saved = io.BytesIO()
    pq.write_table(pa.table({"a": column}), saved, compression="zstd", **options)
    return saved.getvalue()


def long_line(start):
    return gzip.compress(start + b"x" * (limits.LINE_CHARACTERS + 1), 1)


PAST_A_LIMIT = {
    "line.csv.gz": (lambda: long_line(b"a,b\n" + b"1,2\n" * 30_000), "line 30002.*characters"),
    "line.jsonl.gz": (lambda: long_line(b'{"a": "'), "line 1 .*characters"),
    "quotes.csv": (lambda: "a,b\n" + "1,2\n" * 200 + '"x\n",' * 10**6, "from line 202"),
    "wide.npy": (lambda: npy(np.zeros((2, limits.COLUMNS + 1), np.uint8)), "100,000 columns"),
    "flags.npy": (lambda: npy(np.zeros((2, limits.COLUMNS + 1), bool)), "100,000 columns"),
    "wide.csv": (lambda: "1," * limits.COLUMNS + "1\n", "100,000 columns"),
    "wide.jsonl": (lambda: "{" + ",".join(f'"{i}":1' for i in range(100_001)) + "}", "columns"),
    "array.json": (lambda: "[" + " " * limits.JSON_ARRAY_CHARACTERS, "JSON Lines"),
    "stray.xlsx": (lambda: workbook("C400000"), "row 400,000 and column 3 .*cells"),
    "lying.xlsx": (
        lambda: workbook("C400000", lambda xml: xml.replace(b"A1:C400000", b"A1:B2")),
        "row 400,000 and column 3 .*cells",
    ),
    "bomb.xlsx": (lambda: workbook(edit=lambda xml: xml + b" " * 9_000_000), "8,000,000 bytes"),
    "footer.parquet": (lambda: parquet([1])[:-8] + b"\xff\xff\xff\x7fPAR1", "metadata"),
    "value.parquet": (lambda: parquet(["x" * 5_000_000], use_dictionary=False), "a value"),
    "hidden.parquet": (lambda: parquet(["x" * 5_000_000] + ["y"] * 9), "a value"),
    "repeated.parquet": (
        lambda: parquet(pa.DictionaryArray.from_arrays([0] * 999, ["x" * 200_000])),
        "unpacked",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_by_that_limit(read, name):
    make, message = PAST_A_LIMIT[name]
    with pytest.raises(InputError, match=message) as caught:
        read(make(), name)
    assert "past the limit" in str(caught.value)


def test_a_far_cell_that_has_only_a_style_is_harmless(read):
    content = workbook("BZ1048576", lambda xml: xml.replace(b"<v>7</v>", b""))
    assert read(content, "styled.xlsx") == {"a": [1], "b": [2]}


def test_a_long_cell_below_the_limit_is_read(read):
    assert len(read(f"a,b\n{'x' * 200_000},1\ny,2\n")["a"][0]) == 200_000
