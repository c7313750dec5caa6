"""Samples and fills of a table with many rules, checked by the table's own arithmetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vaeserve
from tests.support.servers import serving_in_thread
from tests.support.wire import answer
from vaeserve_model.operations import Sample

PRICES = np.array([4.99, 9.99, 19.99, 7.5, 24, 49.9])
OPEN = 0.35


def ledger(rows=1000, seed=0):
    random = np.random.default_rng(seed)
    item, units = random.integers(len(PRICES), size=rows), 1 + random.poisson(2, rows)
    price = (PRICES[item] * random.uniform(0.8, 1.2, rows)).round(2)
    amount, is_open = (price * units).round(2), random.random(rows) < OPEN
    tax, low = (amount * random.uniform(0.05, 0.2, rows)).round(2), random.normal(50, 10, rows)
    frame = pd.DataFrame(
        {"item": [f"item {at}" for at in item], "aisle": np.array(["a", "b"])[item % 2]}
    )
    frame = frame.assign(price=price, units=units, amount=amount, tax=tax)
    return frame.assign(
        total=(amount + tax).round(2),
        status=np.where(is_open, "open", "sent"),
        low=low.round(1),
        high=np.where(is_open, np.nan, low + random.exponential(4, rows)).round(1),
        fee=np.where(is_open, None, [f"${fee:.2f}" for fee in random.uniform(1, 9, rows)]),
    )


@pytest.fixture(scope="module")
def bundle(trained):
    return trained("ledger", ledger(), epochs=20, hidden=[32, 32], rule=["low <= high"])


@pytest.fixture(scope="module")
def model(bundle):
    return vaeserve.load(bundle)


def assert_kept(rows, has_gaps=True):
    assert_allclose(rows.amount, rows.price * rows.units, rtol=0, atol=0.00501)
    assert_allclose(rows.total, rows.amount + rows.tax, rtol=0, atol=1e-9)
    assert_array_equal(rows.aisle == "b", rows["item"].str[-1].astype(int) % 2 == 1)
    assert not (rows.low > rows.high).any()
    for column in (rows.high, rows.fee):
        assert_array_equal(column.isna(), (rows.status == "open") & has_gaps)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gaps": False},
        {"mean": True},
        {"temperature": 0.2},
        {"temperature": 2},
        {"given": {"total": 100}},
        {"given": {"amount": 59.97, "status": "open"}},
        {"given": {"aisle": "b", "high": 45}, "mean": True},
    ],
    ids=str,
)
def test_every_sample_keeps_every_rule(model, options):
    rows = model.sample(40 if "given" in options else 1000, seed=0, **options).to_frame()
    assert_kept(rows, options.get("gaps", True))
    assert rows.price.equals(rows.price.round(2))
    assert rows.tax.between(0, ledger().tax.max()).all()
    for name, value in options.get("given", {}).items():
        assert (rows[name] == value).all()


def test_redrawing_does_not_favour_the_rows_that_have_fewer_rules_to_keep(model):
    assert model.describe()["estimation"]["draws_a_sample"] > 1.2
    rows = model.sample(4000, seed=0).to_frame()
    assert (rows.status == "open").mean() == pytest.approx(OPEN, abs=0.04)
    assert (rows.low == rows.high).mean() < 0.05  # as it would be after clipping


def test_a_seed_gives_the_same_rows_however_the_job_is_cut(model, bundle):
    whole = model.sample(300, seed=5).to_frame()
    pd.testing.assert_frame_equal(model.sample(10, seed=5).to_frame(), whole[:10])
    with serving_in_thread(bundle, max_rows=70) as (http, _):
        with vaeserve.Client(str(http.base_url), trust_env=False) as client:
            pd.testing.assert_frame_equal(client.sample(300, seed=5).to_frame(), whole)
            assert_kept(client.sample(9, gaps=False).to_frame(), has_gaps=False)
        row = dict.fromkeys(whole) | {"status": "open"}
        [filled] = answer(http.post("/impute", json={"x": [row]}))["x"]
        assert [cell is None for cell in filled] == [False] * 9 + [True] * 2


def test_a_request_takes_no_more_draws_than_it_is_charged_and_else_is_refused(model, monkeypatch):
    runtime, drawn = model._runtime, []
    run = runtime.run
    monkeypatch.setattr(runtime, "run", lambda graph, **inputs: counted(graph, inputs))

    def counted(graph, inputs):
        drawn.append(len(inputs.get("normal", ())))
        return run(graph, **inputs)

    monkeypatch.setattr(Sample, "spare_rows", 0)
    monkeypatch.setattr(runtime, "estimation", runtime.estimation.changed(draws_a_sample=0.5))
    with pytest.raises(vaeserve.InputError, match="draws break the rule low <= high"):
        model.sample(500, seed=0)
    assert sum(drawn) == 500


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"item": "item 0", "aisle": "b"}, "it breaks the rule item -> aisle"),
        ({"low": 60, "high": 50}, "it breaks the rule low <= high"),
        ({"amount": 50, "total": 20}, "'tax' would be -30"),
        ({"amount": 59.97, "units": 2}, "'price' would be 29.985"),
        ({"price": 10.005}, "steps of 0.01, as they must to keep the rule"),
        ({"price": 50, "total": 10}, "values that training never saw"),
        ({"status": "open", "fee": 3, "high": 50}, r"breaks the rule status -> blank\("),
    ],
)
def test_a_condition_that_rules_forbid_is_refused_with_the_reason(model, given, reason):
    with pytest.raises(vaeserve.InputError, match=reason):
        model.sample(given=given)


def test_the_command_line_writes_a_given_amount_whole(bundle, run):
    _, output = run("sample", bundle, "--given", "fee=$2.125", "-o", "-")
    assert output.out.splitlines()[1].endswith(",$2.125")


@pytest.mark.parametrize(("fee", "written"), [(3, "$3.00"), ("3.5", "$3.50"), (2.125, "$2.125")])
def test_a_given_amount_is_spelt_as_its_column_is_and_not_rounded(model, fee, written):
    assert model.sample(2, seed=0, given={"fee": fee}).to_frame().fee.tolist() == [written] * 2


@pytest.mark.parametrize("draws", [None, 2])
def test_fills_keep_the_rules_and_the_known_cells(model, draws):
    truth = ledger(120, seed=1)
    holed = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.35)
    filled = model.impute(holed, draws=draws).to_frame()
    assert_kept(filled)
    rows = np.arange(len(truth)).repeat(draws or 1)
    known = holed.notna().to_numpy()[rows]
    assert_array_equal(filled[truth.columns].to_numpy()[known], truth.to_numpy()[rows][known])


def test_a_cell_that_a_rule_determines_is_filled_exactly(model):
    truth = ledger(50, seed=1)
    filled = model.impute(truth.assign(price=None, tax=None, aisle=None, status=None)).to_frame()
    for name in ("price", "tax", "aisle", "status"):
        assert list(filled[name]) == list(truth[name])


def test_a_row_that_breaks_a_rule_is_still_filled_and_counted(model, bundle, run):
    rows = ledger(3, seed=1).assign(total=1.0, low=None)
    with pytest.warns(vaeserve.DataWarning, match=r"total == amount \+ tax in 3"):
        filled = model.impute(rows).to_frame()
    assert list(filled.total) == [1, 1, 1]
    assert filled.low.notna().all()
    rows.to_csv("rows.csv", index=False)
    assert "total == amount + tax in 3" in run("impute", bundle, "rows.csv", "-o", "-")[1].err
