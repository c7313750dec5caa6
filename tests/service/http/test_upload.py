import select

from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    connect,
    post_head,
    read_to_end,
)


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


def test_an_upload_that_began_fast_and_then_trickles_is_408(numeric_bundle):
    with (
        serving_in_thread(numeric_bundle, stall_seconds=0.3) as (http, _),
        connect(http) as connection,
    ):
        connection.sendall(post_head("/elbo", 10**7) + bytes(10**7 - 2000))
        for _ in range(1000):
            if select.select([connection], [], [], 0.05)[0]:
                break
            connection.sendall(b" ")
        assert connection.recv(12) == b"HTTP/1.1 408"
