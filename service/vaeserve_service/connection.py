"""What uvicorn leaves unbounded on a connection: the wait for headers, their size, an unread reply.

Each connection looks at itself on a slow timer, so that a request pays for no timer of its own.
"""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LONGEST_HEAD = 2**20  # bytes; more than one read, which may also hold the request before it
# Two notes in the ASGI scope, which spare most requests a timer and a lone one the queue.
ARRIVED = "vaeserve.arrived"  # whether the whole body is in memory
REQUESTS = "vaeserve.requests"  # all that this process has read and not yet answered

_offer_of_http2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    def __init__(self, *, stall_seconds: float, **uvicorn: Any) -> None:
        super().__init__(**uvicorn)
        self._stall_seconds = stall_seconds
        self._head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if data.find(b"h2c", 0, 1024) > 0 and (self.cycle is None or self.cycle.response_complete):
            # Java's client offers HTTP/2 by default, and httptools then drops the request's body.
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _offer_of_http2.sub(b"", head + gap) + body
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:
            self._head_bytes = 0
            notes: Any = self.scope
            notes[ARRIVED], notes[REQUESTS] = not self.cycle.more_body, self.tasks
            return
        self._head_bytes += len(data)
        if self._head_bytes > LONGEST_HEAD:
            self.send_400_response("The request's headers are too long.")

    def _look(self, before: object) -> None:
        """Hang up if the caller owes something, and nothing has moved since the last look."""
        unread = self.transport.get_write_buffer_size()
        between_requests = self.cycle is None or self.cycle.response_complete
        owes_request = between_requests and self.timeout_keep_alive_task is None
        now = (unread, self.cycle) if unread or owes_request else None
        if now and now == before:
            self.transport.abort()  # `close` would wait for the caller to read
        else:
            self._timer = self.loop.call_later(self._stall_seconds, self._look, now)
