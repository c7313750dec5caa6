import asyncio
import gc
import weakref
from unittest.mock import Mock

import uvicorn
from uvicorn.server import ServerState

from vaeserve_service.connection import Connection


async def application(scope, receive, send):
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


async def used_and_closed():
    config, state = uvicorn.Config(application, log_config=None, ws="none"), ServerState()
    connection = Connection(stall_seconds=60, config=config, server_state=state, app_state={})
    idle = {"get_extra_info": None, "is_closing": False, "get_write_buffer_size": 0}
    connection.connection_made(Mock(**{f"{name}.return_value": v for name, v in idle.items()}))
    connection.data_received(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
    await asyncio.gather(*state.tasks)
    assert state.total_requests == 1
    connection.connection_lost(None)
    return weakref.ref(connection)


def test_a_closed_connection_is_freed_without_the_collector():
    """The service collects cycles so seldom that one for each connection would be a leak."""
    gc.disable()
    try:
        assert asyncio.run(used_and_closed())() is None
    finally:
        gc.enable()
