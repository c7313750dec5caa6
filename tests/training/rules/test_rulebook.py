"""The rules that are found in made-up tables, the coincidences that are not, and declared ones."""

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support.exports import without_refinement
from tests.support.marks import long
from vaeserve._api.training import read_for_training
from vaeserve_model.errors import InputError
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.rules.rulebook import Rulebook

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rulebook(data, **options):
    settings, table = read_for_training(data, options)
    return Rulebook.of(table, table_of(decide(table, settings), settings)["columns"], settings)


def found(data, **options):
    return {rule.text for rule in rulebook(data, **options).rules}


def amounts(random, rows, size=20):
    return random.gamma(2, size / 2, rows).round(2)


def invoices(random, rows):
    price, units = amounts(random, rows), random.integers(1, 12, rows)
    frame = pd.DataFrame({"amount": (price * units).round(2), "price": price, "units": units})
    frame["tax"] = (0.19 * frame.amount).round(2)
    frame["post"] = amounts(random, rows, 4)
    frame["fee"] = amounts(random, rows, 4) * (random.random(rows) < 0.03)
    frame["total"] = (frame.amount + frame.tax + frame.post + frame.fee).round(2)
    return frame, {
        "amount == price * units",
        "tax == 0.19 * amount",
        "total == amount + tax + post + fee",
    }


def sales(random, rows):
    price, units = amounts(random, rows), random.integers(1, 12, rows)
    off, celsius = random.choice([0, 5, 10, 25], rows), random.normal(15, 9, rows).round(1)
    net = (price * units * (1 - off / 100)).round(2)
    frame = pd.DataFrame({"price": price, "units": units, "off": off, "net": net, "c": celsius})
    frame["f"] = (1.8 * celsius + 32).round(1)
    return frame, {"net == price * units * (1 - off / 100)", "f == 1.8 * c + 32"}


def coupons(random, rows):
    price, units = amounts(random, rows), random.integers(1, 12, rows)
    coupon = random.choice([0, 0, 1, 2.5], rows)
    frame = pd.DataFrame({"price": price, "units": units, "coupon": coupon})
    frame["due"] = (price * units - coupon).round(2)
    return frame, {"due == price * units - coupon"}


def trips(random, rows):
    zone, fare, tip = random.integers(0, 12, rows), amounts(random, rows), amounts(random, rows, 4)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 10**7, rows), "s")
    seconds = random.integers(60, 5000, rows)
    frame = pd.DataFrame(
        {
            "zone": np.array(list("abcdefghijkl"))[zone],
            "borough": np.array(list("mnop"))[zone // 3],
            "side": np.array(["east", "west"])[zone // 6],
            "start": start,
            "end": start + pd.to_timedelta(seconds, "s"),
            "minutes": (seconds / 60).round(1),
            "fare": fare,
            "tip": tip,
            "total": (fare + tip + random.choice([0, 0.5, 1], rows)).round(2),
        }
    )
    return frame, {
        "zone -> borough",
        "borough -> side",
        "minutes == 1440 * (end - start)",
        "total >= fare + tip",
        "total - fare - tip in (0, 0.5, 1)",
    }


def bookings(random, rows):
    def days(most):
        return pd.to_timedelta(random.integers(1, most, rows), "D")

    booked, is_open = pd.Timestamp("2023-01-01") + days(700), random.random(rows) < 0.4
    frame = pd.DataFrame({"booked": booked, "start": booked + days(90)})
    frame["end"] = (frame.start + days(15)).mask(is_open)
    frame["rating"] = np.where(is_open, np.nan, random.integers(1, 6, rows))
    frame["status"] = np.where(is_open, "open", random.choice(["paid", "owed"], rows))
    return frame, {
        "booked <= start",
        "start <= end",
        "blank(end) == blank(rating)",
        "status -> blank(end)",
    }


TABLES = pytest.mark.parametrize("make", [invoices, sales, coupons, trips, bookings])


def shuffled(frame, random):
    return pd.DataFrame({name: random.permutation(cells) for name, cells in frame.items()})


@TABLES
def test_a_tables_rules_are_found_and_no_others(make):
    frame, expected = make(np.random.default_rng(0), 1500)
    assert found(frame) == expected
    assert found(frame, find_rules=False, rule=sorted(expected)) == expected


@TABLES
def test_a_few_bad_rows_hide_no_rule(make):
    random = np.random.default_rng(1)
    frame, expected = make(random, 1500)
    frame = pd.concat([shuffled(frame, random)[:15], frame[15:]], ignore_index=True)
    book = rulebook(frame)
    lists = {text for text in expected if " in " in text}  # a bad row may be a rare amount there
    assert {rule.text for rule in book.rules} | lists == expected
    assert all(0 < rule.exceptions <= 15 for rule in book.rules)


@TABLES
@pytest.mark.parametrize("rows", [12, 40, 400])
def test_shuffled_columns_have_no_rules(make, rows):
    for random in map(np.random.default_rng, range(3)):
        assert found(shuffled(make(random, rows)[0], random)) == set()


def test_a_count_that_a_quotient_only_comes_near_is_no_equation():
    random = np.random.default_rng(0)
    price, units = amounts(random, 500) + 5, random.integers(1, 12, 500)
    paid = (price * units - random.uniform(0, 2, 500)).round(2)
    assert found(pd.DataFrame({"price": price, "units": units, "paid": paid})) == set()


def test_a_declared_total_has_its_remainders_listed_only_if_they_are_few():
    random = np.random.default_rng(0)
    frame, declared = trips(random, 600)[0][["fare", "tip", "total"]], "fare + tip <= total"
    assert found(frame, rule=declared) == {declared, "total - fare - tip in (0, 0.5, 1)"}
    frame["total"] = (frame.total + amounts(random, 600, 0.5)).round(2)
    assert found(frame, rule=declared) == {declared}


@pytest.mark.parametrize(
    ("declared", "implies_order"),
    [
        ("hi - lo <= 30", False),
        ("hi - lo >= -5", False),
        ("hi + lo >= 0", False),
        ("hi * lo >= 0", False),
        ("hi + other >= lo", False),
        ("ratio == (lo + 7) / (hi + 3)", False),
        ("hi >= lo", True),
        ("hi - lo >= 0", True),
        ("lo + 1 < hi", True),
    ],
)
def test_a_declared_rule_drops_only_an_order_that_it_implies(declared, implies_order):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"lo": amounts(random, 400, 50), "other": amounts(random, 400, 50)})
    frame["hi"] = (frame.lo + random.uniform(2, 29, 400)).round(2)
    frame["ratio"] = ((frame.lo + 7) / (frame.hi + 3)).round(4)
    expected = found(frame)
    assert "lo <= hi" in expected
    expected -= {"lo <= hi"} if implies_order else set()
    assert found(frame, rule=declared) == expected | {declared}


@TABLES
def test_a_found_rule_that_is_declared_is_listed_once(make):
    frame, expected = make(np.random.default_rng(0), 1500)
    assert sorted(own.text for own in rulebook(frame, rule=sorted(expected)).rules) == sorted(
        expected
    )


def test_a_declared_span_of_dates_drops_only_an_order_that_it_implies():
    frame, expected = bookings(np.random.default_rng(0), 600)
    assert found(frame, rule="end - start <= 24") == expected | {"end - start <= 24"}
    assert found(frame, rule="end - start >= 1") == expected ^ {"end - start >= 1", "start <= end"}


def test_a_declared_mapping_drops_no_equation():
    units = np.random.default_rng(0).integers(1, 12, 400)
    frame = pd.DataFrame({"units": units, "fee": 2.5 * units})
    assert found(frame, rule="units -> fee") == {"units -> fee", "fee == 2.5 * units"}


def test_coincidences_are_no_rules():
    random, rows = np.random.default_rng(0), 3000
    length = random.normal(50, 10, rows)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 70, rows),
            "salary": random.normal(50_000, 9000, rows).round(),
            "length": length.round(2),
            "width": (length + random.normal(2.5, 1, rows)).round(2),  # 0.6% cross
            "mostly zero": amounts(random, rows) * (random.random(rows) < 0.004),
            "mostly no": np.where(random.random(rows) < 0.004, "yes", "no"),
            "town": random.choice(list("abcdef"), rows),
        }
    )
    assert found(frame) == set()
    assert found(pd.concat([frame[:60].drop(columns="width")] * 8)) == set()


def test_a_product_does_not_fix_its_factors():
    random = np.random.default_rng(0)
    price, units = random.choice([9.99, 14.75, 48, 121.3], 2000), random.integers(1, 8, 2000)
    frame = pd.DataFrame({"price": price, "units": units, "amount": (price * units).round(2)})
    assert found(frame) == {"amount == price * units"}


def test_pooled_labels_hide_no_mapping():
    zones = np.r_[np.arange(900) % 12, 12 + np.arange(200) // 2]
    frame = pd.DataFrame({"zone": [f"zone {own}" for own in zones]})
    assert found(frame.assign(area=np.array(list("abc"))[zones % 3])) == {"zone -> area"}


def test_a_sum_is_found_among_gaps_and_many_related_columns():
    random = np.random.default_rng(0)
    shared = random.normal(size=(1500, 3)) @ random.normal(size=(3, 40))
    frame = pd.DataFrame(shared + random.normal(size=shared.shape)).add_prefix("c")
    frame["left"] = frame.c3 + frame.c17 + frame.c30 - frame.c8
    frame = frame.round(2).mask(random.random(frame.shape) < 0.03)  # each is rounded on its own
    [rule] = rulebook(frame).rules
    assert (rule.text, rule.exceptions) == ("left == c3 + c17 + c30 - c8", 0)


def test_copies_of_a_column_give_a_bounded_number_of_rules():
    column = amounts(np.random.default_rng(0), 200)
    assert len(found(pd.DataFrame({f"c{n}": column for n in range(4)}))) == 3
    assert len(found(pd.DataFrame({f"c{n}": column for n in range(40)}))) == 20


def test_a_mapping_holds_no_key_that_few_rows_have():
    frame, _ = trips(np.random.default_rng(0), 400)
    frame.loc[:3, ["zone", "borough", "side"]] = "rare", "m", "east"
    for options in ({}, {"rule": "zone -> borough"}):
        [rule] = [own for own in rulebook(frame, **options).rules if "zone" in own.columns]
        assert len(rule.keys) == 12


def test_a_declared_rule_is_reported_with_its_lines_and_not_found_again(tmp_path, capsys):
    frame, _ = invoices(np.random.default_rng(0), 300)
    frame.loc[[0, 41], "price"] += 1
    frame.to_csv(tmp_path / "invoices.csv", index=False)
    vaeserve.train(tmp_path / "invoices.csv", dry_run=True, rule="Units*Price = Amount")
    lines = [line for line in capsys.readouterr().out.splitlines() if "* " in line]
    assert lines == [
        "Warning: declared rule: units * price == amount  "
        "(is broken by 2 of 300 rows: line 2, line 43)",
        "Found rule: tax == 0.19 * amount  (holds in all 300 rows that it applies to)",
    ]
    [declared, *_] = rulebook(frame, rule="amount == price * units").checked
    assert declared.outcome == "is broken by 2 of 300 rows"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"rule": "end < start"}, "is broken by 100 of 100 rows: row 0, row 1"),
        ({"rule": "fare -> zone"}, "no value of 'fare' has enough rows that agree"),
        ({"rule": "tip < 99", "ignore": ["tip"]}, "training leaves column 'tip' out"),
        ({"rule": "tip < 99", "time": "start"}, "--rule is for tables"),
    ],
)
def test_a_rule_that_cannot_serve_is_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        vaeserve.train(trips(np.random.default_rng(0), 100)[0], dry_run=True, **options)


def test_pictures_take_no_rule():
    with pytest.raises(InputError, match="--rule is for tables"):
        vaeserve.train(np.zeros((20, 8, 8), np.uint8), dry_run=True, rule="a < b")


@long
def test_a_bundle_keeps_its_rules(tmp_path):
    frame, expected = bookings(np.random.default_rng(0), 200)
    frame = frame.rename(columns={"rating": "<b>"})
    expected = {text.replace("rating", "`<b>`") for text in expected}
    options = {"epochs": 1, "hidden": [4], "prior": "normal", "progress": False}
    with without_refinement():
        vaeserve.train(frame, tmp_path / "model", **options)
    assert set(vaeserve.load(tmp_path / "model").describe()["rules"]) == expected
    assert "blank(end) == blank(`&lt;b&gt;`)" in (tmp_path / "model/report.html").read_text()
