"""Money, percentages and units: read as numbers, and written as they came."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tests.support.fields import schema_of
from vaeserve._api.training import read_for_training
from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError
from vaeserve_training.fields.choosing import decide

VALUES = [1234.5, -121.38, 0.07, *np.random.default_rng(0).normal(0, 900, 40).round(2).tolist()]
GERMAN = str.maketrans(",.", ".,")


def spelt(positive, negative, german=False):
    digits = (f"{abs(value):,.2f}".translate(GERMAN if german else {}) for value in VALUES)
    pairs = zip(VALUES, digits, strict=True)
    return [(negative if value < 0 else positive).format(own) for value, own in pairs]


DOLLARS, EUROS = spelt("${}", "-${}"), spelt("{} €", "-{} €", german=True)


@pytest.mark.parametrize(
    "cells",
    [
        DOLLARS,
        EUROS,
        spelt("${}", "$-{}"),
        spelt("${}", "(${})"),
        spelt("{}", "({})"),
        spelt("{}", "{}-", german=True),
        spelt("+{}%", "-{}%"),
        spelt("{} USD", "-{} USD"),
        spelt("R$ {}", "-R$ {}", german=True),
        spelt("{} mm", "-{} mm"),
        spelt("{}°C", "-{}°C"),
        spelt("{} km/h", "-{} km/h"),
    ],
    ids=lambda cells: ascii(cells[1]),
)
def test_a_column_in_one_unit_is_numbers_and_is_written_as_it_came(cells):
    schema, x = schema_of({"v": cells})
    assert x[:, 0].tolist() == VALUES
    assert schema.codec.to_objects(x)[:, 0].tolist() == cells
    assert schema.columns[0].to_arrow(x[:, 0]).to_pylist() == cells
    assert schema.columns[0].to_arrow(x[:, 0], pa.float64()).to_pylist() == VALUES
    for given in (cells, VALUES, list(map(str, VALUES))):
        assert_array_equal(schema.codec.from_records([[cell] for cell in given]), x)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$45,000", "$61,250"], [45_000, 61_250]),
        (["$3.459", "$3.519"], [3.459, 3.519]),
        (["950 €", "1.050 €"], [950, 1050]),
        ([" $   1,200.00 ", " $ (3.00)", " $ -  "], [1200, -3, 0]),
        (["12,- €", "1\u202f200,50\u00a0€"], [12, 1200.5]),
        (["₹1,23,456.00", "₹5.00"], [123_456, 5]),
        (["1 day", "2 days", "3 DAYS"], [1, 2, 3]),
        (["$5", "$6", "7.5", "NA"], [5, 6, 7.5, np.nan]),
        (["36 months", "60 months"] * 9, [36, 60] * 9),
    ],
)
def test_values(cells, values):
    assert_array_equal(schema_of({"v": cells})[1][:, 0], values)


MILLIMETRES = [f"{size}.5 mm" for size in range(30)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*DOLLARS, "5 €"], r"row 43, column 'v': '5 €' is in '€', and the column is in '\$'"),
        ([*MILLIMETRES, *["4 cm"] * 20], "'4 cm' is in 'cm', and the column is in 'mm'"),
        ([f"{size} mW" for size in range(30)] + ["2 MW"], "'2 MW' is in 'MW'"),
        ([*map(str, VALUES), "5 kg"], "'5 kg' has the unit 'kg', and the column has plain"),
        ([f"{size}%" for size in range(30)] + ["0.5"], "has the unit '%'"),
        ([*MILLIMETRES, *["broken"] * 20], "'broken' is not a number.*--missing"),
        (["<0.5", ">50", "<1", ">9"] * 4 + [*map(str, VALUES)], "limit's sign.*--missing"),
        (["1.250 €", "2.500 €"], "could mean 1.250 or 1250.*--decimal"),
    ],
)
def test_what_is_not_in_one_unit_is_refused_by_name(cells, message):
    with pytest.raises(InputError, match=message):
        schema_of({"v": cells})


@pytest.mark.parametrize(
    "labels",
    [
        ["3G", "4G", "5G"],
        ["2-door", "4-door", "5-door"],
        [f"{room}-{wing}" for room in range(101, 111) for wing in "ABC"],
        ["6 months", "1 year", "2 years"],
        ["1 bed", "2 beds", "studio"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABC"],
        [f"{number} {street} St" for number in range(1, 9) for street in ("Elm", "Oak")],
        [f"{floor}th" for floor in range(4, 20)],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_that_start_with_digits_stay_labels(labels):
    assert schema_of({"v": labels * 3})[0].columns[0].labels == tuple(sorted(labels))


def test_later_cells_must_be_in_the_unit_and_are_given_back_untouched():
    codec = schema_of({"v": DOLLARS}, missing=["-1"])[0].codec
    with pytest.raises(InputError, match="row 0, column 'v': '5 €' is in '€'"):
        codec.from_records([["5 €"]])
    notes = Notes(echo=True)
    rows = codec.from_records([["$1,000"], [7.125], ["$2.00"], ["(3)"]], notes)
    assert rows[:, 0].tolist() == [1000, 7.125, 2, -3]
    assert notes.verbatim == {(0, 0): "$1,000", (1, 0): 7.125, (3, 0): "(3)"}
    assert np.isnan(codec.from_array(np.array([[-1]])))


def test_a_column_with_a_unit_keeps_its_decimal_mark_in_a_file_that_has_the_other(tmp_path):
    columns = {"plain": VALUES, "dollars": DOLLARS, "euros": EUROS}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    settings, table = read_for_training(tmp_path / "a.csv", {})
    assert [table.read(own.column).tolist() for own in decide(table, settings)] == [VALUES] * 3


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,v\n1.5,875 €\n2.5,1.250 €\n", [875, 1250]),
        ("a;v\n1,5;$1,234\n2,5;$2,000\n", [1234, 2000]),
    ],
)
def test_whole_amounts_keep_their_thousands_whatever_the_files_mark(text, values, tmp_path):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    settings, table = read_for_training(tmp_path / "a.csv", {})
    assert table.read(decide(table, settings)[1].column).tolist() == values


def test_percentages_that_have_become_fractions_are_refused():
    shares = np.random.default_rng(0).uniform(2, 40, 30).round(1)
    codec = schema_of({"v": [f"{share}%" for share in shares]})[0].codec

    def read(cells):
        return codec.from_data(read_for_training(pd.DataFrame({"v": cells}), {})[1])[:, 0]

    assert_array_equal(read(shares), shares)
    assert_array_equal(read(["0.5%"] * 9), [0.5] * 9)
    with pytest.raises(InputError, match="look like fractions"):
        read(shares / 100)
