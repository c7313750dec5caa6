import csv

import numpy as np
import pytest

from vaeserve._files import CsvWriter
from vaeserve_model.errors import InputError


def test_numbers_are_short_and_gaps_are_empty(capsysbinary):
    with CsvWriter("-") as writer:
        writer.write({"a": np.float32([0.1, np.nan]), "b": np.array([3.0, 1e12])})
        writer.write({"b": np.array([2**60]), "a": np.array([None], object)})
        writer.write({"a": np.array([], object), "b": np.array([])})
    assert capsysbinary.readouterr().out == f"a,b\n0.1,3\n,1000000000000\n,{2**60}\n".encode()


def test_text_survives_and_is_never_a_formula(tmp_path):
    kept = ["-5", "+1.5e3", "-", "007", 'a,"b"', "x\ny", "é", "a=b", ""]
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-5\n+cmd"]
    with CsvWriter(path := tmp_path / "out.csv") as writer:
        writer.write({"=name": np.array(kept + risky, object)})
    with path.open(newline="", encoding="utf-8") as file:
        found = [cell for (cell,) in csv.reader(file)]
    assert found[1 : -len(risky)] == kept
    assert [found[0], *found[-len(risky) :]] == [f"'{text}" for text in ["=name", *risky]]


def test_a_failure_leaves_the_older_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")

    def fail():
        with CsvWriter(path) as writer:
            writer.write({"a": np.ones(2)})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["absent/out.csv", ""])
def test_a_place_that_cannot_be_written_is_a_message(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"), CsvWriter(tmp_path / name):
        pass
