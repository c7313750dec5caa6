"""Blame and reasons follow the rules, whatever the networks expect."""

import numpy as np
import pytest

from tests.support.fields import field
from vaeserve_model.kinds import TableKind
from vaeserve_model.kinds.table.flaws import culprits
from vaeserve_model.kinds.table.reasons import what_rules_say
from vaeserve_model.rules.parsing import parse_rule

NAMES = ["price", "qty", "subtotal", "tax", "total"]
RULES = ["subtotal == price * qty", "tax == 0.2 * subtotal", "total == subtotal + tax"]
EXPECTED = np.linspace(0, 100, 101)[:, None].repeat(5, 1), np.full(101, 1 / 101)


def judged(cells, surprise, texts=RULES):
    """For each cell that is blamed, the end of its clause and whether the model may add to it."""
    columns = [field(name=name, type="real", decimals=2 * (name != "qty")) for name in NAMES]
    rules = [parse_rule(text, columns) for text in texts]
    schema, row = TableKind(columns=columns, row_rules=rules), np.array(cells, float)
    flaws = schema.flaws(row[None])[0]
    blamed = culprits(schema, row, flaws, np.array(surprise)) or {1: []}
    return {
        NAMES[place]: what_rules_say(schema, row, flaws, place, broken, EXPECTED)
        for place, broken in blamed.items()
    }


@pytest.mark.parametrize(
    ("cells", "name", "right", "rule"),
    [
        ([9.9, 5, 39.6, 7.92, 47.52], "qty", "4", RULES[0]),  # two equations confirm the subtotal
        ([9.9, 4, 39.6, 7.92, 47.6], "total", "47.52", RULES[2]),
        ([11, 4, 39.6, 7.92, 47.52], "price", "9.9", RULES[0]),  # a qty cannot be 3.6
    ],
)
def test_the_cell_that_mends_the_row_is_blamed_and_given_its_value(cells, name, right, rule):
    said = f", where the other cells make it {right}, and breaks the rule {rule}"
    assert judged(cells, [0, 1, 30, 30, 0]) == {name: (said, None)}


def test_no_other_value_is_suggested_for_a_cell_that_an_equation_confirms():
    said = f", which is unusual here, though the rule {RULES[0]} confirms it"
    assert judged([5, 12, 60, 12, 72], [0] * 5) == {"qty": (said, None)}


def test_a_cell_that_breaks_a_rule_is_never_called_within_the_expected():
    said = ", and breaks the rule total >= subtotal"
    for total, expected in ((50, None), (1, EXPECTED)):
        found = judged([5, 12, 60, 12, total], [0, 0, 0, 0, 9], ["total >= subtotal"])
        assert found["total"][0] == said
        assert found["total"][1] is expected


@pytest.mark.parametrize(("surprise", "name"), [(6, "total"), (30, "tax")])
def test_a_total_is_blamed_unless_a_part_is_far_more_surprising(surprise, name):
    assert list(judged([5, 12, 60, 12, 60], [0, 0, 0, surprise, 5], RULES[2:])) == [name]
