"""Receiving a request's body, within bounds on its size, its pace and the memory it takes."""

import asyncio

from vaeserve_service.errors import CallerLeft, Stalled, TooLarge, UnsupportedType
from vaeserve_service.http.request import Request

SLOWEST_UPLOAD = 10_000  # bytes a second
LARGEST_INLINE_JOIN = 2**21  # bytes that may be copied on the event loop


async def receive_body(request: Request) -> bytes:
    if request.headers.get(b"content-encoding", b"identity") != b"identity":
        raise UnsupportedType("a compressed body is not read; send it without Content-Encoding")
    if request.connection and (body := request.connection.take_body(request.scope)) is not None:
        request.memory.hold(_permitted(request, len(body)))
        return body
    request.memory.check_room(_permitted(request, int(request.headers.get(b"content-length", 0))))
    stall, loop = request.service.settings.stall_seconds, request.service.loop
    due, pieces, size, more = loop.time() + stall, [], 0, True
    try:
        async with asyncio.timeout_at(due) as deadline:
            while more:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise CallerLeft
                pieces.append(message.get("body", b""))
                size, more = size + len(pieces[-1]), message.get("more_body", False)
                request.memory.hold(_permitted(request, size))
                # Each byte extends the deadline, but never to more than --stall-seconds from now.
                due = min(due + len(pieces[-1]) / SLOWEST_UPLOAD, loop.time() + stall)
                deadline.reschedule(due)
    except TimeoutError:
        raise Stalled(
            f"the upload stalled for {stall:g} s, or is too slow; send it again"
        ) from None
    if size < LARGEST_INLINE_JOIN:
        return b"".join(pieces)
    return await request.service.codec.run(lambda: b"".join(pieces), request)


def _permitted(request: Request, size: int) -> int:
    most = request.service.settings.max_body_bytes
    if size > most:
        raise TooLarge(f"the body is over the limit of {most:,} bytes; send fewer rows")
    return size
