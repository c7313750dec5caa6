"""One request, at the level of ASGI: its body, its share of memory, and its place in the queue."""

import asyncio
import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from starlette.types import Receive, Scope

from vaeserve_model.types import Array, Fields
from vaeserve_service.http.connection import CONNECTION, Connection, Headers
from vaeserve_service.http.problems import (
    CallerLeft,
    Stalled,
    TooLarge,
    Unauthorised,
    Unavailable,
    UnsupportedType,
)
from vaeserve_service.queue.cost import Plan
from vaeserve_service.queue.scheduler import Job
from vaeserve_service.service import Service

T = TypeVar("T")

ALWAYS_ROOM = 64 * 1024  # bytes that a request may hold however full the service is
SLOWEST_UPLOAD = 10_000  # bytes a second


@dataclass(slots=True)
class Reply:
    body: bytes | Iterator[bytes]  # a large body is made and sent a piece at a time
    content_type: bytes = b"application/json"
    status: int = 200
    headers: Headers = ()


class Exchange:
    def __init__(self, service: Service, scope: Scope, receive: Receive) -> None:
        self.service, self.runtime, self.plan = service, service.runtime, service.plan
        self.scope, self._receive = scope, receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.connection: Connection | None = scope[CONNECTION]() if CONNECTION in scope else None
        self.caller_left = False
        self._held = 0
        self._result: asyncio.Future[Fields] | None = None
        self._watcher: asyncio.Task[None] | None = None

    def authorise(self) -> None:
        key = self.service.settings.api_key
        if key is not None:
            scheme, _, given = self.headers.get(b"authorization", b"").partition(b" ")
            matches = hmac.compare_digest(given.strip(), key.get_secret_value().encode())
            if not matches or scheme.lower() != b"bearer":
                raise Unauthorised("send the API key as `Authorization: Bearer <key>`")

    async def body(self) -> bytes:
        if self.headers.get(b"content-encoding", b"identity") != b"identity":
            raise UnsupportedType("a compressed body is not read; send it without Content-Encoding")
        if self.connection and (body := self.connection.take_body(self.scope)) is not None:
            self._admit(len(body))
            return body
        announced = int(self.headers.get(b"content-length", 0))
        self._check_size(announced)
        self._check_room(announced)
        stall, loop = self.service.settings.stall_seconds, self.service.loop
        started, pieces, size, more = loop.time(), [], 0, True
        try:
            async with asyncio.timeout(stall) as deadline:
                while more:
                    piece, more = await self._next_piece(size)
                    pieces.append(piece)
                    size += len(piece)
                    deadline.reschedule(min(loop.time(), started + size / SLOWEST_UPLOAD) + stall)
        except TimeoutError:
            raise Stalled(
                f"the upload stalled for {stall:g} s, or is too slow; send it again"
            ) from None
        return b"".join(pieces) if size < 2**21 else await self.in_thread(lambda: b"".join(pieces))

    async def in_thread(self, work: Callable[[], T]) -> T:
        def unless_abandoned() -> T:
            if self.caller_left:
                raise CallerLeft
            return work()

        self.watch()
        result = await self.service.codec_thread.run(unless_abandoned)
        if self.caller_left:
            raise CallerLeft
        return result

    async def run(self, plan: Plan, rows: Array) -> Fields:
        scheduler = self.service.scheduler
        plan.check(len(rows))
        alone = self.connection and self.connection.has_only_request
        if alone and (fields := scheduler.run_at_once(plan, rows)):
            return fields
        self._hold(self._held + rows.nbytes + len(rows) * plan.reply_values * rows.itemsize)
        self._result = self.service.loop.create_future()
        scheduler.submit(plan, Job(rows, self._result, self.watch))
        return await self._result

    def watch(self) -> None:
        """Notice from now on if the caller hangs up. Only a request that waits is worth a task."""
        self._watcher = self._watcher or asyncio.create_task(self._await_hang_up())

    def close(self) -> None:
        self._hold(0)
        if self._watcher:
            self._watcher.cancel()
        self._watcher = self._result = None  # a cycle would keep the rows and the model in memory

    async def _next_piece(self, size_so_far: int) -> tuple[bytes, bool]:
        """Some of the body, and whether there is more."""
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise CallerLeft
        piece = message.get("body", b"")
        self._admit(size_so_far + len(piece))
        return piece, message.get("more_body", False)

    def _admit(self, body_size: int) -> None:
        self._check_size(body_size)
        self._hold(body_size)

    def _check_size(self, size: int) -> None:
        most = self.service.settings.max_body_bytes
        if size > most:
            raise TooLarge(f"the body is over the limit of {most:,} bytes; send fewer rows")

    def _check_room(self, size: int) -> None:
        # Whatever the limits permit must be possible on a service that is otherwise idle.
        others, most = (
            self.service.bytes_in_flight - self._held,
            self.service.settings.max_bytes_in_flight,
        )
        if size > ALWAYS_ROOM and others + size > most and others > most // 16:
            raise Unavailable("too many bytes are in flight; try again shortly")

    def _hold(self, size: int) -> None:
        if size > ALWAYS_ROOM:
            self._check_room(size)
        self.service.bytes_in_flight += size - self._held
        self._held = size

    async def _await_hang_up(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.caller_left = True
        if self._result and not self._result.done():
            self._result.set_exception(CallerLeft())
