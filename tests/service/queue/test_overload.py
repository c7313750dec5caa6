"""The queue as callers meet it over HTTP."""

import json

from tests.support import data
from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    ONE,
    answer,
    assert_same,
    connect,
    held,
    metric,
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
            accepted += [callers.submit(http.post, "/elbo", json=ONE) for _ in range(3)]
            wait_for(lambda: service.scheduler.depth == 4)
            assert "overloaded" in overloaded(http.post("/elbo", json=ONE))
            assert http.get("/healthz").status_code == 200
            assert metric(http, "queue_depth") == 4
        assert [call.result().status_code for call in accepted] == [200] * 4
        assert metric(http, "batch_rows_count") == 2
        wait_for(lambda: settled(service))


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
