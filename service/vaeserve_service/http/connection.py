"""uvicorn's connection, with bounds on the wait for headers, their size and an unread reply.

Each connection looks at itself on a slow timer, so that a request pays for no timer of its own.
"""

import asyncio
import re
import weakref
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from vaeserve_service.formats.replies import Headers, Reply

LONGEST_HEAD = 2**20  # bytes; more than one read, which may also hold the request before it
# In the ASGI scope of a request that arrived whole. It is weak, as a cycle would linger.
CONNECTION = "vaeserve.connection"

_offer_of_http2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    def __init__(self, *, stall_seconds: float, **uvicorn: Any) -> None:
        super().__init__(**uvicorn)
        self._stall_seconds = stall_seconds
        self._head_bytes = 0
        self._resting = False  # after `send_ok`, which leaves the keep-alive timer to `_look`

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._resting = False
        if data.find(b"h2c", 0, 1024) > 0 and (self.cycle is None or self.cycle.response_complete):
            # Java's client offers HTTP/2 by default, and httptools then drops the request's body.
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _offer_of_http2.sub(b"", head + gap) + body
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:
            self._head_bytes = 0
            if not self.cycle.more_body:
                self.scope[CONNECTION] = weakref.ref(self)  # type: ignore[literal-required]
            return
        self._head_bytes += len(data)
        if self._head_bytes > LONGEST_HEAD:
            self.send_400_response("The request's headers are too long.")

    @property
    def has_only_request(self) -> bool:
        """Whether this process has read no other request that is still to be answered."""
        return len(self.tasks) == 1

    def take_body(self, scope: object) -> bytes | None:
        """The body of a request that arrived whole, or None if it must be received after all."""
        cycle = self.cycle
        if cycle.scope is not scope or cycle.disconnected:
            return None
        body, cycle.body = bytes(cycle.body), bytearray()
        self.flow.resume_reading()
        return body

    def send_ok(self, scope: object, headers: Headers, reply: Reply) -> bool:
        """Send a 200 in one write, where ASGI takes two. False if this cannot be done."""
        cycle, body = self.cycle, reply.body
        if reply.status != 200 or not isinstance(body, bytes):
            return False
        usual = cycle.scope is scope and cycle.keep_alive and not cycle.disconnected
        if not usual or self.flow.write_paused or cycle.scope["method"] == "HEAD":
            return False
        lines = b"\r\n".join(map(b": ".join, (*cycle.default_headers, *headers)))
        self.transport.write(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n%b" % (lines, body))
        cycle.response_started = cycle.response_complete = True
        self.flow.resume_reading()
        self._resting = scope is self.scope  # or the next request's headers have begun
        return True

    def _look(self, before: object) -> None:
        """Hang up if we are waiting on the caller, who has done nothing since the last check."""
        if self._resting:
            self._resting = False
            self.on_response_complete()
        between_requests = self.cycle is None or self.cycle.response_complete
        # A reply that is still being streamed watches its own reader.
        unread = (
            between_requests or self.transport.is_closing()
        ) and self.transport.get_write_buffer_size()
        owes_request = between_requests and self.timeout_keep_alive_task is None
        now = (unread, self.cycle) if unread or owes_request else None
        if now and now == before:
            self.transport.abort()  # `close` would wait for the caller to read
        else:
            self._timer = self.loop.call_later(self._stall_seconds, self._look, now)
