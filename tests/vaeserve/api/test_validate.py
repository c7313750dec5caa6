import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vaeserve
from tests.release.observations import FIXTURES
from tests.support import data
from tests.support.batches import FAULTS, records, spoilt
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.fields.text import TextField
from vaeserve_model.operations.validation.tally import Tally
from vaeserve_model.operations.validation.verdict import Verdict
from vaeserve_model.runtime.runtime import Runtime


@pytest.fixture(scope="module")
def model(table_bundle):
    return vaeserve.load(table_bundle)


@pytest.fixture(scope="module")
def orders(orders_bundle):
    return vaeserve.load(orders_bundle)


def first_alerts(result):
    return {alert.row: alert for alert in reversed(result.alerts)}


def test_an_ordinary_batch_passes_and_its_alerts_are_the_rows_within_the_level(model):
    rows = data.customers(300, seed=1)
    result, p_values = model.validate(rows, level=0.05), model.elbo(rows).p_value
    assert (result.passed, bool(result), result.problems, result.rows) == (True, True, [], 300)
    within = {row: p_values[row] for row in np.flatnonzero(p_values <= 0.05)}
    assert {alert.row: alert.p_value for alert in result.alerts} == within
    assert result.alerting_rows == len(within) > 0
    assert result.expected_alerting_rows == pytest.approx(300 * 6 / 121)


def test_each_fault_is_its_rows_first_alert_however_the_rows_come(model):
    result = model.validate(spoilt())
    for row, (column, kind, words) in FAULTS.items():
        alert = first_alerts(result)[row]
        assert (alert.column, alert["kind"], words in alert.reason) == (column, kind, True)
    assert not result
    assert "column 'spend' cannot be read in 1 of 60 rows (1.7%)" in result.problems
    assert model.validate(records(spoilt())) == result == pickle.loads(pickle.dumps(result))
    assert result.to_frame().to_dict("records") == list(map(dict, result.alerts))
    as_text = pl.DataFrame(spoilt().astype("string").to_dict("list"))
    assert model.validate(as_text).to_frame().to_dicts() == list(map(dict, result.alerts))


def test_no_alerts_make_a_frame_with_the_same_columns(model):
    frame = model.validate(data.customers(1, seed=1)).to_frame()
    assert (len(frame), list(frame)) == (0, ["row", "column", "p_value", "reason", "kind"])


def test_an_array_or_a_list_of_the_wrong_length_does_not_stop_it(numeric_bundle):
    model, rows = vaeserve.load(numeric_bundle), data.measurements(4, seed=1)
    rows[1, 2] = np.inf
    found = [(a.row, a.column, a.kind) for a in model.validate(rows).alerts]
    assert found == [(1, "x2", "unreadable")]
    result = model.validate([rows[0], [1, 2], rows[3]])
    assert [(a.row, a.column) for a in result.alerts] == [(1, None)]
    assert result.problems == ["1 of 3 rows (33%) cannot be read at all"]


@pytest.mark.parametrize("form", [records, pd.DataFrame])
def test_an_absent_column_fails_and_an_unknown_one_is_a_note(model, form):
    rows = data.customers(40, seed=1).rename(columns={"spend": "spent", "age": "AGE"})
    result = model.validate(form(rows.drop(columns="customer_id")))
    assert result.problems == ["column 'spend' is absent"]
    assert not [alert for alert in result.alerts if alert.kind == "gap"]
    assert [note.rpartition(": ")[2] for note in result.notes] == ["'spent'", "'customer_id'"]


def test_a_column_that_was_empty_and_is_filled_is_a_note(table_bundle):
    bundle, empty = read_bundle(table_bundle), TextField(name="remark", gaps=1)
    schema = bundle.manifest.data.changed(ignored=["customer_id", "remark"], texts=[empty])
    model = vaeserve.Model(replace(bundle, manifest=bundle.manifest.changed(data=schema)))
    rows = data.customers(20, seed=1).assign(remark=None)
    assert not any("remark" in note for note in model.validate(rows).notes)
    result = model.validate(rows.assign(remark=["late", None] * 10))
    assert result.passed
    assert "'remark' was empty in training, and is now filled in 10 of 20" in result.notes[-1]


def test_blanks_repeats_shuffles_and_shifts_fail(model):
    rows = data.customers(400, seed=1)
    spoilers = {
        "'visits' is a gap in 12 of 400": {"visits": rows.visits.mask(rows.index < 12)},
        "'age' is a gap": {"age": rows.age.mask(rows.index < 80)},
        "repeats an earlier key in 12": {"customer_id": rows.customer_id.clip(upper="C000387")},
        "'age' has drifted": {"age": rows.age + 6},
        "as a whole have drifted": {"spend": rows.spend[::-1].values, "age": np.roll(rows.age, 1)},
    }
    for words, columns in spoilers.items():
        result = model.validate(rows.assign(**columns))
        assert not result.passed
        assert any(words in problem for problem in result.problems), result
    drift = model.drift(rows.assign(**columns))
    assert (drift.has_drifted, drift.drifted, model.drift(rows).has_drifted) == (True, [], False)


def test_a_level_that_the_model_cannot_reach_leaves_plain_faults_and_says_so(model):
    result = model.validate(spoilt(), level=0.001)
    assert first_alerts(result).keys() == FAULTS.keys()
    assert result.lowest_p_value == 1 / 121
    assert "no p_value is below 0.0083" in result.notes[0]


def test_a_broken_rule_fails_but_not_through_a_cell_that_was_not_read(orders):
    rows = data.orders(200, seed=1).astype({"rating": object})
    wrong = rows.assign(terms=rows.terms.mask(rows.index < 12, rows.terms[::-1].values))
    broken = set(np.flatnonzero(wrong.terms != rows.terms))
    result = orders.validate(wrong, level=0.0001)
    assert {alert.row for alert in result.alerts if "rule" in alert.reason} == broken
    assert any(f"is broken in {len(broken)} of 200" in problem for problem in result.problems)
    assert "blank(rating) == blank(courier)" in orders.describe()["rules"]
    assert orders.validate(rows.drop(columns="rating")).problems == ["column 'rating' is absent"]
    assert len(orders.validate(rows.dropna()[:9].assign(rating="good")).problems) == 1


def test_later_dates_pass_and_far_ones_drift(orders):
    rows = data.orders(60, seed=1)

    def moved(weeks):
        placed = pd.to_datetime(rows.placed, dayfirst=True) + pd.Timedelta(weeks=weeks)
        packed = pd.to_datetime(rows.packed) + pd.Timedelta(weeks=weeks)
        return rows.assign(placed=placed, packed=packed)

    assert orders.validate(moved(52)).passed
    for weeks, side in ((-2800, "before"), (3500, "after")):
        assert not orders.validate(moved(weeks)[:5]).passed
        shift = orders.drift(moved(weeks)).columns["placed"]
        assert (shift.drifted, shift.compared) == (True, "gaps and far dates")
        assert shift.change.startswith(f"dates {side}")


def test_the_decimal_mark_of_text(model):
    rows = data.customers(20, seed=1)
    commas = rows.assign(spend=rows.spend.astype(str).str.replace(".", ","))
    assert not model.validate(commas).passed
    for form in (commas, records(commas)):
        assert model.validate(form, decimal=",") == model.validate(rows)


def test_a_series_answers_after_its_context_and_a_morning_is_no_drift(series_bundle):
    model, rows = vaeserve.load(series_bundle), data.sensors(3, seed=1).astype({"flow": object})
    rows.loc[[4, 40], "flow"] = "broken"
    result = model.validate(rows, context=30)
    assert [a.row for a in result.alerts if a.kind == "unreadable"] == [10]
    assert result.rows == len(rows) - 30
    mornings = model.validate(data.sensors(1, seed=1)[:40])
    assert mornings.passed
    assert not mornings.notes


@pytest.mark.parametrize(
    ("rows", "alerts", "passes"), [(200, 120, False), (200, 80, True), (60, 40, True)]
)
def test_a_series_that_mostly_alerts_for_long_fails_however_little_training_tells(
    series_bundle, rows, alerts, passes
):
    bundle = read_bundle(series_bundle)
    baseline = bundle.manifest.baseline
    baseline = baseline.changed(stretches=baseline.stretches.changed(held_out=1))
    runtime = Runtime(replace(bundle, manifest=bundle.manifest.changed(baseline=baseline)))
    tally = Tally(runtime, 0.01, lowest=0.005, rows=rows, within_level=alerts)
    tally.present.update(runtime.schema.names)
    assert Verdict(tally).result([]).passed == passes


def test_pictures_are_judged_by_their_rate_of_alerts(image_bundle):
    model, noise = vaeserve.load(image_bundle), np.random.default_rng(0).random((30, 10, 12))
    assert model.validate(data.blobs(30, seed=1)).passed
    result = model.validate(noise, level=0.05)
    assert (result.passed, result.alerting_rows, result.alerts[0].column) == (False, 30, None)


@pytest.mark.parametrize("folder", ["format1/table", "format2/table"])
def test_older_bundles(folder):
    model, rows = vaeserve.load(FIXTURES / folder), pd.read_csv(FIXTURES / "table.csv")[:40]
    assert model.validate(rows).passed
    result = model.validate(rows.assign(spend=rows.spend + 9000), level=0.1)
    assert (result.passed, result.alerts[0].column) == (False, "spend")
