"""The workloads of the comparison, and the peers with the configurations worth a trial."""

import json
import shutil
import subprocess
import venv
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.serving.load import Outcome, Request
from benchmarks.serving.models import DEFAULT_TABLE, IMAGE, TABLE, Recipe
from benchmarks.serving.servers import ROOT, Server, free_port, running
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.runtime.draws import error_factor
from vaeserve_model.runtime.runtime import Runtime


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    model: Recipe
    route: str
    rows: int
    connections: int
    binary: bool = False

    @property
    def label(self) -> str:
        return f"{self.name}-default" if self.model is DEFAULT_TABLE else self.name

    @property
    def is_latency(self) -> bool:
        return self.connections == 1

    def figure(self, outcome: Outcome) -> float:
        return outcome.p50_ms if self.is_latency else outcome.rate * self.rows

    def best(self, figures: Mapping[object, float]) -> object:
        return (min if self.is_latency else max)(figures, key=figures.get)

    def request(self, for_peer: bool) -> Request:
        """In binary the peers take and give bare float32, and vaeserve .npy and .npz."""
        x = self.model.rows(self.rows)
        if not self.binary:
            return Request.json(self.route, x=x)
        if for_peer:
            return Request(self.route, x.tobytes(), {"Content-Type": "application/octet-stream"})
        return Request.npy(self.route, x)

    def graph_config(self, work: Path) -> dict:
        """What a peer needs, besides the graph, to give vaeserve's numbers."""
        bundle = self.model.bundle(work)
        runtime = Runtime(read_bundle(bundle))
        return {
            "bundle": str(bundle),
            "route": self.route,
            "binary": self.binary,
            "width": runtime.schema.width,
            "eps": runtime.draws(runtime.default_samples.elbo, 0).tolist(),
            "error_factor": error_factor(runtime.default_samples.elbo),
            "held_out": runtime.manifest.calibration.anomaly_scores,
        }


WORKLOADS = (
    Workload("W1", "table /encode, 1 row, 1 connection, p50 ms", TABLE, "/encode", 1, 1),
    Workload("W2", "table /elbo, 1 row, 64 connections, requests/s", TABLE, "/elbo", 1, 64),
    Workload("W3", "image /encode, 64 JSON rows, 8 connections, rows/s", IMAGE, "/encode", 64, 8),
    Workload("W4", "W3 in binary, rows/s", IMAGE, "/encode", 64, 8, binary=True),
)
ON_DEFAULT_MODEL = tuple(replace(one, model=DEFAULT_TABLE) for one in WORKLOADS[:2])


@dataclass(frozen=True)
class Peer:
    name: str
    requirements: Sequence[str]  # constraints.txt pins those that have no version here
    ready: str
    tunings: Mapping[str, Sequence[dict]]

    def install(self, work: Path) -> Path:
        """The Python of an environment of its own."""
        folder = work / "environments" / self.name
        python, receipt = folder / "bin/python", folder / "requirements.txt"
        wanted = "\n".join((*self.requirements, "numpy", "onnxruntime", "orjson"))
        if not receipt.exists() or receipt.read_text() != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            venv.create(folder, with_pip=True, symlinks=True)
            pip = [python, "-m", "pip", "install", "-qq", "-c", ROOT / "constraints.txt"]
            subprocess.run([*pip, *wanted.split()], check=True)
            receipt.write_text(wanted)
        return python

    def serving(self, work: Path, config: dict) -> AbstractContextManager[Server]:
        port = free_port()
        command = [self.install(work), "-m", f"{__package__}.peer_servers.on_{self.name}"]
        variables = {"PEER": json.dumps({**config, "port": port}), "OTEL_SDK_DISABLED": "true"}
        return running(command, port, self.ready, variables)


def _batches(*sizes_and_waits: tuple[int, int], **more: str) -> list[dict]:
    return [{"batch": size, "wait_ms": wait, **more} for size, wait in sizes_and_waits]


PEERS = (
    Peer(
        "fastapi",
        ["fastapi", "uvicorn[standard]"],
        "/docs",
        {name: [{"handler": "def"}, {"handler": "async"}] for name in ("W1", "W2", "W3")},
    ),
    Peer(
        "litserve",
        ["litserve==0.2.19", "pyzmq==27.3.0"],
        "/health",
        {
            "W1": _batches((1, 0), queue="zmq") + _batches((1, 0), queue="manager"),
            "W2": _batches((1, 0), (32, 5), queue="manager") + _batches((1, 0), queue="zmq"),
            "W3": _batches((1, 0), (4, 2), queue="zmq") + _batches((1, 0), queue="manager"),
            "W4": _batches((1, 0), (4, 2), queue="zmq") + _batches((1, 0), queue="manager"),
        },
    ),
    Peer(
        "mosec",
        ["mosec==0.9.8", "defspec==0.7.1", "msgspec==0.23.0", "offapi==0.1.4"],
        "/",
        {
            "W1": _batches((1, 0)),  # it waits only for a batch, and a lone request makes none
            "W2": _batches((16, 1), (32, 1), (64, 1), (64, 5)),
            "W3": _batches((1, 0), (4, 1), (8, 2)),
            "W4": _batches((1, 0), (4, 1), (8, 2)),
        },
    ),
)
