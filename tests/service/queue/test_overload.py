"""The queue as callers meet it over HTTP."""

import json

import pytest

from tests.support import data
from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    NPY,
    ONE,
    answer,
    assert_same,
    connect,
    held,
    metric,
    npy,
    overloaded,
    post_head,
)

ROWS = data.measurements(5000, seed=1)


def test_concurrent_replies_equal_lone_ones_among_bad_requests(numeric, callers):
    def ask(number):
        rows = ROWS[number : number + 1 + number % 7 + 400 * (number % 20 == 0)].tolist()
        rows[-1][0] = {3: "bad", 6: 3e38}.get(number % 10, 0)
        route = ("/elbo", "/elbo?seed=1", "/encode", "/elbo?samples=3")[number % 4]
        return numeric.post(route, json={"x": rows})

    together = list(callers.map(ask, range(100)))
    assert {response.status_code for response in together} == {200, 422}
    for number, response in enumerate(together):
        alone = ask(number)
        assert response.status_code == alone.status_code
        if alone.is_success:
            assert_same(response.json(), alone.json())


def test_a_full_queue_refuses_and_health_is_still_answered(numeric_bundle, callers):
    with serving_in_thread(numeric_bundle, max_queue=4) as (http, service):
        with held(service) as runs:
            accepted = [callers.submit(http.post, "/elbo", json=ONE)]
            wait_for(lambda: runs)
            accepted += [callers.submit(http.post, "/elbo", json=ONE) for _ in range(2)]
            wait_for(lambda: service.scheduler.depth == 3)
            assert "overloaded" in overloaded(http.post("/elbo", json=ONE))
            accepted += [callers.submit(http.post, "/encode", json=ONE)]  # it takes the last place
            wait_for(lambda: service.scheduler.depth == 4)
            assert "overloaded" in overloaded(http.get("/sample"))
            assert http.get("/healthz").status_code == 200
            assert metric(http, "queue_depth") == 4
        assert [call.result().status_code for call in accepted] == [200] * 4
        assert metric(http, "batch_rows_count") == 3
        wait_for(lambda: settled(service))


@pytest.mark.parametrize(
    ("trusted", "believed"), [("", False), ("10.0.0.0/8", False), ("10.1.1.1, 127.0.0.1", True)]
)
def test_only_a_trusted_proxy_tells_callers_apart(numeric_bundle, callers, trusted, believed):
    with serving_in_thread(numeric_bundle, max_queue=2, trusted_proxies=trusted) as (http, service):

        def send(address):
            headers = NPY | {"X-Forwarded-For": address}
            return callers.submit(http.post, "/elbo", content=npy(ROWS), headers=headers)

        with held(service) as runs:
            first = send("192.0.2.1")
            wait_for(lambda: runs)
            second = send("192.0.2.2")
            wait_for(lambda: second.done() or service.scheduler.depth == 2)
        answer(first.result())
        assert second.result().status_code == (200 if believed else 503)


def test_queued_work_is_dropped_when_its_caller_leaves(numeric_bundle, callers):
    body = json.dumps(ONE).encode()
    with serving_in_thread(numeric_bundle) as (http, service):
        with held(service) as runs:
            first = callers.submit(http.post, "/elbo", json=ONE)
            wait_for(lambda: runs)
            with connect(http) as connection:
                connection.sendall(post_head("/elbo", len(body)) + body)
                wait_for(lambda: service.scheduler.depth == 2)
            wait_for(lambda: metric(http, "requests_total", status="499"))
        answer(first.result())
        wait_for(lambda: settled(service))
        assert metric(http, "batch_rows_sum") == 1
