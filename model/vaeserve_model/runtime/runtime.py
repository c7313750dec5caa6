"""A bundle opened on a device, checked and warm."""

import time
from collections.abc import Callable, Generator
from functools import lru_cache

import numpy as np

from vaeserve_model.bundle.folder import REFERENCE, Bundle
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import BundleError, DeviceError, first_line
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.devices import DeviceSettings, choose_device, open_session
from vaeserve_model.runtime.draws import even_draws, stream
from vaeserve_model.runtime.p_values import PValues
from vaeserve_model.runtime.sessions import SHARED_INPUTS, BoundSession, Session, bucket
from vaeserve_model.types import Array, Fields

# Long work pauses before each further run of a graph, so that a scheduler can let other work by.
Steps = Generator[None, None, Fields]

DEFAULT_SAMPLES = 16
# The activations of one chunk: about a CPU's cache, or enough to fill a GPU.
CHUNK_VALUES = {"cpu": 2**19, "cuda": 2**24}


class Runtime(Signature):
    def __init__(self, bundle: Bundle, settings: DeviceSettings | None = None) -> None:
        settings = settings or DeviceSettings()
        self.manifest = manifest = bundle.manifest
        super().__init__(
            manifest.data,
            len(manifest.latents),
            manifest.posterior,
            manifest.parameters,
            manifest.baseline,
        )
        order = np.argsort([-latent.kl for latent in manifest.latents], kind="stable")
        self.latent_order = order
        # The cache must not refer to `self`: a cycle would keep a replaced model in memory.
        self.draws = lru_cache(16)(lambda count, seed: even_draws(count, order, stream(seed)))
        self.p_values = manifest.calibration and PValues(manifest.calibration)

        started = time.perf_counter()
        cuda, self.device_reason = choose_device(bundle.files["encode.onnx"], settings)
        self.device = "cuda" if cuda else "cpu"
        self.bound = (
            cuda if settings.bind is None else settings.bind or (cuda and settings.cuda_graphs)
        )
        self.chunk_draws = max(
            DEFAULT_SAMPLES, CHUNK_VALUES[self.device] // manifest.values_per_draw
        )
        self.sessions = {
            name.removesuffix(".onnx"): self._open(name, graph, settings)
            for name, graph in bundle.files.items()
            if name.endswith(".onnx")
        }
        loaded = time.perf_counter()
        cases = reference.unpack(bundle.files[REFERENCE])
        if fault := reference.disagreement(self.sessions, cases):
            raise DeviceError(f"the self-check failed on {self.device}: {fault}")
        checked = time.perf_counter()
        example = next(case.inputs["x"] for case in cases if case.graph == "encode")
        self.example = (self.windows.cells if self.windows else self.feature_map.rows)(example)
        self.seconds_per_draw, self.seconds_per_encoding = self._warm_up(cases)
        self.timings = {"load": loaded - started, "check": checked - loaded}
        self.timings["warm"] = time.perf_counter() - checked

    def in_chunks(self, count: int, draws: int, work: Callable[[slice], Steps | Fields]) -> Steps:
        """Do `work` on consecutive slices of `count` rows that each cost `draws`, and join them."""
        size = self._chunk_rows(draws)
        if count <= size:
            return (yield from _steps(work(slice(0, count))))
        joined: Fields = {}
        for start in range(0, count, size):
            rows = slice(start, min(start + size, count))
            for name, part in (yield from _steps(work(rows))).items():
                if name not in joined:
                    joined[name] = np.empty((count, *part.shape[1:]), part.dtype)
                joined[name][rows] = part
            yield
        return joined

    def run(self, graph: str, **inputs: Array) -> Fields:
        return self.sessions[graph].run(inputs)

    def _chunk_rows(self, draws: int) -> int:
        """On bound buffers, a size that needs no padding."""
        rows = max(1, self.chunk_draws // draws)
        return bucket(rows + 1) // 4 if self.bound else rows

    def _open(self, name: str, graph: bytes, settings: DeviceSettings) -> Session:
        cuda = self.device == "cuda"
        try:
            session = open_session(graph, cuda, settings)
        except DeviceError:
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            cause = first_line(error)
            raise BundleError(f"onnxruntime cannot load {name} on {self.device}: {cause}") from None
        if self.bound:
            return BoundSession(session, self.device, cuda and settings.cuda_graphs)
        return Session(session)

    def _warm_up(self, cases: list[reference.Case]) -> tuple[float, float]:
        """Run the commonest shapes, and time a draw and an encoding."""
        eps = self.draws(DEFAULT_SAMPLES, 0)
        cases_by_graph = {case.graph: case for case in cases}

        def run(graph: str, rows: int) -> float:
            inputs = {
                name: array if name in SHARED_INPUTS else np.resize(array, (rows, *array.shape[1:]))
                for name, array in cases_by_graph[graph].inputs.items()
            }
            started = time.perf_counter()
            self.sessions[graph].run(inputs | {"eps": eps} if "eps" in inputs else inputs)
            return time.perf_counter() - started

        for graph, draws in (("encode", 1), ("decode", 1), ("sample", 1), ("score", len(eps))):
            for rows in (4**power for power in range(12) if self.bound):
                if rows <= self._chunk_rows(draws):
                    run(graph, rows)
        scored, encoded = self._chunk_rows(len(eps)), self._chunk_rows(1)
        scoring = min(run("score", scored) for _ in range(3))
        encoding = min(run("encode", encoded) for _ in range(3))
        for session in self.sessions.values():
            session.end_warm_up()
        return scoring / (scored * len(eps)), encoding / encoded


def finish(steps: Steps) -> Fields:
    """Run to the end without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def _steps(work: Steps | Fields) -> Steps:
    """Work that has no need to pause gives its fields at once."""
    return work if isinstance(work, dict) else (yield from work)
