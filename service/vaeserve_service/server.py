"""Running the application under uvicorn: the socket, signals and worker processes."""

import asyncio
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.supervisors import Multiprocess

from vaeserve_model.errors import InputError, VaeserveError
from vaeserve_model.runtime.devices import usable_cpus
from vaeserve_service import logs
from vaeserve_service.app import App
from vaeserve_service.gpus import take_gpu, visible_gpus
from vaeserve_service.http.connection import Connection
from vaeserve_service.http.endpoint import SENT_AT_ONCE
from vaeserve_service.metrics import MULTIPROCESS_FOLDER
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings

SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none
OnStart = Callable[[str, Service], None] | None


def serve(folders: Sequence[Path], settings: ServiceSettings, on_start: OnStart = None) -> None:
    """Serve until a signal says to stop. `on_start` is told the URL and the models."""
    _ignore_hangup()
    if settings.threads is None:
        settings = settings.model_copy(
            update={"threads": max(1, usable_cpus() // settings.workers)}
        )
    with listen(settings.host, settings.port) as listener, contextlib.suppress(KeyboardInterrupt):
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        load = partial(_load, folders, settings, url, on_start)
        if settings.workers > 1:
            gpus = _trial_load(load)
            with _shared_folder() as shared:
                worker = partial(_worker, folders, settings, url, gpus, shared)
                _Supervisor(uvicorn_config(worker, settings), [listener]).run()
            return
        service = load()
        # uvicorn raises the signal again once it has drained, which is no failure.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _Server(uvicorn_config(partial(_application, service, url), settings)).run([listener])


def _load(
    folders: Sequence[Path], settings: ServiceSettings, url: str, on_start: OnStart
) -> Service:
    service = Service(folders, settings)
    if on_start:
        on_start(url, service)
    return service


def _trial_load(load: Callable[[], Service]) -> list[str]:
    """Load the models once, so that a fault is one line. Returns the GPUs for the workers, if any.

    It is done in a child, since a process that has used CUDA holds GPU memory until it ends.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_report_loading, args=(load, sender), daemon=True)
    with sender:
        child.start()
    try:
        outcome: list[str] | VaeserveError = receiver.recv()
    except EOFError:
        outcome = VaeserveError("the process that was loading the models crashed")
    child.join()
    if isinstance(outcome, VaeserveError):
        raise outcome
    return outcome


def _report_loading(load: Callable[[], Service], sender: Pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the supervisor ends it
    try:
        devices = {model.loaded.runtime.device for model in load().models.values() if model.loaded}
        sender.send(visible_gpus() if "cuda" in devices and sys.platform == "linux" else [])
    except VaeserveError as error:
        sender.send(error)


def _application(service: Service, url: str) -> App:
    @contextlib.asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        stop = signal.getsignal(signal.SIGTERM)  # uvicorn's, which leaves readiness as it is

        def drain(number: int, frame: FrameType | None) -> None:
            service.draining = True
            if callable(stop):
                stop(number, frame)

        signal.signal(signal.SIGTERM, drain)
        if SIGHUP:
            signal.signal(SIGHUP, lambda *_: service.ask_for_reload())
        logging.captureWarnings(True)  # so that every line is JSON
        _tune_interpreter()
        _stop_with_supervisor()
        async with service.running():
            _announce(service, url)
            yield
        logs.log("stopped")

    return App(service, lifespan)


def _announce(service: Service, url: str) -> None:
    for name, model in service.models.items():
        if not model.loaded:
            logs.log("not served", logging.ERROR, name=name, cause=model.refusal)
    for name, model in service.models.items():
        if runtime := model.loaded and model.loaded.runtime:
            logs.log(
                "ready",
                url=url,
                name=name,
                model=runtime.manifest.id,
                device=runtime.device,
                why=runtime.device_reason,
            )


def _stop_with_supervisor() -> None:
    """A worker whose supervisor was killed would otherwise hold the port for ever."""
    if (supervisor := multiprocessing.parent_process()) and SIGHUP:
        loop = asyncio.get_running_loop()

        def stop() -> None:
            loop.remove_reader(supervisor.sentinel)
            signal.raise_signal(signal.SIGTERM)

        loop.add_reader(supervisor.sentinel, stop)


def _worker(
    folders: Sequence[Path], settings: ServiceSettings, url: str, gpus: list[str], shared: Path
) -> App:
    _ignore_hangup()
    if gpus:
        take_gpu(gpus, shared)
    try:
        return _application(Service(folders, settings), url)
    except VaeserveError as error:
        logs.log("start failed", logging.ERROR, cause=str(error))
        sys.exit(1)  # the supervisor tries again, and the other workers serve on


def _ignore_hangup() -> None:
    """SIGHUP must not end a process that is still loading. The application takes it over."""
    if SIGHUP:
        signal.signal(SIGHUP, signal.SIG_IGN)


def _tune_interpreter() -> None:
    # Scanning long-lived objects again and again is what makes the slowest requests slow.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    sys.setswitchinterval(0.001)  # how long a parsing thread may keep the event loop waiting


def uvicorn_config(
    factory: Callable[[], App],
    settings: ServiceSettings,
    log_config: dict[str, Any] | None = logs.CONFIG,
) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        lifespan="on",
        http=partial(Connection, stall_seconds=settings.stall_seconds),  # type: ignore[arg-type]
        ws="none",
        log_config=log_config,
        access_log=False,
        # By default uvicorn would believe any X-Forwarded-For that comes from this machine.
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's, so that the proxy is the one to close
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=30,
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InputError(
            f"cannot listen on {host}:{port} ({cause}); change --host or --port"
        ) from None
    listener.set_inheritable(True)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        # The kernel would buffer megabytes of a reply, which would hide a slow reader's progress.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, SENT_AT_ONCE)
    return listener


@contextlib.contextmanager
def _shared_folder() -> Iterator[Path]:
    """For the workers' metrics, and their claims to GPUs."""
    with tempfile.TemporaryDirectory(prefix="vaeserve-workers-") as folder:
        os.environ[MULTIPROCESS_FOLDER] = folder
        yield Path(folder)


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT:  # a person at a terminal has no load balancer to wait for
            self.config.timeout_lame_duck = 0
        super().handle_exit(sig, frame)


class _Supervisor(Multiprocess):
    def handle_hup(self) -> None:
        """Each worker swaps its own model, where uvicorn would replace the workers."""
        for process in self.processes:
            if process.pid and SIGHUP:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, SIGHUP)

    def join_all(self) -> None:
        for listener in self.sockets:
            listener.close()  # or callers would queue here after the last worker stopped accepting
        super().join_all()

    def keep_subprocess_alive(self) -> None:
        before: set[Any] = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            mark_process_dead(pid)
