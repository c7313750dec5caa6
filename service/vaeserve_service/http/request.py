"""One request as a route sees it, and whether its caller is still there."""

import asyncio

from starlette.types import Receive, Scope

from vaeserve_model.errors import quote
from vaeserve_model.operations import AnyOperation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Fields
from vaeserve_service.errors import CallerLeft, NotFound, Unavailable
from vaeserve_service.http.connection import CONNECTION, Connection
from vaeserve_service.queue.cost import CostedOperation
from vaeserve_service.queue.memory import Share
from vaeserve_service.served import Loaded, Served
from vaeserve_service.service import Service


class Request:
    """To the queue it is a `Caller`."""

    def __init__(
        self, service: Service, model: Served | None, scope: Scope, receive: Receive
    ) -> None:
        self.service, self.model = service, model
        self.loaded = model.loaded if model else None
        self.scope, self.receive = scope, receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.connection: Connection | None = scope[CONNECTION]() if CONNECTION in scope else None
        self.memory = Share(service.memory)
        self.has_left = False
        self._result: asyncio.Future[Fields] | None = None
        self._watcher: asyncio.Task[None] | None = None

    @property
    def runtime(self) -> Runtime:
        return self.require_loaded().runtime

    @property
    def address(self) -> str:
        return (self.scope.get("client") or ("",))[0]

    def costed(self, operation: AnyOperation) -> CostedOperation:
        return self.require_loaded().costed(operation)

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

    def require_loaded(self) -> Loaded:
        if not self.model:
            raise NotFound(
                "several models are served, each under /models/NAME/; GET /models lists them"
            )
        if not self.loaded:
            raise Unavailable(
                f"the model {quote(self.model.name)} is not served; GET /models says why"
            )
        return self.loaded

    async def _await_hang_up(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass
        self.has_left = True
        if self._result and not self._result.done():
            self._result.set_exception(CallerLeft())
