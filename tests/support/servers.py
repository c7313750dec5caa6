"""Real servers on loopback, in a process of their own or in a thread of the test's."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import uvicorn

from vaeserve_service.app import App
from vaeserve_service.server import listen, uvicorn_config
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings

VAESERVE = [sys.executable, "-m", "vaeserve"]


def command(*arguments, **options):
    """Run the command line to its end."""
    return subprocess.run(
        [*VAESERVE, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def settled(service):
    return not (service.memory.held or service.scheduler.depth or service.codec.depth)


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path
    url: str = ""
    http: httpx.Client | None = None

    def events(self, name):
        lines = self.log_file.read_text().splitlines(keepends=True)
        logged = (json.loads(line) for line in lines if line.startswith("{") and line[-1] == "\n")
        return [line for line in logged if line["event"] == name]


@contextmanager
def serving(bundle, *flags, env=None, program=None):
    """`vaeserve serve` on a free port."""
    environment = {**os.environ, "VAESERVE_DRAIN_SECONDS": "0", **(env or {})}
    arguments = [*(program or VAESERVE), "serve", str(bundle), "--port", "0", *map(str, flags)]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(arguments, stderr=log, env=environment) as process,
    ):
        server = Server(process, Path(log.name))
        try:
            wait_for(lambda: server.events("ready") or process.poll() is not None)
            assert process.poll() is None, server.log_file.read_text()
            server.url = server.events("ready")[0]["url"]
            with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as server.http:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def serving_in_thread(bundle, **settings):
    """An httpx client, and the `Service` behind it, run as `vaeserve serve` runs it."""
    folders = bundle if isinstance(bundle, list) else [Path(bundle)]
    service = Service(folders, ServiceSettings(drain_seconds=0, **settings))
    with running(uvicorn_config(lambda: App(service), service.settings, log_config=None)) as http:
        yield http, service


@contextmanager
def running(config):
    """An httpx client for uvicorn in a thread."""
    server = uvicorn.Server(config)
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started)
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                yield http
        finally:
            server.should_exit = True
            thread.join(30)
