import csv
import datetime
import decimal
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.fields import field
from vaeserve._cli.output import open_output
from vaeserve._files.fills import with_fills
from vaeserve_model.errors import InputError
from vaeserve_model.fields import DateField
from vaeserve_model.fields.calendar import Calendar
from vaeserve_model.fields.notation import Notation


def test_numbers_are_short_and_gaps_are_empty(tmp_path):
    with open_output(path := tmp_path / "out.csv") as out:
        out.write({"a": np.float32([0.1, np.nan]), "b": np.array([3.0, 1e12])})
        out.write({"a": np.array([None], object), "b": np.array([2**60])})
        out.write({"a": np.array([], object), "b": np.array([])})
    assert path.read_text() == f"a,b\n0.1,3\n,1000000000000\n,{2**60}\n"


def test_text_survives_and_is_never_a_formula(tmp_path, capsys):
    kept = ["-5", "+1.5e3", "-", "007", 'a,"b"', "x\ny", "x\ry", "é", "a=b", ""]
    kept += ["+44 20 7946 0000", "+1 (555) 010-0199 x12", "+1-555-010-0199", "+49 (0)30/123456"]
    kept += ["-$5.00", "-12.5%", "-1.234,50 €", "-1,234.5", "-3 °C", "-9.8 m/s²", "-USD 5", "-.5"]
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-5\n+cmd", "-A$5", "-USD5", "+1-2"]
    risky += ["+44 20 7946 0000+A1", "-5%+SUM(A1)", "-5 x(1)", "-$5|cmd", "=5", "-5 a!b"]
    with open_output(path := tmp_path / "out.csv") as out:
        out.write({"=name": np.array(kept + risky, object)})
    found = [cell for (cell,) in csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))]
    assert found[1 : -len(risky)] == kept
    assert [found[0], *found[-len(risky) :]] == [f"'{text}" for text in ["=name", *risky]]
    assert f"would run {len(risky) + 1} of the cells" in capsys.readouterr().err


def test_parquet_has_the_types_that_hold_every_chunk(tmp_path):
    with open_output(path := tmp_path / "out.parquet") as out:
        out.write({"a": pa.array([1]), "b": pa.nulls(1), "c": pa.array([7]), "d": pa.array([1])})
        out.write({"a": pa.array([2.5]), "b": [True], "c": pa.array(["=x"]), "d": pa.array([2])})
    expected = pa.table({"a": [1, 2.5], "b": [None, True], "c": ["7", "=x"], "d": [1, 2]})
    assert pq.read_table(path).equals(expected)


DAY = DateField(name="a", calendar=Calendar(spelling="%Y%m%d"))
LABEL, NUMBER = field(name="a", type="c", labels=("7", "x")), field(name="a", type="r")
MONEY = NUMBER.changed(notation=Notation(unit="$", positive="$#", negative="-$#", places=(2, 2)))


@pytest.mark.parametrize(
    ("cell", "kind", "column", "value", "expected", "widened"),
    [
        (3, pa.int8(), NUMBER, 4, [3, 4], None),
        (3, pa.int8(), NUMBER, 4.5, [3, 4.5], pa.float64()),
        ("3.50", pa.large_string(), NUMBER, 4, ["3.50", "4"], None),
        (decimal.Decimal(3), pa.decimal128(4, 1), NUMBER, 4.5, [3, 4.5], None),
        ("$3", pa.string(), MONEY, -4.5, ["$3", "-$4.50"], None),
        (3, pa.float32(), MONEY, -4.5, [3, -4.5], None),
        (5, pa.int32(), LABEL, 0, [5, 7], None),
        (5, pa.int32(), LABEL, 1, ["5", "x"], pa.string()),
        ("new", pa.dictionary(pa.int8(), pa.string(), True), LABEL, 1, ["new", "x"], None),
        (20240131, pa.int64(), DAY, 86_400, [20240131, 19700102], None),
        (0, pa.date32(), DAY, 86_400, [datetime.date(1970, 1, day) for day in (1, 2)], None),
    ],
)
def test_a_fill_changes_no_other_cell(cell, kind, column, value, expected, widened):
    cells, values = pa.array([cell, None], kind), np.array([-1.0, value])
    filled = with_fills(cells, np.array([False, True]), column, values)
    assert (filled.to_pylist(), filled.type) == (expected, widened or kind)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_older_file_and_success_keeps_it_private(tmp_path, name):
    (path := tmp_path / name).write_text("old")
    path.chmod(0o600)

    def fail():
        with open_output(path) as out:
            out.write({"a": np.ones(2)})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
    with open_output(path) as out:
        out.write({"a": np.ones(2)})
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["absent/out.csv", "absent/out.parquet", ""])
def test_a_place_that_cannot_be_written_is_a_message(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"), open_output(tmp_path / name):
        pass
