"""What every API route shares: the key, errors, the request id, metrics and the log line.

FastAPI's own machinery for a request costs more than scoring a row does, so these are plain ASGI.
"""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from starlette.types import Receive, Scope, Send

from vaeserve_service.errors import CallerLeft, Overloaded
from vaeserve_service.formats.replies import Headers, Reply
from vaeserve_service.http.key import check_key
from vaeserve_service.http.problems import HEADERS, problem_reply, status_of
from vaeserve_service.http.request import Request
from vaeserve_service.logs import log, logger
from vaeserve_service.served import Served
from vaeserve_service.service import Service

SENT_AT_ONCE = 2**16  # bytes, so that a slow reader is seen to move

_is_request_id = re.compile(rb"[\w.:/+=-]{1,128}").fullmatch
_request_numbers = itertools.count(secrets.randbits(63))


@dataclass(frozen=True)
class Endpoint:
    service: Service
    model: Served | None  # None where several are served and the path names none
    method: str
    path: str  # without the model's name, as metrics and logs have it
    handle: Callable[[Request], Awaitable[Reply]]
    needs_key: bool = True
    explain: Callable[[int, str], Reply] = problem_reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, service = time.perf_counter(), self.service
        request = Request(service, self.model, scope, receive)
        given = request.headers.get(b"x-request-id")
        request_id = given if given and _is_request_id(given) else b"%016x" % next(_request_numbers)
        try:
            try:
                if self.needs_key and (key := service.settings.api_key) is not None:
                    check_key(request.headers.get(b"authorization", b""), key)
                reply = await self.handle(request)
                if not isinstance(reply.body, bytes) and scope["http_version"] == "1.0":
                    reply.body = await _gathered(request, reply.body)
                    reply.headers = [pair for pair in reply.headers if pair[0] != b"content-length"]
            except CallerLeft:
                raise
            except (Exception, asyncio.CancelledError) as error:
                reply = self._refusal(error, request_id)
                if isinstance(error, Overloaded):
                    request.close()
                    await asyncio.sleep(service.refusals.delay(time.monotonic()))
            status, headers = reply.status, _headers(request, request_id, reply)
            if not (request.connection and request.connection.send_ok(scope, headers, reply)):
                await self._send(request, headers, reply, send)
        except CallerLeft as error:
            status, error.__traceback__ = status_of(error), None
        finally:
            request.close()
        seconds = time.perf_counter() - started
        name = self.model.name if self.model else ""
        service.metrics.note_request(name, self.path, status, seconds)
        # Logging each refusal would add to the load of an overloaded service.
        if service.settings.access_log or status not in (200, 503):
            milliseconds = round(seconds * 1000, 2)
            log(
                "request",
                request_id=request_id.decode(),
                name=name,
                route=self.path,
                status=status,
                ms=milliseconds,
            )

    def _refusal(self, error: Exception | asyncio.CancelledError, request_id: bytes) -> Reply:
        if isinstance(error, asyncio.CancelledError):  # by uvicorn, at the deadline of a shutdown
            status, detail = 503, "the service shut down before this was done; send it again"
        else:
            status, detail = status_of(error), str(error)
        if status == 500:
            detail = "an internal error occurred; the log has it under this request's id"
            fields = {"request_id": request_id.decode()}
            logger.error("internal error", exc_info=error, extra={"fields": fields})
        error.__traceback__ = None  # its frames hold the body, in a cycle through a future
        reply = self.explain(status, detail)
        reply.headers = HEADERS.get(status, ())
        return reply

    async def _send(self, request: Request, headers: Headers, reply: Reply, send: Send) -> None:
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        if isinstance(reply.body, bytes):
            await send({"type": "http.response.body", "body": reply.body})
        else:
            await self._stream(request, reply.body, send)

    async def _stream(self, request: Request, pieces: Iterator[bytes], send: Send) -> None:
        request.watch()
        try:
            for piece in pieces:
                for start in range(0, len(piece), SENT_AT_ONCE):
                    if request.has_left:
                        raise CallerLeft
                    body = piece[start : start + SENT_AT_ONCE]
                    async with asyncio.timeout(self.service.settings.stall_seconds):
                        await send({"type": "http.response.body", "body": body, "more_body": True})
                await asyncio.sleep(0)  # `send` only yields when the socket is full
            async with asyncio.timeout(self.service.settings.stall_seconds):
                await send({"type": "http.response.body"})
        except TimeoutError:
            raise CallerLeft from None


def _headers(request: Request, request_id: bytes, reply: Reply) -> Headers:
    headers = [(b"content-type", reply.content_type), (b"x-request-id", request_id), *reply.headers]
    if request.loaded:
        headers.append((b"x-model-id", request.loaded.runtime.manifest.id.encode()))
    if isinstance(reply.body, bytes):
        headers.append((b"content-length", b"%d" % len(reply.body)))
    return headers


async def _gathered(request: Request, pieces: Iterator[bytes]) -> bytes:
    """HTTP/1.0 has no chunks, so a reply's length must be known before it starts."""
    made = []
    for piece in pieces:
        made.append(piece)
        request.memory.hold(request.memory.held + 2 * len(piece))
        await asyncio.sleep(0)
    return await request.service.codec.run(lambda: b"".join(made), request)
