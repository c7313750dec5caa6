import numpy as np
import pyarrow as pa
import pytest

from vaeserve._files.arrow_cells import ArrowCells
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError
from vaeserve_model.nn.likelihoods import LIKELIHOODS
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.fields.types import TYPES
from vaeserve_training.settings import Settings

RANDOM = np.random.default_rng(0)
ROWS = 500


def decision(values, name="v", **settings):
    cells = ArrowCells(values if isinstance(values, pa.Array) else pa.array(values))
    return decide(Table({name: cells}), Settings(**settings))[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (RANDOM.normal(size=ROWS), "real"),
        (RANDOM.normal(100, 1, ROWS), "real"),
        (RANDOM.lognormal(0, 1.5, ROWS), "positive"),
        (RANDOM.lognormal(size=ROWS) * (RANDOM.random(ROWS) < 0.3), "zero-inflated"),
        (RANDOM.normal(0, 20, ROWS).round(), "integer"),
        (RANDOM.lognormal(0, 1.5, ROWS).round(), "count"),
        (RANDOM.choice([-0.3, 7.0], ROWS), "binary"),
        (RANDOM.choice([2007, 2008, 2009], ROWS), "ordinal"),
        (np.full(ROWS, 3.5), "constant"),
        (RANDOM.choice(["yes", "no"], ROWS), "binary"),
        (RANDOM.choice(list("abcdefghijklmnop"), ROWS), "categorical"),
    ],
)
def test_type_is_inferred(values, expected):
    assert decision(values).column.type == expected


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("v", np.arange(ROWS), "identifier"),
        ("v", RANDOM.permutation(ROWS) + 1000, "identifier"),
        ("userId", RANDOM.integers(10**6, size=ROWS), "identifier"),
        ("v", [f"note {i}" for i in range(ROWS)], "free text"),
        ("v", np.full(ROWS, np.nan), "no values"),
        ("v", [None] * ROWS, "no values"),
        ("Unnamed: 0", RANDOM.normal(size=ROWS), "row index"),
        ("v", ["[1, 2]", "[]"], "nested"),
    ],
)
def test_unusable_column_is_left_out(name, values, reason):
    made = decision(values, name)
    assert made.column is None
    assert reason in made.reason


@pytest.mark.parametrize("name", ["paid", "lipid", "turkey", "valid"])
def test_name_that_only_ends_like_an_identifier_is_kept(name):
    assert decision(RANDOM.integers(10**6, size=ROWS), name).column.type == "integer"


def test_overrides_win_in_any_letter_case():
    assert decision(np.arange(ROWS), "Row", column={"row": "count"}).column.type == "count"
    assert decision(RANDOM.normal(size=ROWS), "Row", ignore=["ROW"]).column is None
    assert decision([5, 7, 9, 9], column={"v": "categorical"}).column.levels == (5, 7, 9)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        ([1.5, -2, 3], {"column": {"v": "positive"}}, "holds -2"),
        ([1.5, 2, 3], {"column": {"v": "count"}}, "holds 1.5"),
        ([0, 1, 2], {"likelihood": "bernoulli"}, "holds 2"),
        (["a", "b"], {"column": {"v": "real"}}, "row 0, column 'v': 'a' is not a number"),
        ([1, 2, 3], {"column": {"v": "poisson"}}, "no type 'poisson'"),
        ([1, 2, 3], {"ignore": ["w"]}, "not one of the columns"),
        (["a", "b"], {"likelihood": "nonsense"}, "no type 'nonsense'"),
    ],
)
def test_impossible_request_is_explained(values, settings, message):
    with pytest.raises(InputError, match=message):
        decision(values, **settings)


def test_table_with_nothing_to_model_is_explained():
    with pytest.raises(InputError, match="no column can be modelled"):
        table_of([decision(np.arange(ROWS))], Settings())


MINUTES = [f"{minute:02}" for minute in range(60)] * 3


@pytest.mark.parametrize(
    ("values", "remark"),
    [
        (["red"] * 30 + ["NA", "NA", "", "?"], "'NA' counts as a gap (2 cells); --keep"),
        (["007", "7"], "'007' and '7' are two labels"),
        (MINUTES, "--column NAME=integer"),
    ],
)
def test_what_may_surprise_its_user_is_said(values, remark):
    [said] = decision(values).remarks
    assert remark in said


def test_each_likelihood_is_a_type_but_those_that_only_auto_chooses():
    assert TYPES.keys() == LIKELIHOODS.keys() - {"flexible", "colour"}


def test_padded_numbers_are_numbers_on_request():
    assert decision(MINUTES, column={"v": "integer"}).column.type == "integer"


def test_levels_come_from_every_row():
    assert decision(np.tile([1, 2, 3, 4], 60_000)).column.levels == (1, 2, 3, 4)


def test_category_of_numbers_is_categorical():
    column = decision(pa.array(RANDOM.integers(30, size=ROWS) * 7).dictionary_encode()).column
    assert (column.type, len(column.levels)) == ("categorical", 30)


def test_slip_among_numbers_is_refused_unless_labels_are_asked_for():
    values = ["1", "2"] * 20 + ["3+"]
    with pytest.raises(InputError, match=r"row 40, column 'v': '3\+'.*--column 'v=categorical'"):
        decision(values)
    assert decision(values, column={"v": "categorical"}, protect=1).column.labels == (
        "1",
        "2",
        "3+",
    )


def test_the_simple_likelihood_has_the_same_type_and_no_grid():
    values = RANDOM.lognormal(0, 1.5, ROWS).round()
    flexible, simple = (decision(values, likelihood=name).column for name in ("auto", "simple"))
    assert flexible.type == simple.type == "count"
    assert (flexible.grid.high, simple.grid) == (np.sort(values)[-5], None)


def test_only_the_owner_of_the_data_is_told_which_cell_is_an_outlier():
    said = decision(np.r_[np.linspace(40, 60, 200), 987654], protect=5)
    [stored], [shown] = said.warnings(are_stored=True), said.warnings(are_stored=False)
    assert shown.startswith("'987654' in row 200 is far from all the others")
    assert not any(map(str.isdigit, stored))


def test_a_number_is_too_fine_only_if_no_cell_had_more_decimals_than_usual():
    cents = np.random.default_rng(0).uniform(5, 50, ROWS).round(2)
    exact, mixed = decision(cents).column, decision(np.r_[cents, 10.125]).column
    values = [10.005, 10.01, float(np.float32(10.01)), 0.1 + 0.2]
    assert list(map(exact.is_too_fine, values)) == [True, False, False, False]
    assert (mixed.decimals, mixed.is_too_fine(10.005)) == (2, False)
