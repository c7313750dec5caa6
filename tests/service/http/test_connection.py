import asyncio
import gc
import json
import weakref
from http.client import HTTPResponse
from unittest.mock import Mock

import pytest
import uvicorn
from uvicorn.server import ServerState

from tests.support.servers import serving_in_thread
from tests.support.wire import ONE, answer, connect, post_head
from vaeserve_service.formats.replies import Reply
from vaeserve_service.http.connection import CONNECTION, Connection
from vaeserve_service.queue.scheduler import Scheduler

REQUEST = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"


async def application(scope, receive, send):
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


async def direct_application(scope, receive, send):
    assert scope[CONNECTION]().send_ok(scope, [(b"content-length", b"0")], Reply(b""))


async def used(application, stall_seconds=60, **settings):
    config, state = (
        uvicorn.Config(application, log_config=None, ws="none", **settings),
        ServerState(),
    )
    connection = Connection(
        stall_seconds=stall_seconds, config=config, server_state=state, app_state={}
    )
    idle = {"get_extra_info": None, "is_closing": False, "get_write_buffer_size": 0}
    connection.connection_made(Mock(**{f"{name}.return_value": v for name, v in idle.items()}))
    connection.data_received(REQUEST)
    await asyncio.gather(*state.tasks)
    assert connection.transport.write.call_args_list[0].args[0].startswith(b"HTTP/1.1 20")
    return connection


async def used_and_closed():
    connection = await used(application)
    connection.connection_lost(None)
    return weakref.ref(connection)


def test_a_closed_connection_is_freed_without_the_collector():
    """The service collects cycles so seldom that one for each connection would be a leak."""
    gc.disable()
    try:
        assert asyncio.run(used_and_closed())() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("replier", [application, direct_application])
@pytest.mark.parametrize(("then", "ending"), [(b"", "close"), (b"GET /hea", "abort")])
def test_an_idle_caller_is_closed_on_and_a_stalled_one_dropped(replier, then, ending):
    async def endings():
        connection = await used(replier, stall_seconds=0.005, timeout_keep_alive=0.05)
        ended, transport = asyncio.Event(), connection.transport
        transport.close.side_effect = transport.abort.side_effect = ended.set
        if then:
            connection.data_received(then)
        await asyncio.wait_for(ended.wait(), 30)
        return [name for name in ("close", "abort") if getattr(transport, name).called]

    assert asyncio.run(endings()) == [ending]


def test_a_lone_request_that_arrives_whole_takes_every_short_cut(numeric_bundle, monkeypatch):
    taken = []

    def note(owner, name):
        short_cut = getattr(owner, name)

        def noted(*arguments):
            if result := short_cut(*arguments):
                taken.append(name)
            return result

        monkeypatch.setattr(owner, name, noted)

    note(Connection, "take_body")
    note(Scheduler, "run_at_once")
    note(Connection, "send_ok")
    body = json.dumps(ONE).encode()
    with serving_in_thread(numeric_bundle) as (http, service), connect(http) as connection:
        service.lone.loaded.runtime.seconds_per_draw = 1e-6  # brief, however busy this machine is
        connection.sendall(post_head("/elbo", len(body)) + body)
        with HTTPResponse(connection) as response:
            response.begin()
            assert json.load(response) == answer(http.post("/elbo", json=ONE))
    assert taken[:3] == ["take_body", "run_at_once", "send_ok"]
