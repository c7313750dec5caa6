"""The bound on the bytes of bodies, rows and replies that are being worked on."""

from dataclasses import dataclass

from vaeserve_service.errors import Unavailable

ALWAYS_ROOM = 64 * 1024  # bytes that a request may hold however full the service is


@dataclass(slots=True)
class Memory:
    most: int
    held: int = 0


@dataclass(slots=True)
class Share:
    """What one request holds."""

    whole: Memory
    held: int = 0

    def check_room(self, size: int) -> None:
        # Whatever the limits permit must be possible on a service that is otherwise idle.
        others, most = self.whole.held - self.held, self.whole.most
        # A few huge requests can fill the bound, so modest ones have a little more.
        room = most + most // 8 if size <= most // 16 else most
        if size > ALWAYS_ROOM and others + size > room and others > most // 16:
            raise Unavailable("too many bytes are in flight; try again shortly")

    def hold(self, size: int) -> None:
        if size > ALWAYS_ROOM:
            self.check_room(size)
        self.whole.held += size - self.held
        self.held = size
