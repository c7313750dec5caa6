"""Bodies, raw sockets and a gate on inference, for tests of the service."""

import io
import socket
import threading
from contextlib import contextmanager

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

NPY = {"Content-Type": "application/x-npy"}
NPZ = {"Accept": "application/x-npz"}
KEY = "open-sesame"
BEARER = {"Authorization": f"Bearer {KEY}"}

ONE = {"x": [[0.123456] * 6]}  # a row for the numeric bundle
CUSTOMER = {
    "plan": "plus",
    "region": "north",
    "active": 1,
    "balance": 120.55,
    "spend": 31.2,
    "age": 47,
    "visits": 2,
    "refund": 0,
    "version": 3.5,
}


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


def npz(response):
    assert response.status_code == 200, response.text
    with np.load(io.BytesIO(response.content)) as arrays:
        return dict(arrays)


def answer(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status):
    """The detail of a well-formed problem document."""
    assert response.status_code == status, response.text[:300]
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem.keys() == {"type", "title", "status", "detail"}
    assert problem["status"] == status
    assert len(problem["detail"]) < 300
    return problem["detail"]


def overloaded(response):
    assert response.headers["retry-after"] == "1"
    return refusal(response, 503)


def assert_same(first, second):
    """Two replies agree to float32 rounding."""
    assert first.keys() == second.keys()
    for name in first.keys() - {"columns"}:
        np.testing.assert_allclose(first[name], second[name], rtol=1e-4, atol=1e-3, err_msg=name)


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def metric(http, name, **labels):
    named = (sample for sample in samples(http) if sample.name == f"vaeserve_{name}")
    return sum(sample.value for sample in named if labels.items() <= sample.labels.items())


def connect(http):
    """A bare socket to the client's server, whose small window soon fills if it is not read."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect((http.base_url.host, http.base_url.port))
    return connection


def post_head(path, length, *headers):
    lines = [f"POST {path} HTTP/1.1", "Host: test", f"Content-Length: {length}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def read_to_end(connection):
    pieces = []
    try:
        while piece := connection.recv(2**16):
            pieces.append(piece)
    except ConnectionResetError:
        pass
    return b"".join(pieces)


@contextmanager
def held(service):
    """Inference waits in its thread until the block ends. Gives the rows of each run of /elbo."""
    runtime, gate, runs = service.lone.loaded.runtime, threading.Event(), []
    session = runtime.sessions["elbo"]
    run = session.run

    def gated(inputs):
        runs.append(len(inputs["x"]))
        gate.wait(60)
        return run(inputs)

    session.run, runtime.seconds_per_draw = gated, 0.01  # too slow to run on the event loop
    try:
        yield runs
    finally:
        gate.set()
        del session.run
