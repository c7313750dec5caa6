"""The command line, `Model`, both clients and `Detector` agree on their shared operations."""

import asyncio
import json
from dataclasses import asdict
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from vaeserve.sklearn import Detector

ROWS = data.orders(60, seed=1)
CALLS = {
    "score": (["rows.csv", "--explain"], lambda model: model.elbo(ROWS, explain=True)),
    "encode": (["rows.csv"], lambda model: model.encode(ROWS)),
    "impute": (["rows.csv"], lambda model: model.impute(ROWS)),
    "sample": (
        ["-n", 30, "--seed", 1, "--given", "buyer=trade"],
        lambda model: model.sample(30, seed=1, given={"buyer": "trade"}),
    ),
    "drift": (["rows.csv", "--json"], lambda model: model.drift(ROWS)),
}


@pytest.fixture(scope="module")
def model(orders_bundle):
    return vaeserve.load(orders_bundle)


@pytest.fixture(scope="module")
def url(orders_bundle):
    with serving_in_thread(orders_bundle, max_rows=25) as (http, _):
        yield str(http.base_url)


def assert_alike(first, second):
    pd.testing.assert_frame_equal(first, second, check_dtype=False, rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize("command", CALLS)
def test_every_way_in_gives_the_models_own_answer(command, model, url, run, orders_bundle):
    flags, call = CALLS[command]
    expected = call(model).to_frame()

    async def awaited():
        async with vaeserve.AsyncClient(url, trust_env=False) as client:
            return await call(client)

    with vaeserve.Client(url, trust_env=False) as client:
        assert_alike(call(client).to_frame(), expected)
    assert_alike(asyncio.run(awaited()).to_frame(), expected)

    ROWS.to_csv("rows.csv", index=False)
    if command == "drift":
        assert json.loads(run(command, orders_bundle, *flags)[1].out) == asdict(call(model))
        return
    run(command, orders_bundle, *flags, "-o", "out.csv")
    written = pd.read_csv("out.csv")
    if command == "sample":
        written = written.assign(
            placed=pd.to_datetime(written.placed, dayfirst=True),
            packed=pd.to_datetime(written.packed),
        )
    if command in ("score", "encode"):
        assert written.pop("row").tolist() == list(range(1, len(expected) + 1))
    assert len(written.columns) >= 9
    assert_alike(written, expected[written.columns])


def test_the_detector_gives_them_too(model):
    with mock.patch("vaeserve.sklearn.train", return_value=model):
        detector = Detector().fit(ROWS)
    np.testing.assert_equal(detector.score_samples(ROWS), -model.elbo(ROWS).anomaly_score)
    np.testing.assert_equal(detector.transform(ROWS), model.encode(ROWS).mean)
