"""The state of one serving process: its model, its queue and its health."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import VaeserveError
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.logs import log
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue.codec_thread import CodecThread
from vaeserve_service.queue.cost import costing
from vaeserve_service.queue.memory import Memory
from vaeserve_service.queue.scheduler import Job, Scheduler
from vaeserve_service.settings import ServiceSettings

TICK_SECONDS = 0.5


class Service:
    loop: asyncio.AbstractEventLoop  # once running; asking asyncio for it costs a system call

    def __init__(self, folder: Path, settings: ServiceSettings) -> None:
        self.folder, self.settings = folder, settings
        self.metrics = Metrics()
        self.draining = False
        self.memory = Memory(settings.max_bytes_in_flight)
        self._inference = ThreadPoolExecutor(1, "inference")  # CUDA graphs need a single thread
        self.codec_thread = CodecThread(settings)
        self.scheduler = Scheduler(settings, self.metrics, self._inference)
        self._reload_asked = False
        self._seen = self._stamp()
        self._adopt(self._inference.submit(self._load).result())
        self._tasks: list[asyncio.Task[None]] = []

    def fault(self) -> str | None:
        """Why this process cannot do its work, if it cannot."""
        if not self._tasks or any(task.done() for task in self._tasks):
            return "inference is not running"
        return self.scheduler.fault()

    def update_metrics(self) -> None:
        self.metrics.flush()
        self.metrics.queue_depth.set(self.scheduler.depth + self.codec_thread.depth)
        self.metrics.bytes_in_flight.set(self.memory.held)

    def ask_for_reload(self) -> None:
        self._reload_asked = True

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.loop = asyncio.get_running_loop()
        self._tasks = [
            asyncio.create_task(work) for work in (self.scheduler.run(), self._keep_house())
        ]
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            self._inference.shutdown(wait=False)
            self.codec_thread.close()

    def _load(self) -> Runtime:
        return Runtime(read_bundle(self.folder), self.settings)

    def _adopt(self, runtime: Runtime) -> None:
        # A request reads these two once, so that it is answered wholly by one model.
        self.runtime, self.costed = runtime, costing(runtime, self.settings)
        self.metrics.start_model(runtime)

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self.update_metrics()
            if self.scheduler.fault() and not self.scheduler.depth:
                await self._probe()
            if self._reload_asked or (self.settings.watch and self._stamp() != self._seen):
                await self._reload()

    async def _probe(self) -> None:
        """An unready replica gets no traffic, so only its own request can show that it is well."""
        result = self.loop.create_future()
        job = Job(self.runtime.example, result, lambda: None)
        self.scheduler.submit(self.costed(Elbo(samples=1)), job)
        await asyncio.gather(result, return_exceptions=True)

    async def _reload(self) -> None:
        self._reload_asked, self._seen = False, self._stamp()
        captures = self.runtime.device == "cuda" and self.settings.cuda_graphs
        thread = self._inference if captures else None
        try:
            runtime = await self.loop.run_in_executor(thread, self._load)
        except Exception as error:  # whatever is wrong with the new model, the old one serves on
            cause = str(error) if isinstance(error, VaeserveError) else repr(error)
            log("reload refused", logging.ERROR, cause=cause, model=self.runtime.manifest.id)
            self.metrics.reloads.labels("refused").inc()
        else:
            self._adopt(runtime)
            log("reloaded", model=runtime.manifest.id, device=runtime.device)
            self.metrics.reloads.labels("loaded").inc()

    def _stamp(self) -> object:
        """Changes with any file, so that a bundle copied in bit by bit is tried again."""
        try:
            stats = (path.stat() for path in self.folder.iterdir())
            return sorted((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats)
        except OSError:
            return None
