"""`vaeserve serve` as a process: signals, new bundles, workers and connections."""

import json
import os
import shutil
import signal
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.marks import long
from tests.support.servers import command, serving, wait_for
from tests.support.wire import answer, connect, metric, post_head, read_to_end, refusal
from vaeserve_model.bundle.folder import read_bundle, write_bundle

ONE = json.dumps({"x": [[0.5] * 6]}).encode()
FRESH = {"Connection": "close"}  # so that any worker may get the next request


@pytest.fixture
def folder(tmp_path, numeric_bundle):
    return shutil.copytree(numeric_bundle, tmp_path / "model")


def replace(folder, bundle):
    return write_bundle(folder, read_bundle(bundle)).id


@contextmanager
def load(http):
    """Counts (status, model, width of the sample) over requests made while the block runs."""
    seen, stop = Counter(), threading.Event()

    def call():
        for _ in range(10_000):
            response = http.get("/sample", headers=FRESH)
            width = len(response.json().get("x", [()])[0])
            seen[response.status_code, response.headers["x-model-id"], width] += 1
            if stop.wait(0.01):
                return

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call) for _ in range(3)]
        try:
            wait_for(lambda: seen)
            yield seen
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def refuses_connections(http):
    with socket.socket() as connection:
        return connection.connect_ex((http.base_url.host, http.base_url.port)) != 0


def test_sigterm_turns_unready_serves_on_and_finishes_what_it_accepted(numeric_bundle):
    with (
        serving(numeric_bundle, "--drain-seconds", 3, "--stall-seconds", 60) as server,
        connect(server.http) as accepted,
    ):
        http = server.http
        accepted.sendall(post_head("/elbo", len(ONE)) + ONE[:5])
        wait_for(lambda: metric(http, "bytes_in_flight"))
        server.process.terminate()
        wait_for(lambda: http.get("/readyz", headers=FRESH).status_code == 503)
        assert "shutting down" in refusal(http.get("/health"), 503)
        answer(http.get("/healthz"))
        answer(http.post("/elbo", content=ONE))
        wait_for(lambda: refuses_connections(http))
        accepted.sendall(ONE[5:])
        assert read_to_end(accepted).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        lines = [json.loads(line) for line in server.log_file.read_text().splitlines()]
        assert [line["event"] for line in lines] == ["ready", "stopped"]


@pytest.mark.parametrize("watch", [False, True])
def test_a_bad_bundle_is_refused_and_a_good_one_swapped_in_under_load(folder, image_bundle, watch):
    with serving(folder, *["--watch"] * watch) as server, load(server.http) as seen:

        def announce():
            if not watch:
                server.process.send_signal(signal.SIGHUP)

        old = answer(server.http.get("/model"))["id"]
        (folder / "score.onnx").write_bytes(b"cut short")
        announce()
        assert "damaged" in wait_for(lambda: server.events("reload refused"))[0]["cause"]
        assert answer(server.http.get("/model"))["id"] == old
        answer(server.http.post("/elbo", content=ONE))

        new = replace(folder, image_bundle)
        announce()
        wait_for(lambda: (200, new, 120) in seen)
        assert metric(server.http, "reloads_total", outcome="loaded") >= 1
        assert "/impute" not in answer(server.http.get("/openapi.json"))["paths"]
    assert seen.keys() == {(200, old, 6), (200, new, 120)}


def test_workers_share_metrics_reload_are_replaced_and_stop(folder, image_bundle):
    with serving(folder, "--workers", 2) as server:
        http = server.http
        wait_for(lambda: len(server.events("ready")) == 2)
        workers = [line["pid"] for line in server.events("ready")]
        with load(http) as seen:
            old, new = answer(http.get("/model"))["id"], replace(folder, image_bundle)
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: len(server.events("reloaded")) == 2 and (200, new, 120) in seen)
        assert seen.keys() == {(200, old, 6), (200, new, 120)}
        assert {line["pid"] for line in server.events("reloaded")} == set(workers)
        wait_for(lambda: metric(http, "reloads_total", outcome="loaded") == 2)
        wait_for(lambda: metric(http, "requests_total", route="/sample") == seen.total())

        os.kill(workers[0], signal.SIGKILL)
        wait_for(lambda: len(server.events("ready")) == 3)
        assert server.events("ready")[2]["model"] == new
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert len(server.events("stopped")) == 2


@long
def test_workers_stop_when_their_supervisor_is_killed(numeric_bundle):
    with serving(numeric_bundle, "--workers", 2) as server:
        wait_for(lambda: len(server.events("ready")) == 2)
        server.process.kill()
        wait_for(lambda: len(server.events("stopped")) == 2)


def test_a_shutdown_ends_at_its_deadline(numeric_bundle):
    with (
        serving(numeric_bundle, "--shutdown-seconds", 1, "--stall-seconds", 600) as server,
        connect(server.http) as stalled,
    ):
        stalled.sendall(post_head("/elbo", len(ONE)) + ONE[:5])
        wait_for(lambda: metric(server.http, "bytes_in_flight"))
        server.process.terminate()
        assert read_to_end(stalled).startswith(b"HTTP/1.1 503")
        assert server.process.wait(60) == 0


def test_a_port_in_use_is_one_line(numeric_bundle):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("serve", numeric_bundle, "--port", taken.getsockname()[1])
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert "change --host or --port" in line


@pytest.fixture(scope="module")
def server(image_bundle):
    with serving(image_bundle, "--stall-seconds", 1) as server:
        yield server


def test_callers_that_never_finish_a_request_are_hung_up_on(server):
    health = b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n"
    with (
        connect(server.http) as idle,
        connect(server.http) as silent,
        connect(server.http) as halting,
        connect(server.http) as halting_later,
    ):
        for connection in (idle, halting_later):
            connection.sendall(health)
            reply = b""
            while not reply.endswith(b"}"):
                reply += connection.recv(1000)
        for connection in (halting, halting_later):
            connection.sendall(health[:-2])
        for connection in (silent, halting, halting_later):
            assert read_to_end(connection) == b""
        idle.sendall(health)
        assert idle.recv(12) == b"HTTP/1.1 200"


def test_endless_headers_are_refused(server):
    with connect(server.http) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nPadding: ".ljust(2**20 + 1, b"a"))
        assert b"headers are too long" in read_to_end(connection)


def test_an_offer_of_http2_is_declined_and_the_body_read(server):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AA"}
    body = {"z": [[0] * 4]}
    expected = answer(server.http.post("/decode", json=body))
    assert answer(server.http.post("/decode", json=body, headers=offer)) == expected


def test_a_reply_that_is_never_read_cannot_hold_up_the_stop(image_bundle):
    with serving(image_bundle, "--stall-seconds", 0.5) as server, connect(server.http) as caller:
        caller.sendall(b"GET /sample?n=20000 HTTP/1.1\r\nHost: test\r\n\r\n")
        assert caller.recv(12) == b"HTTP/1.1 200"
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_replies_come_whole_and_in_order_on_one_connection(server):
    def ask(number, more=""):
        return f"GET /sample?seed={number} HTTP/1.1\r\nHost: test\r\n{more}\r\n".encode()

    with connect(server.http) as caller:
        bodies = [server.http.get(f"/sample?seed={number}").content for number in range(4)]
        caller.sendall(ask(0))
        first = caller.recv(2**16)
        caller.sendall(ask(1) + ask(2) + ask(3, "Connection: close\r\n"))
        replies = (first + read_to_end(caller)).split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert [reply.partition(b"\r\n\r\n")[2] for reply in replies] == bodies
