"""The threads that read and write bodies too costly for the event loop, and their queues."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from vaeserve_service.errors import CallerLeft, Overloaded
from vaeserve_service.queue.caller import Caller
from vaeserve_service.settings import ServiceSettings

T = TypeVar("T")

SIZES = (2**18, 2**22)  # of the bytes that a request holds, past which it takes the next thread


class Codec:
    """Bodies of like size share a thread, which bounds their memory. None waits for larger ones."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._threads = [_Thread(settings) for _ in range(len(SIZES) + 1)]

    @property
    def depth(self) -> int:
        return sum(thread.depth for thread in self._threads)

    def run(self, work: Callable[[], T], caller: Caller) -> Awaitable[T]:
        return self._threads[bisect_left(SIZES, caller.memory.held)].run(work, caller)

    def close(self) -> None:
        for thread in self._threads:
            thread.close()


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
