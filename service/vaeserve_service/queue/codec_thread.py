"""The thread that reads and writes bodies too costly for the event loop, and its bounded queue."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from vaeserve_service.errors import CallerLeft, Overloaded
from vaeserve_service.queue.caller import Caller
from vaeserve_service.settings import ServiceSettings

T = TypeVar("T")


class CodecThread:
    """One thread, which bounds the memory that parsing takes."""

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

        # A small picture can take seconds to decode, so the bytes in flight are no bound here.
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
        self._executor.shutdown(wait=False)
