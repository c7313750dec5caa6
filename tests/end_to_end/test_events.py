"""Events, through Python, the service, the client and the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import answer, refusal
from vaeserve._cli import streaming

FAULTS = {  # by the first row: the pump, the column and the last row
    60: ("east", "flow", 60),
    66: ("east", "heat", 66),  # within the alerts of the spike before it
    101: ("west", "heat", 131),
    200: ("east", "flow", 204),
}


@pytest.fixture(scope="module")
def model(series_bundle):
    return vaeserve.load(series_bundle)


@pytest.fixture(scope="module")
def http(series_bundle):
    with serving_in_thread(series_bundle) as (http, _):
        yield http


@pytest.fixture(scope="module")
def rows():
    rows = data.sensors(3, seed=1, start="2031-05-01")
    for first, (_, column, last) in FAULTS.items():
        rows.loc[first:last:2, column] += 5
    return rows.assign(time=rows.time.str.replace(" ", "T").str[:-3])  # not as in training


@pytest.fixture(scope="module")
def events(model, rows):
    return model.events(rows)


def assert_same(frame, events):
    expected = events.to_frame()
    pd.testing.assert_frame_equal(frame, expected[frame.columns], rtol=1e-4, check_dtype=False)


def test_each_fault_of_each_column_is_one_event_with_its_own_times(model, rows, events):
    found = {event.start_row: event for event in events if event.anomaly_score > 4}
    assert {at: (own.series, own.column, own.end_row) for at, own in found.items()} == FAULTS
    for first, event in found.items():
        assert first <= event.peak_row <= event.end_row
        assert event.alerts == 1 + (event.end_row - first) // 2
        places = [first, event.peak_row, event.end_row]
        assert [event.start, event.peak, event["end"]] == rows.time[places].tolist()
        assert event.column in event.reason
    p_values = model.elbo(rows).p_value
    assert (events.rows, events.alerting_rows) == (len(rows), np.sum(p_values <= 0.01))
    assert all(own.p_value <= 0.01 and p_values[own.peak_row] <= 0.01 for own in events)


def test_a_stuck_sensor_is_an_event_until_it_moves_again(model):
    rows = data.sensors(3, seed=1)
    rows.loc[200:230:2, "flow"] = rows.flow[200]
    stuck = max(model.events(rows), key=lambda event: event.alerts)
    assert (stuck.series, stuck.column, stuck.end_row) == ("east", "flow", 230)
    assert 200 < stuck.start_row < 220


def test_the_service_and_a_client_in_pieces_agree_in_any_order(series_bundle, http, rows, events):
    shuffled = rows.sample(frac=1, random_state=0)
    reply = answer(http.post("/events", json={"x": rows.to_dict("records")}))
    assert "events" in answer(http.get("/model"))["operations"]
    assert "/events" in answer(http.get("/openapi.json"))["paths"]
    assert_same(pd.DataFrame(reply["events"]), events)
    with (
        serving_in_thread(series_bundle, max_work=50_000) as (http, _),
        vaeserve.Client(str(http.base_url), trust_env=False) as client,
    ):
        frame = client.events(shuffled).to_frame()
        # Rows that do not alert are not charged for an explanation.
        assert answer(http.post("/events", json={"x": rows[:58].to_dict("records")}))["rows"] == 58
        too_many = http.post("/events", json={"x": rows.to_dict("records")})
        assert f"{events.alerting_rows} of the rows alert" in refusal(too_many, 422)
    for name in ("start_row", "peak_row", "end_row"):
        frame[name] = shuffled.index[frame[name]]
    assert_same(frame, events)


def test_context_gets_no_events_and_changes_none_of_the_others(model, rows, events):
    later = model.events(rows[:160], context=95)
    assert later.rows == 65
    within = events.to_frame().query("95 <= start_row < 160").reset_index(drop=True)
    pd.testing.assert_frame_equal(later.to_frame(), within, rtol=1e-4)


def test_the_command_line_agrees_in_any_chunks(run, series_bundle, rows, events, monkeypatch):
    rows.to_csv("rows.csv", index=False)
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 37)
    run("score", series_bundle, "rows.csv", "--events", "-o", "events.csv")
    lines = pd.read_csv("events.csv")
    assert lines.pop("columns").equals(lines.column)
    assert_same(lines, events)


@pytest.mark.parametrize(
    ("name", "given"),
    [(10**30, str(10**30)), ("\ud800", "?"), (None, None)],
    ids=["huge", "broken", "gap"],
)
def test_any_name_of_a_series_comes_back(http, rows, name, given):
    records = [record | {"pump": name} for record in rows[40:62:2].to_dict("records")]
    reply = answer(http.post("/events", content=json.dumps({"x": records})))
    assert {event["series"] for event in reply["events"]} == {given}


def test_an_array_gets_its_labels_and_times_written_out(model, rows):
    seconds = pd.to_datetime(rows.time).astype("datetime64[s]").astype(int)
    matrix = rows.assign(time=seconds, pump=rows.pump == "west")[40:64].to_numpy(float)
    event = model.events(matrix)[-1]
    assert (event.series, event.start) == ("east", "2031-05-01 15:00:00")


def test_quiet_rows_have_no_events_and_a_level_out_of_reach_is_raised(model, rows):
    with pytest.warns(vaeserve.DataWarning, match="never below"):
        quiet = model.events(rows[20:58], level=1e-9)
    assert not quiet
    assert quiet.level == model.elbo(rows).p_value.min()
    assert {"series", "column", "start", "peak", "end"} < set(quiet.to_frame())


def test_an_alert_needs_its_time(model, rows):
    with pytest.raises(vaeserve.InputError, match="row 60: it alerts, and an event needs its time"):
        model.events(rows[:62].assign(time=rows.time.where(rows.index != 60)))


def test_a_table_has_no_events(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, _):
        assert "events" not in answer(http.get("/model"))["operations"]
        assert "/events" not in answer(http.get("/openapi.json"))["paths"]
        assert "is for a model of a series" in refusal(http.post("/events", json={}), 422)
    with pytest.raises(vaeserve.InputError, match="is for a model of a series"):
        vaeserve.load(numeric_bundle).events(data.measurements(5))
