"""The state of one serving process: its models, their queue and its health."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.errors import BundleError, VaeserveError
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.logs import log
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue.codec import Codec
from vaeserve_service.queue.cost import costing
from vaeserve_service.queue.lane import Job
from vaeserve_service.queue.memory import Memory
from vaeserve_service.queue.pace import Pace
from vaeserve_service.queue.scheduler import Scheduler
from vaeserve_service.served import Loaded, Served, named
from vaeserve_service.settings import ServiceSettings

TICK_SECONDS = 0.5


class Service:
    loop: asyncio.AbstractEventLoop  # once running; asking asyncio for it costs a system call

    def __init__(self, folders: Sequence[Path], settings: ServiceSettings) -> None:
        """A bundle that is refused stops the start only if no other can be served."""
        self.models, self.settings = named(folders), settings
        self.lone = next(iter(self.models.values())) if len(self.models) == 1 else None
        self.metrics = Metrics()
        self.draining = False
        self.memory = Memory(settings.max_bytes_in_flight)
        self._inference = ThreadPoolExecutor(1, "inference")  # CUDA graphs need a single thread
        self.codec = Codec(settings)
        self.scheduler = Scheduler(settings, self.metrics, self._inference)
        self.refusals = Pace()
        self._reload_asked = False
        self._tasks: list[asyncio.Task[None]] = []
        for model in self.models.values():
            self.metrics.start_name(model.name)
            try:
                self._adopt(model, self._inference.submit(self._load, model).result())
            except VaeserveError as error:
                if self.lone:
                    raise
                model.refusal = str(error)
        if not any(model.loaded for model in self.models.values()):
            causes = "; ".join(model.refusal or "" for model in self.models.values())
            raise BundleError(f"no model can be served: {causes}")

    def fault(self) -> str | None:
        """Why this process cannot do its work, if it cannot."""
        if not self._tasks or any(task.done() for task in self._tasks):
            return "inference is not running"
        return self.scheduler.fault()

    def update_metrics(self) -> None:
        self.metrics.flush()
        self.metrics.queue_depth.set(self.scheduler.depth + self.codec.depth)
        self.metrics.bytes_in_flight.set(self.memory.held)

    def ask_for_reload(self) -> None:
        self._reload_asked = True

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.loop = asyncio.get_running_loop()
        chores = self.scheduler.run(), self._keep_house(), self._keep_current()
        self._tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            self._inference.shutdown(wait=False)
            self.codec.close()

    def _load(self, model: Served) -> Runtime:
        model.tried = model.stamp()
        bundle, settings = read_bundle(model.folder), self.settings
        return Runtime(bundle, settings, settings.max_rows, lean=not self.lone)

    def _adopt(self, model: Served, runtime: Runtime) -> None:
        model.loaded = Loaded(runtime, costing(model.name, runtime, self.settings))
        model.refusal = None
        self.metrics.start_model(model.name, runtime)

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self.update_metrics()
            if self.scheduler.fault() and not self.scheduler.depth:
                await self._probe()

    async def _probe(self) -> None:
        """An unready replica gets no traffic, so only its own request can show that it is well."""
        loaded = next(model.loaded for model in self.models.values() if model.loaded)
        costed, rows = loaded.costed(Elbo(samples=1)), loaded.runtime.example
        result = self.loop.create_future()
        job = Job(costed, rows, costed.seconds(len(rows)), result, lambda: None)
        self.scheduler.submit(job, "probe")
        await asyncio.gather(result, return_exceptions=True)

    async def _keep_current(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            asked, self._reload_asked = self._reload_asked, False
            for model in self.models.values() if asked or self.settings.watch else ():
                if model.stamp() != model.tried or (asked and (self.lone or model.refusal)):
                    await self._reload(model)

    async def _reload(self, model: Served) -> None:
        captures = self.settings.cuda_graphs and self.settings.device != "cpu"
        thread = self._inference if captures else None
        try:
            runtime = await self.loop.run_in_executor(thread, self._load, model)
        except Exception as error:  # whatever is wrong with the new bundle, the old one serves on
            model.refusal = str(error) if isinstance(error, VaeserveError) else repr(error)
            kept = model.loaded and model.loaded.runtime.manifest.id
            log("reload refused", logging.ERROR, name=model.name, cause=model.refusal, model=kept)
            self.metrics.reloads.labels(model.name, "refused").inc()
        else:
            self._adopt(model, runtime)
            log("reloaded", name=model.name, model=runtime.manifest.id, device=runtime.device)
            self.metrics.reloads.labels(model.name, "loaded").inc()
