"""Full queues, callers that leave or stall, and health."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support import data
from tests.support.servers import serving_in_thread, wait_for
from tests.support.wire import (
    NPY,
    answer,
    assert_same,
    connect,
    held,
    metric,
    npy,
    post_head,
    read_to_end,
    refusal,
)
from vaeserve_service.routes import inference

ROWS = data.measurements(5000, seed=1)
ONE = {"x": ROWS[:1].tolist()}
PNG = {"Content-Type": "image/png"}


@pytest.fixture
def callers():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def settled(service):
    return not (service.memory.held or service.scheduler.depth or service.codec_thread.depth)


def overloaded(response):
    assert response.headers["retry-after"] == "1"
    return refusal(response, 503)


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


def test_bytes_in_flight_are_bounded_and_given_back(numeric_bundle):
    body = npy(ROWS)
    with serving_in_thread(numeric_bundle, max_bytes_in_flight=300_000) as (http, service):
        with connect(http) as connection:
            connection.sendall(post_head("/encode", len(body)) + body[:200_000])
            wait_for(lambda: metric(http, "bytes_in_flight") == 200_000)
            for content in (body, iter([body])):
                assert "bytes" in overloaded(http.post("/encode", content=content, headers=NPY))
            assert "bytes" in overloaded(http.get("/sample?n=5000"))
            answer(http.post("/elbo", json=ONE))
        wait_for(lambda: settled(service))
        # Alone, a request may take more than the bound.
        answer(http.post("/elbo?per_feature=true&samples=1", content=body, headers=NPY))
        refusal(http.post("/elbo", content=body[:-1], headers=NPY), 400)
        wait_for(lambda: settled(service))


def test_pictures_that_wait_to_be_decoded_are_bounded_too(image_bundle, monkeypatch):
    gate, decoded = threading.Event(), []

    def decode(body, schema):
        decoded.append(body)
        gate.wait(60)
        return data.blobs(1)[0]

    monkeypatch.setattr(inference, "decode_picture", decode)
    with serving_in_thread(image_bundle, max_queue=3) as (http, service):
        with ExitStack() as stack:
            for _ in range(3):
                connection = stack.enter_context(connect(http))
                connection.sendall(post_head("/elbo", 1, "Content-Type: image/png") + b"p")
            wait_for(lambda: service.codec_thread.depth == 3)
            overloaded(http.post("/elbo", content=b"p", headers=PNG))
        for _ in range(3):  # turns of the event loop, in which it sees the callers leave
            answer(http.get("/healthz"))
        gate.set()
        wait_for(lambda: settled(service))
        assert (len(decoded), metric(http, "batch_rows_count")) == (1, 0)


def test_a_stalled_upload_is_408(numeric_bundle):
    with (
        serving_in_thread(numeric_bundle, stall_seconds=0.2) as (http, service),
        connect(http) as connection,
    ):
        connection.sendall(post_head("/elbo", 100) + b'{"x"')
        reply = read_to_end(connection)
        assert reply.startswith(b"HTTP/1.1 408")
        assert b"stalled" in reply
        wait_for(lambda: settled(service))


def test_a_reply_is_not_finished_for_a_caller_that_left(image_bundle):
    with serving_in_thread(image_bundle) as (http, service):
        with connect(http) as connection:
            connection.sendall(b"GET /sample?n=20000 HTTP/1.1\r\nHost: test\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: settled(service))
        assert metric(http, "requests_total", route="/sample", status="499") == 1


def test_health_fails_while_inference_is_stuck(numeric_bundle, callers):
    with serving_in_thread(numeric_bundle, stuck_seconds=0.1) as (http, service):
        with held(service):
            stuck = callers.submit(http.post, "/elbo", json=ONE)
            wait_for(lambda: http.get("/healthz").status_code == 503)
            assert "stuck" in refusal(http.get("/readyz"), 503)
            assert "stuck" in overloaded(http.post("/elbo", json=ONE))
        answer(stuck.result())
        answer(http.get("/healthz"))


def test_health_fails_while_inference_does_and_recovers_without_traffic(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, service):
        session = service.runtime.sessions["score"]
        session.run = None
        assert "inference failed" in refusal(http.post("/elbo", json=ONE), 503)
        assert "failing" in refusal(http.get("/healthz"), 503)
        del session.run
        wait_for(lambda: http.get("/healthz").status_code == 200)


def test_health_fails_once_the_scheduler_is_dead(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, service):
        scheduler = service._tasks[0]
        scheduler.get_loop().call_soon_threadsafe(scheduler.cancel)
        wait_for(scheduler.done)
        assert "not running" in refusal(http.get("/healthz"), 503)
