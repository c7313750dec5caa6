import threading
from contextlib import ExitStack

import pytest

from tests.support import data
from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    answer,
    connect,
    metric,
    overloaded,
    post_head,
)
from vaeserve_service.routes import inference

PNG = {"Content-Type": "image/png"}


def test_pictures_that_wait_to_be_decoded_are_bounded_too(image_bundle, monkeypatch):
    gate, decoded = threading.Event(), []

    def decode(body, schema):
        decoded.append(body)
        gate.wait(60)
        return data.blobs(1)[0]

    monkeypatch.setattr(inference, "decode_picture", decode)
    monkeypatch.setattr(inference, "decoded_bytes", lambda body, schema: 1)
    with serving_in_thread(image_bundle, max_queue=3) as (http, service):
        with ExitStack() as stack:
            for _ in range(3):
                connection = stack.enter_context(connect(http))
                connection.sendall(post_head("/elbo", 1, "Content-Type: image/png") + b"p")
            wait_for(lambda: service.codec.depth == 3)
            overloaded(http.post("/elbo", content=b"p", headers=PNG))
        for _ in range(3):  # turns of the event loop, in which it sees the callers leave
            answer(http.get("/healthz"))
        gate.set()
        wait_for(lambda: settled(service))
        assert (len(decoded), metric(http, "batch_rows_count")) == (1, 0)


@pytest.mark.parametrize("size", [2**20, 2**28])
def test_a_huge_picture_holds_its_memory_and_no_other_pictures_thread(
    image_bundle, monkeypatch, callers, size
):
    gate = threading.Event()

    def decode(body, schema):
        assert body != b"huge" or gate.wait(60)
        return data.blobs(1)[0]

    monkeypatch.setattr(inference, "decode_picture", decode)
    monkeypatch.setattr(inference, "decoded_bytes", lambda body, schema: size * (body == b"huge"))
    with serving_in_thread(image_bundle, max_bytes_in_flight=size) as (http, _):
        first = callers.submit(http.post, "/elbo", content=b"huge", headers=PNG)
        wait_for(lambda: metric(http, "bytes_in_flight") > size)
        assert "bytes" in overloaded(http.post("/elbo", content=b"huge", headers=PNG))
        answer(http.post("/elbo", content=b"small", headers=PNG))
        gate.set()
        answer(first.result())
