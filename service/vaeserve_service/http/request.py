"""One request as a route sees it, and whether its caller is still there."""

import asyncio

from starlette.types import Receive, Scope

from vaeserve_model.types import Fields
from vaeserve_service.errors import CallerLeft
from vaeserve_service.http.connection import CONNECTION, Connection
from vaeserve_service.queue.memory import Share
from vaeserve_service.service import Service


class Request:
    """To the queue it is a `Caller`."""

    def __init__(self, service: Service, scope: Scope, receive: Receive) -> None:
        self.service, self.runtime, self.costed = service, service.runtime, service.costed
        self.scope, self.receive = scope, receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.connection: Connection | None = scope[CONNECTION]() if CONNECTION in scope else None
        self.memory = Share(service.memory)
        self.has_left = False
        self._result: asyncio.Future[Fields] | None = None
        self._watcher: asyncio.Task[None] | None = None

    def is_alone(self) -> bool:
        return self.connection is not None and self.connection.has_only_request

    def expect_result(self) -> asyncio.Future[Fields]:
        self._result = self.service.loop.create_future()
        return self._result

    def watch(self) -> None:
        self._watcher = self._watcher or asyncio.create_task(self._await_hang_up())

    def close(self) -> None:
        self.memory.hold(0)
        if self._watcher:
            self._watcher.cancel()
        self._watcher = self._result = None  # a cycle would keep the rows and the model in memory

    async def _await_hang_up(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass
        self.has_left = True
        if self._result and not self._result.done():
            self._result.set_exception(CallerLeft())
