"""Cells that rules compute, against answers worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields import DateField, LabelField, NumberField
from vaeserve_model.fields.calendar import Calendar
from vaeserve_model.fields.features import Grid
from vaeserve_model.rules import Comparison
from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.rules.keeping.forcing import forced
from vaeserve_model.rules.parsing import parse_rule
from vaeserve_model.runtime.draws import noise_by_place
from vaeserve_training.rules.shares import with_shares

nan = np.nan


def number(name, high, decimals=2):
    grid = Grid(low=0, high=high, step=10.0**-decimals)
    return NumberField(name=name, type="real", decimals=decimals, grid=grid)


FIELDS = [
    *(number(*own) for own in (("price", 100), ("units", 9, 0), ("amount", 900), ("tax", 90))),
    number("total", 1000),
    *(
        DateField(name=name, calendar=Calendar(), grid=Grid(low=0, high=99 * DAY, step=DAY))
        for name in ("start", "end")
    ),
    *(LabelField(name=name, type="categorical", labels=tuple("abcd")) for name in ("zone", "area")),
]
NAMES = [field.name for field in FIELDS]
ORDER = "amount == price * units", "total == amount + tax"
AREAS = "zone -> area", {"keys": (0, 1, 2), "outcomes": (0, 0, 1)}
OPEN = "zone -> blank(end)", {"keys": (0, 1), "outcomes": (1, 0)}
FEES = "total - amount - tax in (0, 2.5)", {"shares": (0.25, 0.75)}


def keeper_of(*rules):
    def learnt(text, fields=None):
        rule = parse_rule(text, FIELDS)
        if isinstance(rule, Comparison):
            is_rounded = rule.sign == "==" and rule.columns[0] != "end"
            fields = {
                "rounding": dict.fromkeys(rule.columns, 0) | {rule.columns[0]: 0.005 * is_rounded}
            }
        return rule.changed(**fields or {})

    return Keeper(FIELDS, [learnt(own) if isinstance(own, str) else learnt(*own) for own in rules])


def row(others=1.0, **cells):
    return np.array([[cells.get(name, others) for name in NAMES]], float)


def known(*names):
    return np.isin(NAMES, names)[None]


@pytest.mark.parametrize(
    ("rules", "given", "drawn", "computed"),
    [
        (ORDER, {}, {"price": 19.99, "units": 3, "tax": 4}, {"amount": 59.97, "total": 63.97}),
        (ORDER, {"total": 63.97}, {"units": 3, "tax": 4}, {"amount": 59.97, "price": 19.99}),
        (ORDER, {"amount": 0, "units": 0}, {"price": 7, "tax": 0}, {"total": 0}),
        (["tax == amount * 0.175"], {}, {"amount": 9.99}, {"tax": 1.75}),
        (["tax == 50 - 60 / price"], {"tax": 20}, {}, {"price": 2}),
        (["end == start + units"], {"end": 9 * DAY, "start": 2 * DAY}, {}, {"units": 7}),
        (["end == start + units"], {}, {"start": 2 * DAY, "units": 3}, {"end": 5 * DAY}),
        # The widest column takes up the noise of the others, on whichever side it stands.
        (["price == total - amount"], {}, {"price": 5, "amount": 300}, {"total": 305}),
        # Neither equation can be solved alone.
        (["tax == amount * 0.2", ORDER[1]], {"total": 60}, {}, {"amount": 50, "tax": 10}),
        (["total == price * units + price"], {"total": 60, "units": 3}, {}, {"price": 15}),
        ([AREAS], {}, {"zone": 2, "area": 3}, {"area": 1}),
        ([AREAS], {}, {"zone": 3, "area": 2}, {}),
        ([FEES], {"total": 12.5, "amount": 10}, {"tax": 0.1}, {"tax": 0}),
        ([FEES], {"total": 11, "amount": 10}, {"tax": 0}, {"tax": 1}),
    ],
)
def test_a_rule_computes_what_it_determines_and_nothing_else(rules, given, drawn, computed):
    keeper = keeper_of(*rules)
    x, _, strays = keeper.solve(row(**given, **drawn), known(*given))
    assert_array_equal(x, row(**given | drawn | computed))
    assert not keeper.broken(x).any()
    assert not strays.any()


def test_rows_with_different_known_cells_are_each_solved_as_if_alone():
    keeper, random = keeper_of(*ORDER, AREAS), np.random.default_rng(0)
    x = random.integers(1, 4, (60, len(NAMES))).astype(float)
    mask = random.random(x.shape) < 0.4
    together = keeper.solve(x, mask).x
    assert_array_equal(together[mask], x[mask])
    assert_array_equal(together, [keeper.solve(x[[at]], mask[[at]]).x[0] for at in range(60)])


@pytest.mark.parametrize(("amount", "price"), [(59.97, 29.985), (400, 200)])
def test_a_value_that_no_sample_could_have_is_exact_and_marked(amount, price):
    x, _, strays = keeper_of(*ORDER).determined(row(nan, amount=amount, units=2))
    assert_array_equal(x, row(nan, amount=amount, units=2, price=price))
    assert strays.sum() == 1


def test_amounts_are_picked_by_their_shares():
    x = row(amount=10, tax=0, total=11.25).repeat(1000, 0)  # halfway between the two
    solved = keeper_of(FEES).solve(x, known().repeat(1000, 0), (np.arange(1000) + 0.5) / 1000)
    assert_array_equal(np.unique(solved.x[:, 4], return_counts=True), [[10, 12.5], [250, 750]])


def test_shares_are_learnt_for_the_column_that_predicts_them():
    zone, noise = np.arange(400.0) % 2, np.random.default_rng(0).integers(4, size=400) * 1.0
    rule = parse_rule("total - amount in (2.5, 0)", FIELDS)
    values = {"total": 10 + 2.5 * zone, "amount": np.full(400, 10)}
    assert with_shares(rule, values, [(FIELDS[-1], noise)]).guide is None
    learnt = with_shares(rule, values, [(FIELDS[-1], noise), (FIELDS[-2], zone)])
    chances = learnt.chances({"zone": np.array([0, 1, 3, nan])})
    assert_allclose(chances, [[0, 1], [1, 0], [0.5, 0.5], [0.5, 0.5]], atol=0.02)


@pytest.mark.parametrize(
    ("rule", "given", "drawn", "moved"),
    [
        ("start < end", {"start": 200 * DAY}, {"end": DAY}, {"end": 201 * DAY}),
        ("total >= amount + tax", {"total": 12, "amount": 10}, {"tax": 5}, {"tax": 2}),
        ("total >= amount + tax", {"total": 8, "amount": 10}, {"tax": 5}, {}),
        (AREAS, {"area": 1}, {"zone": 0}, {"zone": 2}),
        (AREAS, {"area": 1, "zone": 0}, {}, {}),
    ],
)
def test_the_last_resort_moves_only_unknown_cells_to_sound_values(rule, given, drawn, moved):
    x = forced(keeper_of(rule), row(**given, **drawn), known(*given))
    assert_array_equal(x, row(**given | drawn | moved))


def test_the_last_resort_mends_any_chain_of_orders_that_can_be_kept():
    chain, random = ["price", "amount", "tax", "total"], np.random.default_rng(0)
    keeper = keeper_of("tax < total", "price < amount", "amount < tax")
    places, x = [NAMES.index(name) for name in chain], row().repeat(200, 0)
    x[:, places] = random.integers(1, 20, (200, 4)).cumsum(1)
    mask = random.random(x.shape) < 0.4
    mended = forced(keeper, np.where(mask, x, random.integers(1, 80, x.shape)), mask)
    assert (np.diff(mended[:, places]) > 0).all()
    assert_array_equal(mended[mask], x[mask])


@pytest.mark.parametrize(
    ("zone", "given", "drawn", "in_sample", "in_fill"),
    [
        (0, [], [], ["tax", "end"], ["tax", "end"]),
        (1, [], ["tax", "end"], [], []),
        (2, [], ["tax"], ["tax", "end"], []),
        (2, ["end"], ["tax", "end", "price"], ["price"], []),
        (0, [], ["zone"], ["zone"], ["tax", "end"]),
    ],
)
def test_blanks_go_together_and_as_they_are_told(zone, given, drawn, in_sample, in_fill):
    blanks, x = keeper_of("blank(end) == blank(tax)", OPEN).blanks, row(zone=zone)
    assert_array_equal(blanks.in_samples(x, known(*drawn), known(*given)), known(*in_sample))
    assert_array_equal(blanks.in_fills(x, known(*given)), known(*in_fill))


def test_noise_by_place_is_independent_and_follows_from_the_place_alone():
    normal, uniform = noise_by_place(7, 8, np.arange(20_000), 0, 3, 2)
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.01
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    again = noise_by_place(7, 8, np.arange(20_000), 1, 3, 0)[0]
    every = np.c_[normal, uniform, again, np.roll(normal, 1, 0)]
    assert_allclose(np.corrcoef(every.T), np.eye(11), atol=0.03)
    assert_array_equal(noise_by_place(7, 8, np.array([512, 3]), 0, 3, 2)[0], normal[[512, 3]])
