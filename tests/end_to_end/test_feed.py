"""`history`, and a live feed: one reading at a time gets the scores of the whole file."""

import asyncio
import shutil
import warnings
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.marks import long
from tests.support.servers import serving_in_thread
from tests.support.wire import answer
from vaeserve._api.recent import Recent

ROWS = data.sensors(1, seed=1)[:70].drop(index=[20, 22, 24])  # east misses three steps
RECORDS = ROWS.to_dict("records")
RELEASED = Path(__file__).parents[1] / "release/fixtures"


@pytest.fixture(scope="module")
def model(series_bundle):
    return vaeserve.load(series_bundle)


@pytest.fixture(scope="module")
def http(series_bundle):
    with serving_in_thread(series_bundle) as (http, _):
        yield http


def assert_same(fed, whole, rows=slice(None)):
    for name, slack in {"history": 0, "elbo": 1e-3, "anomaly_score": 1e-3}.items():
        each = np.concatenate([getattr(own, name) for own in fed])
        np.testing.assert_allclose(each, getattr(whole, name)[rows], atol=slack, rtol=1e-5)


def test_history_counts_the_earlier_steps_that_have_a_row(model, http, run, series_bundle):
    times, span = pd.to_datetime(ROWS.time), 12 * pd.Timedelta("30min")
    expected = [
        ((ROWS.pump == pump) & (times < time) & (times > time - span)).sum()
        for time, pump in zip(times, ROWS.pump, strict=True)
    ]
    assert {0, 8, 11} < set(expected)
    assert model.elbo(ROWS[::-1]).to_frame().history.tolist() == expected[::-1]
    assert answer(http.post("/elbo?context=5", json={"x": RECORDS}))["history"] == expected[5:]
    promised = answer(http.get("/v2/models/elbo"))["outputs"]
    assert {"name": "history", "datatype": "INT32", "shape": [-1]} in promised
    ROWS.to_csv("rows.csv", index=False)
    run("score", series_bundle, "rows.csv", "--top", 60, "-o", "top.csv")
    top = pd.read_csv("top.csv")
    assert top.history.tolist() == [expected[row - 1] for row in top.row]


@pytest.mark.parametrize(("rows", "context"), [([40], 0), ([40, 41], 0), ([1, 3, 40], 2)])
def test_readings_without_their_history_are_warned_of(model, http, rows, context):
    with vaeserve.Client(str(http.base_url), trust_env=False) as client:
        for either in (model, client):
            with pytest.warns(vaeserve.DataWarning, match="none of the 11 steps before them"):
                scores = either.elbo(ROWS.loc[rows], context=context)
            assert not scores.history.any()


def test_a_feed_gives_the_whole_files_scores_however_a_reading_comes(model):
    feed, reused, fed = model.feed(), {}, []
    for place, record in enumerate(RECORDS):
        reused |= record | {"pump": record["pump"].upper(), "remark": "unused"}
        forms = reused, ROWS.iloc[place], ROWS.iloc[[place]], list(record.values())
        fed.append(feed.elbo((*forms, next(ROWS[place:].itertuples()))[place % 5]))
    assert_same(fed, model.elbo(ROWS))


def test_a_feed_starts_from_past_rows_in_any_order(model):
    past = ROWS[:60].assign(time=pd.to_datetime(ROWS.time)).sample(frac=1, random_state=0)
    feed = model.feed(past)
    fed = [feed.elbo(record, explain=True) for record in RECORDS[60:]]
    assert_same(fed, whole := model.elbo(ROWS, explain=True), slice(60, None))
    assert fed[-1].reason[0] == whole.reason[-1]
    with pytest.raises(vaeserve.InputError, match="`past`, row 1, column 'flow'"):
        model.feed([RECORDS[0], RECORDS[1] | {"flow": "?!"}]).elbo(RECORDS[2])


def test_late_and_repeated_readings_count_as_in_a_file_and_refused_ones_do_not(model):
    feed = model.feed(RECORDS[:41] + RECORDS[42:60])
    for bad in ({"flow": "?!"}, {"time": "soon"}):
        with pytest.raises(vaeserve.InputError):
            feed.elbo(RECORDS[60] | bad)
    order = [41, 60, 60, 61, 62]
    fed = [feed.elbo(RECORDS[place]) for place in order]
    assert_same(fed, model.elbo(RECORDS[:61] + RECORDS[60:]), [41, 60, 61, 62, 63])


def test_a_feed_goes_on_after_its_clock_is_set_back(model):
    feed = model.feed(data.sensors(1, start="2031-01-01"))
    assert_same([feed.elbo(record) for record in RECORDS[:12]], model.elbo(ROWS), slice(12))


def test_a_reading_whose_request_failed_counts_once_with_or_without_a_retry(model, http):
    failing = []

    def fail(request):
        if failing and failing.pop():
            raise httpx.ConnectError("the network is down")

    hooks = {"request": [fail]}
    with vaeserve.Client(str(http.base_url), trust_env=False, event_hooks=hooks) as client:
        feed = client.feed(RECORDS[:50])
        fed = [feed.elbo(RECORDS[50])]
        for place in (51, 52):
            failing.append(True)
            with pytest.raises(vaeserve.ServiceError):
                feed.elbo(RECORDS[place])
        with pytest.raises(vaeserve.RejectedError):
            feed.elbo(RECORDS[53] | {"flow": 0}, samples=10**6)
        fed += [feed.elbo(RECORDS[place]) for place in (51, 53, 54)]
    assert_same(fed, model.elbo(ROWS), [50, 51, 53, 54])


def test_readings_that_are_awaited_together_keep_their_order(model, http):
    async def fed():
        async with vaeserve.AsyncClient(str(http.base_url), trust_env=False) as client:
            return await asyncio.gather(*map(client.feed().elbo, RECORDS[:20]))

    assert_same(asyncio.run(fed()), model.elbo(ROWS), slice(20))


def test_a_feed_keeps_few_rows_of_few_series(model):
    recent = Recent(model._runtime.schema, most_series=2)
    for record in data.sensors(2).to_dict("records"):
        recent.add(recent.read(record))
    assert [len(own) for own in recent._series.values()] == [24, 24]

    feed = model.feed(RECORDS[:60], most_series=2)
    assert feed.elbo(RECORDS[61]).history == 11
    with warnings.catch_warnings(record=True, action="always") as said:
        new = [feed.elbo(RECORDS[place] | {"pump": "north"}) for place in (60, 62)]
        kept, forgotten = feed.elbo(RECORDS[63]), feed.elbo(RECORDS[62])
    assert [own.history[0] for own in (*new, kept, forgotten)] == [0, 1, 11, 0]
    assert sum("never saw" in str(own.message) for own in said) == 1
    assert "raise most_series" in str(said[0].message)


def test_a_feed_is_only_for_a_series(numeric_bundle):
    with pytest.raises(vaeserve.InputError, match="a feed is for a model of a series"):
        vaeserve.load(numeric_bundle).feed().elbo([0.0] * 6)


@long
def test_a_feed_keeps_its_readings_when_the_model_is_replaced(model, series_bundle, tmp_path):
    """The two models differ in their columns, their steps and their windows."""
    released = RELEASED / "format2/series"
    rows = data.sensors(1)[::4].assign(level=lambda rows: rows.flow)
    records, served = rows.to_dict("records"), "/models/older"

    def route(request):
        request.url = request.url.copy_with(path=served + request.url.path)

    older = shutil.copytree(released, tmp_path / "older")
    with (
        serving_in_thread([series_bundle, older]) as (http, _),
        vaeserve.Client(str(http.base_url), trust_env=False, event_hooks={"request": [route]}) as c,
    ):
        feed = c.feed()
        fed = [feed.elbo(record) for record in records[:20]]
        assert_same(fed, vaeserve.load(released).elbo(rows), slice(20))
        served = f"/models/{series_bundle.name}"
        assert_same([feed.elbo(own) for own in records[20:]], model.elbo(rows), slice(20, None))
