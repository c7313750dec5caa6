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
