"""Servers on loopback. Each has the first core, with all its processes; the load has the last."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
START_SECONDS = 120


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    http: httpx.Client
    seconds_to_ready: float = 0.0

    def megabytes(self, field: str = "VmRSS") -> float:
        """The first process's resident memory, or with VmHWM its peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6

    def signal_all(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self, seconds: float) -> None:
        """As an orchestrator does: SIGTERM, a grace period, and then SIGKILL."""
        if self.process.returncode is None:
            self.signal_all(signal.SIGCONT)
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds)
            self.signal_all(signal.SIGKILL)
            self.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def pinned(core: int, *command: object) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def move_to_load_core() -> None:
    os.sched_setaffinity(0, {LOAD_CORE})


@contextlib.contextmanager
def running(
    command: Sequence[object], port: int, ready: str, variables: Mapping[str, str] = {}
) -> Iterator[Server]:
    """A server that has answered GET `ready` with a 200."""
    url = f"http://127.0.0.1:{port}"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("VAESERVE_")}
    with (
        tempfile.TemporaryFile("w+") as log,
        httpx.Client(base_url=url, timeout=300, trust_env=False) as http,
    ):
        started = time.perf_counter()
        process = subprocess.Popen(
            pinned(SERVER_CORE, *command),
            cwd=ROOT,
            env={**inherited, **variables},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        server = Server(process, url, http)
        try:
            while not _answers(http, ready):
                if process.poll() is not None or time.perf_counter() > started + START_SECONDS:
                    raise RuntimeError("a server did not start")
                time.sleep(0.02)
            server.seconds_to_ready = time.perf_counter() - started
            yield server
        except Exception as error:
            server.stop(0.2)
            log.seek(0)
            error.add_note(f"The log of `{' '.join(process.args)}` ends:\n{log.read()[-2000:]}")
            raise
        finally:
            server.stop(0.2)


def serving(
    bundle: Path, *flags: object, port: int | None = None
) -> contextlib.AbstractContextManager[Server]:
    port = port or free_port()
    command = [sys.executable, "-m", "vaeserve", "serve", bundle, "--port", port, *flags]
    return running(command, port, "/readyz")


def _answers(http: httpx.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx.TransportError:
        return False
