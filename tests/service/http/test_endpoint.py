import time
from http.client import HTTPResponse

from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    connect,
    metric,
    read_to_end,
)


def test_a_reply_is_not_finished_for_a_caller_that_left(image_bundle):
    with serving_in_thread(image_bundle) as (http, service):
        with connect(http) as connection:
            connection.sendall(b"GET /sample?n=20000 HTTP/1.1\r\nHost: test\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: settled(service))
        assert metric(http, "requests_total", route="/sample", status="499") == 1


def test_a_request_id_is_kept_if_it_is_plain_and_made_otherwise(numeric):
    def id_for(given):
        return numeric.get("/healthz", headers={"X-Request-Id": given}).headers["x-request-id"]

    assert id_for("trace-1") == "trace-1"
    made = {id_for(given) for given in ("", "<b>", "a" * 200)}
    assert [len(request_id) for request_id in made] == [16] * 3


def test_a_slow_reader_gets_its_whole_reply(image_bundle):
    """It takes longer over each megabyte than a stall may last, and never stalls."""
    with serving_in_thread(image_bundle, stall_seconds=0.6) as (http, _), connect(http) as slow:
        slow.sendall(
            b"GET /sample?n=14000 HTTP/1.1\r\nHost: test\r\nAccept: application/x-npz\r\n\r\n"
        )
        with HTTPResponse(slow) as reply:
            reply.begin()
            for _ in range(40):
                assert reply.read(2**16)
                time.sleep(0.05)
            assert len(reply.read()) > 4e6  # it raises if the last chunk never comes


def test_http_1_0_gets_a_length_and_no_chunks(numeric):
    with connect(numeric) as connection:
        connection.sendall(b"GET /sample?n=10000&seed=1 HTTP/1.0\r\n\r\n")
        head, _, body = read_to_end(connection).partition(b"\r\n\r\n")
    assert b"content-length: %d" % len(body) in head
    assert body == numeric.get("/sample?n=10000&seed=1").content
