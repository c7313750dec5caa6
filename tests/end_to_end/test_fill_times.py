"""Absent steps of a series, restored through Python, the service and the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import answer, refusal
from vaeserve._api.training import read_for_training
from vaeserve._cli import filling, streaming

pytestmark = pytest.mark.filterwarnings("ignore:column 'pump' has a label")

WHOLE = data.sensors(2, seed=1, start="2031-05-01").replace({"pump": {"west": "new"}})
WHOLE = WHOLE.sort_values("pump", kind="stable", ignore_index=True)
LOST = [5, *range(20, 50), *range(110, 115)]
GIVEN = WHOLE.drop(LOST)


@pytest.fixture(scope="module")
def model(series_bundle):
    return vaeserve.load(series_bundle)


@pytest.fixture(scope="module")
def expected(model):
    """The fills of rows that are there, but blank."""
    blank = WHOLE.copy()
    blank.loc[LOST, ["flow", "heat"]] = np.nan
    return model.impute(blank)


def test_frames_get_the_added_rows(model, expected):
    result = model.impute(GIVEN.assign(note="kept"), fill_times=True)
    assert result.x.tolist() == expected.x.tolist()
    frame = result.to_frame()
    assert np.flatnonzero(frame.pop("note").isna()).tolist() == LOST
    pd.testing.assert_frame_equal(frame, expected.to_frame())
    polars = model.impute(pl.DataFrame(GIVEN.to_dict("list")), fill_times=True, draws=2).to_frame()
    assert polars["time"].to_list() == WHOLE.time.repeat(2).tolist()
    later = model.impute(GIVEN, fill_times=True, context=19)
    assert later.x.tolist() == expected.x[20:].tolist()


def test_the_time_may_be_the_index_of_a_frame(model, expected):
    levels = ["pump", "time"]
    indexed = GIVEN.set_index(levels)
    frame = model.impute(indexed, fill_times=True).to_frame()
    pd.testing.assert_frame_equal(frame, expected.to_frame().set_index(levels))
    assert model.impute(indexed, draws=2).to_frame().index.names == [*levels, "draw"]
    scores = model.elbo(indexed).to_frame()
    assert scores.index.equals(indexed.index)
    assert scores.elbo.tolist() == model.elbo(GIVEN).elbo.tolist()
    _, table = read_for_training(indexed, {"time": "time", "series": "pump"})
    assert set(table.columns) == set(GIVEN)


def test_a_frame_may_lack_its_times(model):
    with pytest.warns(vaeserve.DataWarning, match="no column 'time'"):
        frame = model.impute(GIVEN.drop(columns="time")).to_frame()
    pd.testing.assert_frame_equal(frame, GIVEN.drop(columns="time"))


def test_the_command_adds_them_in_any_chunks(run, series_bundle, expected, monkeypatch):
    GIVEN.assign(note="kept").to_csv("rows.csv", index=False)
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 19)
    monkeypatch.setattr(filling, "CHUNK_VALUES", 4 * 11)
    run("impute", series_bundle, "rows.csv", "--fill-times", "-o", "filled.csv")
    frame = pd.read_csv("filled.csv")
    assert np.flatnonzero(frame.pop("note").isna()).tolist() == LOST
    pd.testing.assert_frame_equal(frame, expected.to_frame(), check_dtype=False)


def test_the_service_replies_with_more_rows_than_it_got(series_bundle, model, expected):
    body = {"x": json.loads(GIVEN.to_json(orient="records"))}
    with serving_in_thread(series_bundle, max_rows=200) as (http, _):
        assert answer(http.post("/impute?fill_times=true", json=body))["x"] == expected.x.tolist()

        tensor = {"name": "x", "datatype": "FP64", "shape": [2, 4]}
        tensor["data"] = [0, 0, 0.5, 50, 4 * 1800, 0, 0.5, 50]
        message = {"inputs": [tensor], "parameters": {"fill_times": True}}
        [output] = answer(http.post("/v2/models/impute/infer", json=message))["outputs"]
        assert output["data"][::4] == [1800 * step for step in range(5)]

        body["x"][-1]["time"] = "2031-06-01 00:00"
        assert "limit of 44 " in refusal(http.post("/impute?fill_times=true", json=body), 422)

        with vaeserve.Client(str(http.base_url), trust_env=False) as client:
            assert client.impute(GIVEN, fill_times=True).x.tolist() == expected.x.tolist()
            far = pd.concat([GIVEN, pd.DataFrame(body["x"][-1:])])  # which takes several requests
            served, own = (each.impute(far, fill_times=True, draws=2).x for each in (client, model))
            assert served.tolist() == own.tolist()


def test_a_table_has_no_steps_to_add(numeric_bundle):
    with pytest.raises(vaeserve.InputError, match="'fill_times' is for a model of a series"):
        vaeserve.load(numeric_bundle).impute(data.measurements(5), fill_times=True)
