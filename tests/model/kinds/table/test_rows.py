import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tests.support.fields import field
from vaeserve._files.arrow_cells import ArrowCells
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.fields import DateField
from vaeserve_model.fields.calendar import Calendar
from vaeserve_model.fields.category import UNSEEN
from vaeserve_model.fields.features import Traits
from vaeserve_model.kinds import TableKind

NAN = np.nan
TABLE = TableKind(
    columns=(
        field(name="Price", type="positive", decimals=2, minimum=0.01),
        field(name="size", type="categorical", labels=("s", "S", "Large", "7", "True")),
        field(name="age", type="integer", decimals=0),
        field(name="share", type="bernoulli", traits=Traits(unit_interval=True)),
    ),
    ignored=("id",),
    missing=("-200", "n/k"),
).codec
GOOD = {"Price": 1.5, "size": "S", "age": 30, "share": 1}


def test_lists_and_objects_in_any_order_and_case_are_one_row():
    shuffled = {"share": 1, "ID": "x", " AGE": 30, "size": "S", "price": 1.5}
    assert_array_equal(
        TABLE.from_records([[1.5, "S", 30, 1], GOOD, shuffled]), [[1.5, 1, 30, 1]] * 3
    )


@pytest.mark.parametrize(
    ("label", "code"),
    [
        ("s", 0),
        ("S", 1),
        (" large ", 2),
        (7, 3),
        (7.0, 3),
        (True, 4),
        (1, 4),
        (2, UNSEEN),
        (None, NAN),
    ],
)
def test_labels_match_exactly_and_then_loosely(label, code):
    assert_array_equal(TABLE.from_records([GOOD | {"size": label}])[0, 1], code)


def test_the_users_markers_are_gaps_in_every_form():
    rows = TABLE.from_records([[-200, "N/K", "-200", None], [1, -200, -200.0, -200]])
    assert_array_equal(rows, [[NAN] * 4, [1, NAN, NAN, NAN]])
    assert_array_equal(TABLE.from_array(np.array([[1, 0, -200, 0]])), [[1, 0, NAN, 0]])


def test_a_marker_is_still_one_in_float32():
    rows = TableKind(columns=(field(name="a", type="real"),), missing=("-999.9",)).codec
    assert_array_equal(rows.from_array(np.float32([[-999.9], [-999.875]])), [[NAN], [-999.875]])
    assert rows.from_records([[float(np.float32(-999.9))]]) < -999.9


def test_a_table_in_memory_reads_as_its_records_do():
    records = [[1, "large", 1, 0], [1, None, None, 0], [1, "new", 3, 0]]
    columns = (ArrowCells(pa.array(cells)) for cells in zip(*records, strict=True))
    table = Table(dict(zip(TABLE.names, columns, strict=True)))
    first, second = Notes(echo=True), Notes(echo=True)

    assert_array_equal(TABLE.from_data(table, first), TABLE.from_records(records, second))
    assert first.verbatim == second.verbatim == {(0, 1): "large", (2, 1): "new"}
    assert first.unseen == second.unseen == {"size": {"new": 1}}


@pytest.mark.parametrize(
    ("record", "column", "problem"),
    [
        ([1, "s", 3], None, "expected 4 values, got 3"),
        (1.5, None, "send a list of rows"),
        (GOOD | {"colour": 1}, "colour", "no such column"),
        (GOOD | {"price": 1}, "price", "given twice"),
        ({"Price": 1, "size": "s", "share": 0}, "age", "absent"),
        (GOOD | {"size": ["s"]}, "size", "a category's label"),
        (GOOD | {"share": 1.01}, "share", r"in \[0, 1\]"),
        *((GOOD | {"age": v}, "age", "finite") for v in (NAN, 1e39, 10**400)),
        *((GOOD | {"age": v}, "age", "not a number") for v in ("old", True, {})),
    ],
)
def test_a_bad_row_is_named_with_its_column(record, column, problem):
    with pytest.raises(RowError, match=problem) as refusal:
        TABLE.from_records([GOOD, record])
    assert (refusal.value.row, refusal.value.column) == (1, column)


def test_nan_in_an_array_is_a_gap_only_on_request_and_infinity_never():
    array = np.array([[1, 0, NAN, 0]])
    assert_array_equal(TABLE.from_array(array, gaps=True), array)
    for wrong, gaps in ((array, False), (array + np.array([np.inf, 0, 0, 0]), True)):
        with pytest.raises(RowError, match="finite"):
            TABLE.from_array(wrong, gaps)


def test_large_numbers_keep_their_small_differences():
    assert TABLE.from_records([GOOD | {"age": 10**15 + 1}])[0, 2] == 10**15 + 1


def test_made_up_rows_are_written_as_real_ones():
    made = np.array([[0.001, 2, -0.2, 0.123], [3.14159, UNSEEN, 41.7, 1]])
    cells = TABLE.to_objects(TABLE.tidy(made.copy())).tolist()

    assert repr(cells) == "[[0.01, 'Large', 0, 0.123], [3.14, None, 42, 1.0]]"
    assert TABLE.tidy(made, whole_only=True)[1].tolist() == [3.14159, UNSEEN, 42, 1]


DATED = TableKind(
    columns=(DateField(name="day", calendar=Calendar()), field(name="a", type="real"))
).codec


def test_objects_may_leave_their_dates_out_with_a_warning_and_arrays_may_not():
    notes = Notes()
    rows = DATED.from_records([{"a": 1}, {"a": 2, "day": None}, {"a": 3}], notes)
    assert_array_equal(rows, [[NAN, 1], [NAN, 2], [NAN, 3]])
    assert list(notes.warnings()) == [
        "there is no column 'day' in 2 of the rows, so its dates count as gaps"
    ]
    with pytest.raises(InputError, match="2 values each"):
        DATED.from_array(np.ones((3, 1)))
    with pytest.raises(RowError, match="expected 2 values, got 1"):
        DATED.from_records([[1]])
