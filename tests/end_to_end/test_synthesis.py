"""Samples, conditions and fills of an awkward table, judged against the process that made it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import answer, refusal
from vaeserve._cli.commands import app

PLACED = "%d/%m/%Y %H:%M"
# Private buyers pay by card, give low ratings, order in the evening, and spend little.
CONTRADICTION = {"buyer": "private", "terms": "card"}
CONTRADICTION |= {"rating": 6.0, "placed": "01/03/2023 09:00", "value": 5000}


@pytest.fixture(scope="module")
def model(orders_bundle):
    return vaeserve.load(orders_bundle)


@pytest.fixture(scope="module")
def http(orders_bundle):
    with serving_in_thread(orders_bundle, max_rows=16) as (client, _):
        yield client


@pytest.fixture(scope="module")
def fresh():
    return data.orders(4000, seed=1)


@pytest.fixture(scope="module")
def drawn(model):
    return frame_of(model.sample(4000, seed=0, gaps=False))


def frame_of(result):
    return pd.DataFrame(result.x, columns=result.columns).infer_objects()


def run(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def test_samples_keep_spikes_ranges_rounding_and_tails(drawn, fresh):
    assert (drawn.units == 40).mean() == pytest.approx(0.505, abs=0.04)
    assert (drawn.rebate == 0).mean() == pytest.approx(0.9, abs=0.03)
    assert drawn.units.between(1, 99).all()
    assert (drawn.rebate % 25 == 0).all()
    assert drawn.weight.equals(drawn.weight.round(1))
    assert drawn.value.min() >= 10
    assert (drawn.buyer.map({"trade": "invoice", "private": "card"}) == drawn.terms).mean() > 0.98
    for name in ("units", "value", "weight"):
        assert stats.ks_2samp(drawn[name], fresh[name]).statistic < 0.06
    assert drawn.value.quantile(0.99) == pytest.approx(fresh.value.quantile(0.99), rel=0.6)


def test_one_wild_cell_moves_little_and_is_named(model, drawn, fresh, orders_bundle):
    assert drawn.weight.std() == pytest.approx(10, abs=1)
    assert (model.elbo(fresh[:50].assign(weight=150)).p_value < 0.02).all()
    report = (orders_bundle / "report.html").read_text()
    assert "a cell is far from all the others" in report
    assert "in row 7" not in report
    assert "999999" not in report


def test_a_score_keeps_falling_beyond_the_training_range(model, fresh):
    rows = fresh.loc[[0] * 7].assign(weight=[130, 200, 1e3, 1e6, 1e12, 1e20, 1e35])
    assert (np.diff(model.elbo(rows).elbo) < 0).all()


def test_dates_keep_their_spelling_range_weekdays_hours_and_order(drawn):
    placed, packed = pd.to_datetime(drawn.placed, format=PLACED), pd.to_datetime(drawn.packed)
    assert (placed.dt.year == 2023).all()
    assert (placed.dt.day_of_week < 5).mean() > 0.99
    hours = placed.dt.hour.groupby(drawn.buyer).median()
    assert hours.to_dict() == pytest.approx({"private": 18.5, "trade": 8.5}, abs=0.6)
    assert ((packed - placed).dt.total_seconds() / 60).between(5, 89).all()


def test_a_date_scores_alike_in_any_spelling_and_as_a_gap_when_absent(model, fresh, http):
    # `to_dict` would give a float32 the digits of another number.
    rows = fresh[:8].astype({"weight": str}).astype({"weight": float})
    typed = rows.assign(placed=pd.to_datetime(rows.placed, format=PLACED))
    scores = model.elbo(rows)
    assert model.elbo(rows, per_feature=True).per_feature.shape == rows.shape
    assert_array_equal(model.elbo(typed).elbo, scores.elbo)
    assert_array_equal(model.elbo(typed.to_dict("records")).elbo, scores.elbo)

    undated, blank = rows.drop(columns="packed"), model.elbo(rows.assign(packed=None)).elbo
    for given in (undated, undated.to_dict("records")):
        with pytest.warns(vaeserve.DataWarning, match="no column 'packed'"):
            assert_array_equal(model.elbo(given).elbo, blank)
    row = rows.dropna().to_dict("records")[0] | {"placed": "12/31/2023 10:00"}
    assert "day first" in refusal(http.post("/elbo", json={"x": [row]}), 422)


def test_a_missing_date_is_filled_from_the_one_that_follows_it(model, fresh):
    filled = frame_of(model.impute(fresh[:40].assign(placed=None)))
    lag = pd.to_datetime(filled.packed) - pd.to_datetime(filled.placed, format=PLACED)
    assert list(filled.packed) == list(fresh.packed[:40])
    assert (lag.dt.total_seconds() / 60).between(20, 75).all()


def test_gaps_fall_together_and_in_the_rows_that_tend_to_have_them(model, drawn):
    holed = frame_of(model.sample(4000, seed=0))
    missing = holed.rating.isna()
    assert missing[holed.buyer == "trade"].mean() == pytest.approx(0.4, abs=0.08)
    assert missing[holed.buyer == "private"].mean() < 0.03
    assert (missing == holed.courier.isna()).mean() > 0.97
    pd.testing.assert_frame_equal(
        holed[~holed.isna().any(axis=1)], drawn[~holed.isna().any(axis=1)]
    )


def test_a_rare_condition_comes_back_unchanged_in_rows_that_go_with_it(model, fresh):
    rows = frame_of(model.sample(400, seed=0, given={"island": "YES", "terms": "invoice"}))
    assert set(rows.island) == {"YES"}
    assert (rows.buyer == "trade").mean() > 0.95
    assert not rows.duplicated().any()
    assert stats.ks_2samp(rows.value, fresh.value[fresh.buyer == "trade"]).statistic < 0.15


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"buyer": "state"}, "training saw only 'private', 'trade'"),
        ({"units": 500}, "its values run from 1 to 99"),
        ({"units": 2.5}, "whole numbers"),
        (CONTRADICTION, "next to no such rows"),
        ({"buyer": "private", "terms": "invoice"}, "breaks the rule buyer -> terms"),
        ({"colour": "red"}, "no such column"),
        ({"rating": None}, "is a gap"),
        ([1, 2], "an object of columns"),
    ],
)
def test_a_condition_that_cannot_be_met_is_said(model, http, given, cause):
    with pytest.raises(vaeserve.InputError, match=cause):
        model.sample(3, given=given)
    assert cause in refusal(http.post("/sample", json={"given": given}), 422)


def test_a_fill_is_a_value_that_the_column_could_hold(model, fresh):
    assert (frame_of(model.impute(fresh[:100].assign(rebate=None))).rebate == 0).all()


def test_the_seed_hardly_moves_the_mean_fill(model, fresh):
    rows = fresh[:200].assign(rating=None, weight=None)
    means = [
        frame_of(model.impute(rows, seed=seed))[["rating", "weight"]].mean() for seed in range(4)
    ]
    assert (np.ptp(means, axis=0) / fresh[["rating", "weight"]].std() < 0.03).all()


def test_draws_cover_the_truth_and_differ_between_equal_rows(model, fresh):
    rows, place = fresh.dropna()[:200], list(fresh).index("rating")
    x = model.impute(rows.assign(rating=None), draws=40).x
    low, high = np.quantile(x[..., place].astype(float), [0.05, 0.95], axis=1)
    assert x.shape == (200, 40, fresh.shape[1])
    assert (x[..., 0] == rows.buyer.to_numpy()[:, None]).all()
    assert 0.78 < rows.rating.between(low, high).mean() < 0.96

    twins = model.impute(rows.iloc[[0, 0]].assign(rating=None), draws=200).x[..., place]
    assert abs(np.corrcoef(twins.astype(float))[0, 1]) < 0.25


def test_the_client_gives_the_same_rows_however_it_cuts_a_call(model, http, fresh):
    holed = fresh[:40].assign(units=None)
    with vaeserve.Client(str(http.base_url), trust_env=False) as client:
        for call in (
            lambda m: m.sample(40, seed=1, given={"buyer": "trade"}, gaps=True, temperature=0.9),
            lambda m: m.sample(40, seed=1, given={"units": 7}, mean=True),
            lambda m: m.impute(holed, draws=3, seed=2),
        ):
            ours, theirs = (
                pd.DataFrame(call(m).x.reshape(-1, fresh.shape[1])) for m in (model, client)
            )
            pd.testing.assert_frame_equal(ours.infer_objects(), theirs.infer_objects(), rtol=1e-3)


def test_json_has_null_for_a_gap_and_a_list_for_each_row_of_draws(model, http):
    reply = answer(
        http.post("/sample?seed=3", json={"given": {"buyer": "Trade"}, "n": 16, "gaps": True})
    )
    assert {row[0] for row in reply["x"]} == {"Trade"}
    [gappy, *_] = (row for row in reply["x"] if None in row)
    [completions] = answer(http.post("/impute?draws=2", json={"x": [gappy]}))["x"]
    assert [row[:9] for row in completions] == [gappy[:9]] * 2
    assert None not in completions[0]


def test_the_command_line_samples_and_fills_files(model, orders_bundle, tmp_path):
    holed, filled = tmp_path / "holed.csv", tmp_path / "filled.csv"
    run(
        "sample",
        orders_bundle,
        "-n",
        30,
        "--seed",
        1,
        "--given",
        "buyer=trade",
        "--gaps",
        "-o",
        holed,
    )
    rows = pd.read_csv(holed, dtype=str).iloc[:, ::-1].assign(note="007")
    assert set(rows.buyer) == {"trade"}
    assert rows.rating.isna().any()
    rows.to_csv(holed, index=False)

    run("impute", orders_bundle, holed, "-o", filled)
    result = pd.read_csv(filled, dtype=str)
    pd.testing.assert_frame_equal(result.mask(rows.isna()), rows)
    assert list(result.rating.astype(float)) == list(frame_of(model.impute(rows)).rating)
    run("impute", orders_bundle, holed, "--draws", 2, "-o", filled)
    result = pd.read_csv(filled)
    assert list(result.draw) == [1, 2] * 30
    assert list(result.rating) == list(model.impute(rows, draws=2).x[..., 9].ravel())


@pytest.mark.parametrize("kind", ["table", "image"])
def test_a_model_that_cannot_draw_on_a_condition_says_why(kind):
    model, cause = (
        vaeserve.load(FIXTURES / "format1" / kind),
        "newer bundle" if kind == "table" else "table",
    )
    for options in ({"given": {"age": 40}}, {"gaps": True}):
        with pytest.raises(vaeserve.InputError, match=cause):
            model.sample(**options)


def test_an_alarm_is_for_a_broken_relation_and_not_for_a_plain_value_or_a_later_date(model, fresh):
    rows = fresh[:1000]

    def alarms(rows):
        return np.mean(model.elbo(rows).p_value <= 0.05)

    later = rows.assign(
        placed=pd.to_datetime(rows.placed, format=PLACED) + pd.Timedelta(weeks=200),
        packed=pd.to_datetime(rows.packed) + pd.Timedelta(weeks=200),
    )
    assert alarms(later) == alarms(rows) == pytest.approx(0.05, abs=0.04)
    assert alarms(rows.assign(units=41)) < 0.12  # its ELBO is 4.6 nats below that of 40
    assert alarms(rows.assign(terms=rows.terms.map({"card": "invoice", "invoice": "card"}))) > 0.6
