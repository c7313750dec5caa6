"""The threads that read and write bodies too costly for the event loop, and their queues."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from vaeserve_service.errors import CallerLeft, Overloaded
from vaeserve_service.queue.caller import Caller
from vaeserve_service.settings import ServiceSettings

T = TypeVar("T")

LARGEST_ORDINARY = 2**22  # bytes that a request holds


class Codec:
    """Large bodies share one thread, which bounds their memory. The others never wait for them."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._ordinary, self._large = _Thread(settings), _Thread(settings)

    @property
    def depth(self) -> int:
        return self._ordinary.depth + self._large.depth

    def run(self, work: Callable[[], T], caller: Caller) -> Awaitable[T]:
        thread = self._large if caller.memory.held > LARGEST_ORDINARY else self._ordinary
        return thread.run(work, caller)

    def close(self) -> None:
        self._ordinary.close()
        self._large.close()


class _Thread:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._executor = ThreadPoolExecutor(1, "codec")
        self._arrivals: list[float] = []  # the first is at work, and the others wait

    @property
    def depth(self) -> int:
        return len(self._arrivals)

    async def run(self, work: Callable[[], T], caller: Caller) -> T:
        def unless_abandoned() -> T:
            if caller.has_left:
                raise CallerLeft
            return work()

        now = time.monotonic()
        longest_wait = now - self._arrivals[1] if self.depth > 1 else 0
        if (
            self.depth >= self._settings.max_queue
            or longest_wait > self._settings.max_queue_seconds
        ):
            raise Overloaded
        caller.watch()
        self._arrivals.append(now)
        try:
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(self._executor, unless_abandoned)
        finally:
            self._arrivals.remove(now)
        if caller.has_left:
            raise CallerLeft
        return result

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
