"""A bundle opened on a device, checked and warm."""

import copy
import re
import time
import timeit
from collections.abc import Callable, Generator
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import BundleError, DeviceError, VaeserveError, first_line
from vaeserve_model.fields.allowances import Allowances
from vaeserve_model.manifest import REFERENCE, Calibration
from vaeserve_model.runtime import cost, reference
from vaeserve_model.runtime.bundle import Bundle, Steps
from vaeserve_model.runtime.devices import (
    NEEDS,
    DeviceSettings,
    OnnxGraph,
    choose_device,
    open_session,
)
from vaeserve_model.runtime.draws import even_draws, stream
from vaeserve_model.runtime.p_values import PValues
from vaeserve_model.runtime.sessions import (
    SHARED_INPUTS,
    BoundSession,
    DormantSession,
    Session,
    bucket,
    sizes_within,
)
from vaeserve_model.types import Array, Fields

T = TypeVar("T")

# A chunk's size is counted in the decoder's activations, here called values.
CPU_CHUNK_VALUES = 2**20  # a few milliseconds of work; with less, starting operators would rule
MOST_VALUES = 2**25  # of a chunk that is made larger, so that a backbone need not run again
# A graph takes 2 to 12 bytes of GPU memory for each value, and its arena needs room to spare.
GPU_BYTES_PER_VALUE = 16
ALARM_MEMORY = 4  # an anomaly score takes this many times the memory of the draws that last as long
ENCODER_VALUES = 2048  # about the most that a table's encoder adds to a row
MOST_CHUNK_ROWS = 4096  # so that a small model does not take all the memory that is allowed
LEAN_CUT = 64  # of a chunk on a GPU that many models share
# A node's operator as an ONNX file spells it: field 4, the length of the name, and the name.
CONVOLUTION = re.compile(rb"\x22(\x04Conv|\x0dConvTranspose)")


class Runtime(Signature):
    def __init__(
        self,
        bundle: Bundle,
        settings: DeviceSettings | None = None,
        most_rows: int = 2**30,
        lean: bool = False,
    ) -> None:
        """`most_rows` is what a call can have. A `lean` runtime is one of many in its process."""
        settings = settings or DeviceSettings()
        self.manifest = manifest = bundle.manifest
        super().__init__(
            manifest.data,
            len(manifest.latents),
            manifest.posterior,
            manifest.parameters,
            manifest.default_samples,
            manifest.estimation,
            manifest.baseline,
            has_anomaly_score="anomaly.onnx" in bundle.files or bundle.has_one_graph,
            excuses_cells=manifest.allowances.excuses_cells,
        )
        self.adapter, self.capabilities = bundle.adapter, bundle.capabilities
        self.has_one_graph = bundle.has_one_graph
        encoding = "elbo" if self.has_one_graph else "encode"
        order = np.argsort([-latent.kl for latent in manifest.latents], kind="stable")
        self.latent_order = order
        # The cache must not refer to `self`: a cycle would keep a replaced model in memory.
        self.draws = lru_cache(16)(lambda count, seed: even_draws(count, order, stream(seed)))
        self.p_values = PValues(manifest.calibration) if manifest.calibration else None

        cases = reference.unpack(bundle.files[REFERENCE])
        if fault := reference.misreading(self.schema, bundle.files[REFERENCE]):
            raise BundleError(f"the self-check failed: {fault}")
        example = next(case.inputs["x"] for case in cases if case.graph == encoding)
        self.example = self.schema.restored(self.feature_map.rows(example))
        self._most_rows, self._lean = most_rows, lean
        self.work_per_pass = cost.work_per_pass(manifest)

        cuda, self.device_reason = choose_device(bundle.graph(encoding), settings)
        try:
            self._start(bundle, cases, settings, "cuda" if cuda else "cpu")
        except VaeserveError as error:
            if not cuda or settings.device != "auto":
                raise
            self.device_reason = f"CUDA is not in use: it started, but {error}"
            self._start(bundle, cases, settings, "cpu")

    def calibrated(self, calibration: Calibration | None) -> "Runtime":
        """One that runs the same sessions, and measures its scores against other rows."""
        other = copy.copy(self)
        other.manifest = self.manifest.model_copy(update={"calibration": calibration})
        other.p_values = PValues(calibration) if calibration else None
        return other

    def allowing(self, allowances: Allowances) -> "Runtime":
        """One that runs the same sessions, and takes other things for ordinary."""
        other = copy.copy(self)
        other.manifest = self.manifest.model_copy(update={"allowances": allowances})
        other.excuses_cells = allowances.excuses_cells
        return other

    def flaws(self, x: Array) -> Array:
        """As `Kind.flaws`, but no row fails a check that calibration has waived."""
        flaws = self.modelled.flaws(x)
        if waived := self.manifest.allowances.waived:
            flaws[:, waived] = False
        return flaws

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
                elif part.dtype > joined[name].dtype:  # it has longer text
                    joined[name] = joined[name].astype(part.dtype)
                joined[name][rows] = part
            yield
        return joined

    def run(self, graph: str, **inputs: Array) -> Fields:
        if graph in self.sessions:
            return self.sessions[graph].run(inputs)
        if self.has_one_graph:
            return self.run("elbo", eps=self.draws(self.default_samples.elbo, 0), **inputs)
        return self.adapter.stand_ins[graph](self, **inputs)

    def batch_rows(self, passes: int) -> int:
        """The most rows of several requests to run together, if each costs so many passes."""
        return self.chunk_draws // max(1, passes - self.schema.passes_to_features)

    @property
    def _scoring_graphs(self) -> dict[str, int]:
        """The graphs that a default /elbo runs, and the draws that a row costs in each."""
        draws = max(self.default_samples.elbo, self.draws_per_alarm)
        return dict.fromkeys(self.adapter.scoring_graphs, draws)

    def _chunk_rows(self, draws: int) -> int:
        """On a GPU or on bound buffers, a size that needs no padding."""
        if self.has_one_graph:  # whatever is asked of a row, it passes the whole graph
            draws = max(draws, self._scoring_graphs["elbo"])
        rows = max(1, self.chunk_draws // draws)
        if self.device == "cpu" and not self.bound:
            return rows
        # A row also passes the encoder, which for a tiny decoder is most of its memory.
        most = max(1, self._chunk_values // (self.manifest.values_per_draw + ENCODER_VALUES))
        return sizes_within(min(rows, most, MOST_CHUNK_ROWS, bucket(self._most_rows)))[0]

    def _size_chunks(self, settings: DeviceSettings) -> None:
        """On a CPU a chunk is brief, and on a GPU it fits the memory that is allowed."""
        values, self.draws_per_alarm = CPU_CHUNK_VALUES, self.manifest.draws_per_alarm
        if self.device == "cuda":
            memory = settings.gpu_memory_mb * 2**20 // (LEAN_CUT if self._lean else 1)
            values = memory // GPU_BYTES_PER_VALUE
            self.draws_per_alarm *= ALARM_MEMORY
        elif self.has_one_graph:
            values = np.clip(
                cost.DRAWS_A_RUN * self.manifest.values_per_draw, values, MOST_VALUES
            ).item()
        self._chunk_values = values
        self.chunk_draws = max(self.default_samples.elbo, values // self.manifest.values_per_draw)

    def _start(
        self, bundle: Bundle, cases: list[reference.Case], settings: DeviceSettings, device: str
    ) -> None:
        started, cuda, self.device = time.perf_counter(), device == "cuda", device
        self.bound = (
            cuda if settings.bind is None else settings.bind or (cuda and settings.cuda_graphs)
        )
        self._size_chunks(settings)
        openers = {
            name.removesuffix(".onnx"): partial(
                _open,
                name,
                bundle.graph(name.removesuffix(".onnx")),
                device,
                settings,
                self.bound,
                self._lean,
            )
            for name in bundle.files
            if name.endswith(".onnx")
        }
        self.sessions = {name: opener() for name, opener in openers.items()}
        loaded = time.perf_counter()
        try:
            self.seconds_per_draw, self.seconds_per_encoding = self._warm_up(cases)
        except Exception as error:  # onnxruntime's errors share no other base
            if "memory" in str(error).lower():
                remedy = "lower --gpu-memory-mb if the GPU is full, and otherwise raise it"
                raise DeviceError(f"a graph ran out of memory on {device}; {remedy}") from None
            named = reference.disagreement(self.sessions, cases)
            raise _failed(device, named or f"a graph does not run: {first_line(error)}") from None
        warmed = time.perf_counter()
        if fault := reference.disagreement(self.sessions, cases):  # captured graphs are checked too
            raise _failed(device, fault)
        if self._lean and not self.bound:
            for name in openers.keys() - set(self._scoring_graphs):
                self.sessions[name] = DormantSession(self.sessions[name], openers[name])
        self.timings = {"load": loaded - started, "warm": warmed - loaded}
        self.timings["check"] = time.perf_counter() - warmed

    def _warm_up(self, cases: list[reference.Case]) -> tuple[float, float]:
        """Run the shapes of requests with default options, and time a draw and an encoding."""
        eps = self.draws(self.default_samples.elbo, 0)
        examples = {case.graph: case.inputs for case in cases}

        def inputs(graph: str, rows: int) -> Fields:
            given = {
                name: array if name in SHARED_INPUTS else np.resize(array, (rows, *array.shape[1:]))
                for name, array in examples[graph].items()
            }
            return given | {"eps": eps} if "eps" in given else given

        def seconds_a_row(graph: str) -> float:
            is_slow = self.has_one_graph and self.device == "cpu"
            rows = 1 if is_slow else self._chunk_rows(costs[graph])
            run = partial(self.sessions[graph].run, inputs(graph, rows))
            return min(timeit.repeat(run, repeat=2 if is_slow else 3, number=1)) / rows

        costs = self._scoring_graphs
        if not self.has_one_graph:
            costs = {"encode": 1, "sample": 1, "decode": cost.passes_to_decode(self)} | costs
        for graph, draws in costs.items() if self.bound else ():
            for rows in sizes_within(self._chunk_rows(draws)):  # the others fit the first's memory
                self.sessions[graph].warm(inputs(graph, rows))
        for session in self.sessions.values():
            session.capture()
        scoring = sum(seconds_a_row(graph) for graph in self._scoring_graphs)
        if self.has_one_graph:
            before = cost.passes_to_features(self)
            return scoring / (before + len(eps)), scoring / (before + 1)
        return scoring / (len(eps) * cost.scorings(self)), seconds_a_row("encode")


def _open(
    name: str, graph: OnnxGraph, device: str, settings: DeviceSettings, bound: bool, lean: bool
) -> Session:
    cuda = device == "cuda"
    opener = partial(open_session, graph, cuda, settings, shares_memory=lean)
    try:
        session = opener()
    except DeviceError:
        raise
    except Exception as error:  # onnxruntime's errors share no other base
        cause = first_line(error)
        raise BundleError(f"onnxruntime cannot load {name} on {device}: {cause}") from None
    if bound:
        reopen = opener if cuda and CONVOLUTION.search(graph.model) else None
        return BoundSession(session, device, cuda and settings.cuda_graphs, reopen)
    return Session(session)


def _failed(device: str, fault: str) -> DeviceError:
    needs = f" ({NEEDS})" if device == "cuda" else ""
    return DeviceError(f"the self-check failed on {device}: {fault}{needs}")


def finish(steps: Generator[None, None, T]) -> T:
    """Run to the end without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def _steps(work: Steps | Fields) -> Steps:
    """The work as steps, whether it is a generator or has already given its fields."""
    return work if isinstance(work, dict) else (yield from work)
