"""Requests, and sending many of them with wrk."""

import io
import json
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx
import numpy as np
import orjson

from benchmarks.serving.servers import LOAD_CORE, Server, pinned

FRESH = "{fresh}"  # in a path, wrk puts a new random number here each time
NPY, NPZ = "application/x-npy", "application/x-npz"


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, path: str, **fields: object) -> Self:
        body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
        return cls(path, body, {"Content-Type": "application/json"})

    @classmethod
    def npy(cls, path: str, rows: np.ndarray) -> Self:
        file = io.BytesIO()
        np.save(file, rows)
        return cls(path, file.getvalue(), {"Content-Type": NPY, "Accept": NPZ})

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    def send(self, server: Server) -> httpx.Response:
        return server.http.request(self.method, self.path, content=self.body, headers=self.headers)

    def __bytes__(self) -> bytes:
        headers = {"Host": "127.0.0.1", "Content-Length": len(self.body), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


def fields_of(reply: httpx.Response) -> dict:
    is_npz = reply.headers["Content-Type"] == NPZ
    return dict(np.load(io.BytesIO(reply.content))) if is_npz else reply.json()


@dataclass(frozen=True)
class Outcome:
    answered: int
    seconds: float
    refused: int  # answered with a status of 400 or more
    lost: int  # to a socket error or a timeout
    p50_ms: float
    worst_ms: float
    replies: dict[str, int]  # by "<status> <model id>", if they were tallied

    @property
    def failed(self) -> int:
        return self.refused + self.lost

    @property
    def rate(self) -> float:
        return (self.answered - self.refused) / self.seconds

    @property
    def statuses(self) -> Counter[int]:
        return sum((Counter({int(key[:3]): n}) for key, n in self.replies.items()), Counter())


@contextmanager
def loading(
    server: Server,
    requests: Sequence[Request],
    connections: int,
    seconds: int = 600,
    tally: bool = False,
    pause_ms: int = 0,
) -> Iterator[Callable[..., Outcome]]:
    """Start wrk, and give a function that waits for its outcome, or with `now` cuts it short."""
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%b" % (len(text), text) for text in map(bytes, requests))
        file.flush()
        script = Path(__file__).with_suffix(".lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout", 30, "-s", script]
        command = pinned(LOAD_CORE, "wrk", *options, server.url, file.name, int(tally), pause_ms)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as wrk:

            def outcome(now: bool = False) -> Outcome:
                if now:
                    wrk.send_signal(signal.SIGINT)
                output, _ = wrk.communicate(timeout=seconds + 60)
                return Outcome(**json.loads(output.splitlines()[-1]))

            try:
                yield outcome
            finally:
                wrk.kill()


def measure(server: Server, request: Request, connections: int, seconds: int) -> Outcome:
    with loading(server, [request], connections, seconds) as outcome:
        return outcome()
