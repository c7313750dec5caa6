import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support.exports import only_the_model
from tests.support.fields import schema_of
from tests.support.marks import long
from vaeserve._api.training import read_for_training
from vaeserve_training.rules.rulebook import Rulebook

PARTS = {
    "year": lambda dates: dates.year,
    "month": lambda dates: dates.month,
    "padded": lambda dates: dates.strftime("%m"),
    "name": lambda dates: dates.month_name(),
    "short": lambda dates: dates.strftime("%b").str.upper(),
    "quarter": lambda dates: dates.quarter,
    "period": lambda dates: dates.to_period("Q").astype(str),
    "week": lambda dates: dates.isocalendar().week.to_numpy(int),
    "weekday": lambda dates: dates.day_of_week,
    "day": lambda dates: dates.day,
}


def sales(start, days, rows=300):
    random = np.random.default_rng(0)
    dates = pd.Timestamp(start) + pd.to_timedelta(random.integers(days, size=rows), "D")
    others = {"amount": random.normal(50, 5, rows).round(2), "units": 1}
    return pd.DataFrame({"sold": dates, **{name: of(dates) for name, of in PARTS.items()}} | others)


def matrix(schema, frame):
    return schema.codec.from_data(read_for_training(frame, {})[1])


@pytest.mark.parametrize(("start", "days"), [("2024-01-01", 70), ("2024-01-01", 31)])
def test_the_parts_of_a_later_date_are_neither_flawed_nor_judged(start, days):
    schema, rows = schema_of(sales(start, days))
    assert [own.name for own in schema.fields if own.date_part] == list(PARTS)
    later = matrix(schema, sales("2025-08-20", 3))
    assert not schema.flaws(later).any()
    features = schema.feature_map.judged(schema.feature_map.features(later))
    is_judged = schema.feature_map.by_column((~np.isnan(features)).astype(int)).all(0)
    assert np.array(schema.names)[is_judged].tolist() == ["sold", "amount", "units"]
    for name, bins in zip(schema.names, schema.bins(rows), strict=True):
        assert name not in PARTS or set(bins.place(later[:, schema.names.index(name)])) == {0}


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_another_date_is_a_flaw(name):
    schema, _ = schema_of(sales("2024-01-01", 500))
    rows = sales("2024-03-05", 1, rows=1).assign(**{name: sales("2025-08-20", 1, rows=1)[name]})
    [row], place = matrix(schema, rows), schema.names.index(name)
    assert np.flatnonzero(schema.flaws(row[None])).tolist() == [place]
    assert "of sold, which is 2024-03-05" in schema.clause(row, place, None)


def test_made_up_parts_follow_their_date_and_known_ones_stay():
    schema, rows = schema_of(sales("2024-01-01", 500))
    is_part = np.isin(schema.names, list(PARTS))
    muddled = schema.feature_map.features(np.where(is_part, rows[::-1], rows))
    np.testing.assert_array_equal(schema.feature_map.rows(muddled), rows)
    known = np.where(is_part, rows[::-1], np.nan)
    np.testing.assert_array_equal(
        schema.feature_map.rows(muddled, known)[:, is_part], known[:, is_part]
    )


def test_no_rule_is_found_that_the_next_year_would_break():
    frame = sales("2024-07-01", 270, rows=600)[["sold", "year", "name", "month", "amount"]]
    frame["season"] = np.where(frame.month.between(4, 9), "summer", "winter")
    settings, table = read_for_training(frame, {})
    rules = Rulebook.of(table, schema_of(frame)[0].fields, settings).rules
    assert rules
    assert all("season" in rule.columns and "year" not in rule.columns for rule in rules)


@long
def test_the_next_month_passes_and_a_wrong_month_does_not():
    with only_the_model():
        model = vaeserve.train(sales("2024-01-01", 180, rows=2000), progress=False, epochs=20)
    later = sales("2024-07-01", 28)
    assert model.validate(later).problems == []
    wrong = model.validate(later.assign(month=later.month.mask(later.index < 30, 6)))
    assert "a value that is not the month of 'sold' in 30 of" in " ".join(wrong.problems)
    assert {alert.column for alert in wrong.alerts if alert.row < 30} >= {"month"}
