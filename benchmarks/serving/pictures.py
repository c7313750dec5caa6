"""A model with a backbone over HTTP, beside its bare backbone in onnxruntime, on one thread each.

The two take turns on one core, and are compared by CPU time. A figure is the rounds' median.
"""

import io
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from benchmarks import figures
from benchmarks.serving import script
from benchmarks.serving.load import Request, loading
from benchmarks.serving.servers import SERVER_CORE, Server, move_to_load_core, serving
from vaeserve._files.folders import picture_names
from vaeserve_training.backbones import PIXELS, open_backbone

CAMERA = 4000, 3000  # width and height
ROUNDS, RUNS = 9, 16


def upload(picture: bytes, path: str = "/elbo") -> Request:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return Request(path, picture, {"Content-Type": f"image/{kind}"})


def from_a_camera(picture: bytes) -> bytes:
    """Enlarged, and with a sensor's noise, which is what makes a JPEG long."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB").resize(CAMERA))
    noise = np.random.default_rng(0).integers(0, 12, pixels.shape, np.uint8)
    Image.fromarray(np.minimum(pixels, 243) + noise).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def bare(name: str, size: tuple[int, int]) -> Callable[[], float]:
    """Gives a function that measures the CPU milliseconds for one picture."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = open_backbone(name, size).model.SerializeToString()
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def milliseconds() -> float:
        given = {PIXELS: np.random.default_rng(0).random((1, 3, *size), np.float32)}
        session.run(None, given)
        started = time.process_time()
        for _ in range(RUNS):
            session.run(None, given)
        return 1000 * (time.process_time() - started) / RUNS

    def on_the_servers_core() -> float:
        os.sched_setaffinity(0, {SERVER_CORE})
        found = milliseconds()
        move_to_load_core()
        return found

    return on_the_servers_core


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def counter(server: Server, name: str) -> float:
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"vaeserve_{name}"))


def served(server: Server, requests: list[Request], connections: int, seconds: int) -> list[float]:
    """CPU milliseconds for each picture, pictures a second, pictures a batch, and refusals."""

    def counts() -> np.ndarray:
        batches = (counter(server, f"batch_rows_{part}") for part in ("sum", "count"))
        return np.array([cpu_seconds(server), *batches])

    before = counts()
    with loading(server, requests, connections, seconds) as outcome:
        load = outcome()
    requests[0].send(server).raise_for_status()  # it waits behind whatever is still running
    cpu, pictures, batches = counts() - before
    return [1000 * cpu / pictures, load.rate, pictures / batches, load.failed]


def health_beside(server: Server, request: Request, seconds: int) -> list[float]:
    """The median and the longest milliseconds of /healthz, while four callers upload."""

    def waits() -> Iterator[float]:
        for _ in range(50 * seconds):
            started = time.perf_counter()
            server.http.get("/healthz").raise_for_status()
            yield 1000 * (time.perf_counter() - started)
            time.sleep(0.02)

    with loading(server, [request], 4, 10 * seconds):
        found = list(waits())
    return [statistics.median(found), max(found)]


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("model", type=Path, help="a bundle that was trained with --backbone")
    parser.add_argument("pictures", type=Path, help="a folder")
    parser.add_argument("--backbone", help="its ONNX file, if it has no name")
    parser.add_argument("--seconds", type=int, default=2, help="for each round")
    options = parser.parse_args()
    names = itertools.islice(picture_names(options.pictures), 20)
    pictures = [(options.pictures / name).read_bytes() for name in names]
    camera = upload(from_a_camera(pictures[0]))
    cases = [
        ("/elbo", 1, list(map(upload, pictures))),
        ("/elbo", 8, list(map(upload, pictures))),
        ("/elbo?explain=true", 8, [upload(own, "/elbo?explain=true") for own in pictures]),
        (f"/elbo, 12 megapixels in {len(camera.body) / 1e6:.1f} MB", 4, [camera]),
    ]
    with serving(options.model.resolve(), "--device", "cpu") as server:
        move_to_load_core()
        model = server.http.get("/model").json()
        backbone = bare(options.backbone or model["backbone"], tuple(model["shape"][:2]))

        def line(name: str, connections: int, requests: list[Request]) -> list:
            rounds = [
                [backbone(), *served(server, requests, connections, options.seconds)]
                for _ in range(ROUNDS)
            ]
            alone, cpu, *others = np.median(rounds, 0).tolist()
            ratio = statistics.median(own[1] / own[0] for own in rounds)
            return [name, connections, alone, cpu, ratio, *others]

        header = ["Request", "Callers", "Backbone, CPU ms", "Served, CPU ms", "Ratio"]
        figures.table(
            [*header, "Pictures/s", "Pictures a batch", "Refused"], itertools.starmap(line, cases)
        )
        figures.table(
            ["/healthz beside large uploads: median, ms", "Longest, ms"],
            [health_beside(server, camera, options.seconds)],
        )


if __name__ == "__main__":
    main()
