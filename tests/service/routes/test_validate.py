"""POST /validate and the clients give what a model in process gives."""

import asyncio
from dataclasses import asdict

import pytest

import vaeserve
from tests.support import data
from tests.support.batches import records, spoilt
from tests.support.servers import serving_in_thread, settled, wait_for
from vaeserve_service.formats import json_bodies, json_pieces


@pytest.fixture(scope="module")
def expected(table_bundle):
    return vaeserve.load(table_bundle).validate(spoilt(), level=0.05)


def test_json_whole_or_read_in_pieces(table, expected, monkeypatch):
    body = {"x": records(spoilt()), "level": 0.05}
    assert table.post("/validate", json=body).json() == asdict(expected)
    monkeypatch.setattr(json_bodies, "LARGEST_WHOLE", 100)
    monkeypatch.setattr(json_pieces, "BLOCK", 1000)
    assert table.post("/validate", json=body).json() == asdict(expected)


def test_the_decimal_mark_may_stand_beside_the_rows(table):
    [row] = records(data.customers(1, seed=1).assign(spend="20,5"))
    for options, passed in (({}, False), ({"decimal": ","}, True)):
        assert table.post("/validate", json={"x": [row], **options}).json()["passed"] is passed


def test_clients_join_their_pieces(table_bundle, expected):
    async def awaited(url):
        async with vaeserve.AsyncClient(url, trust_env=False) as client:
            return await client.validate(records(spoilt()), level=0.05)

    with serving_in_thread(table_bundle, max_rows=16, threads=1) as (http, _):
        with vaeserve.Client(str(http.base_url), trust_env=False) as client:
            assert client.validate(spoilt(), level=0.05) == expected
        assert asyncio.run(awaited(str(http.base_url))) == expected


def test_limits_cut_the_reasons_short_but_never_change_the_verdict(table_bundle, expected):
    limits = {"max_work": 2000, "max_reply_values": 2500, "max_body_bytes": 2**14}
    with serving_in_thread(table_bundle, threads=1, **limits) as (http, service):
        result = http.post("/validate?level=0.05", json={"x": records(spoilt())}).json()
        assert (result["passed"], result["alerting_rows"]) == (False, expected.alerting_rows)
        assert "past the service's limit of work" in result["notes"][-1]
        assert any("age is 400" in alert["reason"] for alert in result["alerts"])
        blank = dict.fromkeys(spoilt())
        for rows, words in (
            ([blank] * 20, "limit of 50 alerts"),
            ([{}] * 2000, "rows; send fewer"),
        ):
            reply = http.post("/validate", json={"x": rows})
            assert (reply.status_code, words in reply.json()["detail"]) == (422, True)
        wait_for(lambda: settled(service))
