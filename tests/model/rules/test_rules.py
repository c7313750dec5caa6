"""Rules as text, and which rows break them."""

import re

import numpy as np
import pytest
from pydantic import TypeAdapter

from vaeserve_model.cells.dates import DAY
from vaeserve_model.errors import InputError
from vaeserve_model.fields import DateField, LabelField, NumberField
from vaeserve_model.fields.calendar import Calendar
from vaeserve_model.rules import AnyRule
from vaeserve_model.rules.parsing import parse_rule

NUMBERS = ("a", "b", "c", "unit price", "education.num", "class", "blank", "o`k", "größe")
FIELDS = [
    *(NumberField(name=name, type="real") for name in NUMBERS),
    *(DateField(name=name, calendar=Calendar()) for name in ("start", "end")),
    LabelField(name="zone", type="categorical", labels=("north", "south")),
]
nan = np.nan


def rule(text, **learnt):
    return parse_rule(text, FIELDS, ["id"]).changed(**learnt)


def broken(own, **columns):
    """A row alone takes a quicker path, which must give the same answer."""
    values = {name: np.array(cells, float) for name, cells in columns.items()}
    together = own.breaks(values).tolist()
    for row, verdict in enumerate(together):
        alone = {name: cells[[row]] for name, cells in values.items()}
        assert own.breaks(alone).tolist() == [verdict]
    return together


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("A>=b+c", "a >= b + c"),
        ("a = ((b)) * (c)", "a == b * c"),
        ("a == b - (c - 1.50)", "a == b - (c - 1.5)"),
        ("a == (b - c) - 1e-7", "a == b - c - 1e-07"),
        ("a < (b + -2) / (c * 3)", "a < (b + -2) / (c * 3)"),
        ("a > b / -c", "a > b / (-1 * c)"),
        ("Unit_Price > education.num", "`unit price` > education.num"),
        ("class + blank <= `o``k` * größe", "class + blank <= `o``k` * größe"),
        ("start >= '2020-02-29'", "start >= 2020-02-29"),
        ("start<2020-02-29 10:30", "start < 2020-02-29T10:30:00"),
        ("a-b in(0,-.5, 2)", "a - b in (0, -0.5, 2)"),
        ("zone->`unit price`", "zone -> `unit price`"),
        ("zone -> blank( end )", "zone -> blank(end)"),
        ("blank(zone)=blank(blank)", "blank(zone) == blank(blank)"),
    ],
)
def test_a_rule_comes_back_from_its_text_and_from_json(typed, text):
    stored = TypeAdapter(AnyRule)
    assert rule(typed).text == text
    assert rule(text) == rule(typed) == stored.validate_json(stored.dump_json(rule(typed)))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "expected a column, a number or a date, and found nothing more"),
        ("a + b", "expected == or <= or >= or < or >"),
        ("a != b", "found '!='"),
        ("a <= d", "'d' is not one of the columns: a, b, c, `unit price`"),
        ("id -> zone", "training leaves column 'id' out"),
        ("zone == 1", "column 'zone' holds labels"),
        ("a <= b <= c", "chains several rules"),
        ("zone -> a -> b", "chains several rules"),
        ("a <= b and b <= c", "expected the end of the rule, and found 'and'"),
        ("a == b ** 2", "found '*'"),
        ("a == __import__('os')", "arithmetic has only"),
        ("a == (b + c", "expected )"),
        ("a -> a", "relates a column to itself"),
        ("a in (1, b)", "`in` is for numbers"),
        ("start in (1)", "`in` is for numbers"),
        ("1 in (1)", "names no column"),
        ("1 < 2", "names no column"),
        ("start <= 2020", "compares a date with a number"),
        ("end == 2 * start", "a date cannot be multiplied"),
        ("start > 2021-02-29", "is not a date"),
        ("a < b + 1 / (2 - 2)", "divides by zero"),
        ("a < 1e999", "too large"),
        ("a < " + "(" * 30 + "b" + ")" * 30, "nested more than 10 deep"),
        ("a < " + "-" * 30 + "b", "nested more than 10 deep"),
        pytest.param("a < b" + " + b" * 100_000, "at most 120 names", id="long"),
    ],
)
def test_bad_text_is_refused_with_the_reason(text, problem):
    with pytest.raises(InputError, match=re.escape(problem)):
        rule(text)


def test_the_longest_rule_can_be_stored():
    longest, stored = rule("a<b" + "+b" * 58), TypeAdapter(AnyRule)
    assert stored.validate_json(stored.dump_json(longest)) == longest


@pytest.mark.parametrize(
    ("sign", "expected"),
    [("<", [0, 1, 1]), ("<=", [0, 0, 1]), ("==", [1, 0, 1]), (">=", [1, 0, 0]), (">", [1, 1, 0])],
)
def test_signs_ignore_gaps_and_the_noise_of_floats(sign, expected):
    own = rule(f"a {sign} b + c", rounding=dict.fromkeys("abc", 0))
    assert broken(own, a=[0.29, 0.3, 0.31, nan], b=[0.1] * 4, c=[0.2] * 4) == [*expected, 0]


def test_an_equation_allows_for_the_rounding_that_it_stores():
    rows = {"a": [20.004, 20.006, 20.054, 20.056], "b": [2] * 4, "c": [10] * 4}
    tight = rule("a == b * c", rounding={"a": 0.005, "b": 0, "c": 0})
    loose = tight.changed(rounding={"a": 0.005, "b": 0.005, "c": 0})  # 0.005 + 10 × 0.005
    assert (broken(tight, **rows), broken(loose, **rows)) == ([0, 1, 1, 1], [0, 0, 0, 1])


def test_unrounded_columns_may_have_been_through_float32():
    assert broken(rule("a == b / 3"), a=[np.float32(1e6 / 3), 333_340], b=[1e6] * 2) == [0, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["a == b / c", "a > b / c"])
def test_a_division_by_zero_breaks_nothing(text):
    assert broken(rule(text), a=[1, 1], b=[1, 0], c=[0, 0]) == [0, 0]


def test_dates_count_in_days():
    own, start = rule("end - start <= 30", rounding={"start": 0, "end": 0}), 1.7e9
    assert broken(own, start=[start] * 2, end=[start + 30 * DAY, start + 30 * DAY + 1]) == [0, 1]


def test_only_a_mapped_determinant_can_break_a_dependency():
    own = rule("a -> zone", keys=(2, 5), outcomes=(1, 0))
    rows = {"a": [2, 5, 2, 5, 2, 3, 9, nan], "zone": [1, 0, 0, -1, nan, 0, 0, 0]}
    assert broken(own, **rows) == [0, 0, 1, 1, 0, 0, 0, 0]
    np.testing.assert_equal(own.expected({"a": np.array([5, 2, 3])}), [0, 1, nan])


def test_a_remainder_is_one_of_the_listed_amounts():
    own = rule("a - b in (0, 0.3)")
    assert broken(own, a=[7.1, 7.4, 7.41, 6.8, nan], b=[7.1] * 5) == [0, 0, 1, 1, 0]


def test_rules_about_blanks():
    rows = {"zone": [0, 0, 1, 1, nan, nan], "a": [nan, 1, nan, 1, nan, 1]}
    assert broken(rule("blank(zone) == blank(a)"), **rows) == [1, 0, 1, 0, 0, 1]
    by_zone = rule("zone -> blank(a)", keys=(0, 1), outcomes=(1, 0))
    assert broken(by_zone, **rows) == [0, 1, 1, 0, 0, 0]
