"""What is wrong with a row whatever the networks say, with no model."""

import numpy as np
import pandas as pd
import pytest

from tests.support.fields import field, schema_of
from vaeserve_model.data.cause import quoting
from vaeserve_model.kinds import TableKind
from vaeserve_model.kinds.table.clauses import cell_clause
from vaeserve_model.kinds.table.flaws import culprits
from vaeserve_model.rules.parsing import parse_rule

TOWNS = ["Lisbon", "Porto", "Coimbra", "Braga"] * 50
LONE_TOWNS = ["Faro", "Setubal", "Aveiro", "Viseu", "Guarda"]
ZONES = [f"Zone {number}" for number in [*range(10, 20)] * 20]


def flawed(cells, new):
    schema, _ = schema_of({"c": cells})
    return schema.flaws(schema.codec.from_records([[cell] for cell in new]))[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "new", "expected"),
    [
        (TOWNS, ["Porto", "PORTO", None, "Evora", "Prto"], [0, 0, 0, 1, 1]),
        (TOWNS + LONE_TOWNS, ["Evora", "Prto", "Portoo", "Purto", "Proto"], [0, 1, 1, 1, 1]),
        (ZONES, ["Zone 12", "Zone 20"], [0, 1]),
        ([*ZONES, "Zone 21", "Zone 32"], ["Zone 20", "Elsewhere"], [0, 1]),
    ],
    ids=["closed", "open", "closed codes", "open codes"],
)
def test_a_new_label_is_a_flaw_unless_training_had_its_like(cells, new, expected):
    assert flawed(cells, new) == expected


def test_a_typo_is_quoted_beside_the_label_that_was_meant_even_after_float32():
    schema, _ = schema_of({"town": TOWNS + LONE_TOWNS})
    [row] = schema.codec.from_records([["Lisbn"]]).astype(np.float32).astype(float)
    clause = cell_clause(schema.columns, row, 0, None)
    assert quoting(clause, "town", "Lisbn") == (
        "town is 'Lisbn', which training never saw (a typo of 'Lisbon'?)"
    )
    assert quoting(clause, "own", "Lisbn") == clause


@pytest.mark.parametrize("start", ["2019-03-01", "1995-01-01"])
def test_only_a_far_date_is_a_flaw(start):
    dates = pd.date_range(start, "2019-03-31", 90).strftime("%Y-%m-%d").tolist()
    new = ["1970-01-01", "2018-03-01", "2019-04-15", "2021-06-01", "2091-03-01", None]
    assert flawed(dates, new) == [1, 0, 0, 0, 1, 0]


def test_a_month_is_judged_only_once_it_has_come_round_again():
    for months, is_judged in ((9, False), (36, True)):
        dates = pd.date_range("2020-01-01", periods=months, freq="MS").strftime("%Y-%m-%d")
        schema, x = schema_of({"c": dates.tolist() * 5})
        assert list(schema.columns[0].calendar.parts) == ["year", "month", "day"]
        judged = schema.feature_map.judged(schema.feature_map.features(x))
        assert np.isfinite(judged[0]).tolist() == [False, is_judged, True]


@pytest.mark.parametrize(
    ("row", "surprise", "expected"),
    [
        ([1, 2, 3], [9, 9, 9], {}),
        ([5, 2, 9], [1, 3, 8], {1: ["a <= b"]}),  # c is more surprising, but in no broken rule
        ([5, 2, 3], [1, 3, 8], {0: ["a <= b", "a <= c"]}),  # one cell accounts for both
        ([1, 2, np.nan], [1, 3, 0], {2: ["blank(b) == blank(c)"]}),
    ],
)
def test_the_fewest_and_likeliest_cells_are_blamed_for_broken_rules(row, surprise, expected):
    columns = [field(name=name, type="real", gaps=0.1) for name in "abc"]
    rules = [parse_rule(text, columns) for text in ("a <= b", "a <= c", "blank(b) == blank(c)")]
    schema, row = TableKind(columns=columns, row_rules=rules), np.array(row, float)
    found = culprits(schema, row, schema.flaws(row[None])[0], np.array(surprise))
    assert {place: [rule.text for rule in own] for place, own in found.items()} == expected
