from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    connect,
    metric,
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
