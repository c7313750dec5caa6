"""Running one graph. Every output, and every input but the shared ones, has a row for each row."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from vaeserve_model.runtime.devices import onnxruntime
from vaeserve_model.types import Array, Fields

SHARED_INPUTS = frozenset({"eps", "temperature", "cooling"})
NO_GRAPH = -1  # the id under which onnxruntime neither captures nor replays
# The rows that bound buffers hold. Padding a few rows costs a GPU nothing, and padding many does.
SIZES = (1, 4, 16, *(2**power for power in range(6, 63)))


class Session:
    """Hands arrays straight to onnxruntime, which is the quickest way on a CPU."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._outputs = [output.name for output in session.get_outputs()]
        self.row_shapes = {given.name: given.shape[1:] for given in session.get_inputs()}

    def run(self, inputs: Mapping[str, Array]) -> Fields:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def warm(self, inputs: Mapping[str, Array]) -> None:
        """Keep ready what it takes to run inputs of these shapes."""

    def capture(self) -> None:
        """Once every shape has been warmed, and so has taken its memory."""


class DormantSession(Session):
    """Opens on its first use. Open, a small graph takes several times its own size."""

    def __init__(self, awake: Session, reopen: Callable[[], Session]) -> None:
        self.row_shapes, self._reopen = awake.row_shapes, reopen

    def run(self, inputs: Mapping[str, Array]) -> Fields:
        return self._awake.run(inputs)

    @cached_property
    def _awake(self) -> Session:
        return self._reopen()


class BoundSession(Session):
    """Pads rows to a few sizes, and runs each size on buffers that stay on the device.

    A convolution on CUDA keeps its plan only for the last shape that it saw. So for a graph that
    has one, `reopen` gives each warmed size after the first an onnxruntime session of its own.
    """

    MOST_SPARE_BINDINGS = 8

    def __init__(
        self, session: Any, device: str, cuda_graphs: bool, reopen: Callable[[], Any] | None
    ) -> None:
        super().__init__(session)
        self._device, self._cuda_graphs, self._reopen = device, cuda_graphs, reopen
        self._warmed: dict[object, _Binding] = {}
        self._spare: OrderedDict[object, _Binding] = OrderedDict()
        self._lock = threading.Lock()

    def warm(self, inputs: Mapping[str, Array]) -> None:
        session = self._reopen() if self._reopen and self._warmed else self._session
        self._warmed[_shapes(inputs)] = _Binding(session, inputs, self._device)
        self.run(inputs)

    def capture(self) -> None:
        """Only warmed shapes, since a captured graph's memory is never given back."""
        for number, binding in enumerate(self._warmed.values() if self._cuda_graphs else (), 1):
            binding.capture(number)

    def run(self, inputs: Mapping[str, Array]) -> Fields:
        rows = next(len(array) for name, array in inputs.items() if name not in SHARED_INPUTS)
        # Padding repeats the last row, which is sure to be a valid one.
        index = np.arange(bucket(rows)).clip(max=rows - 1)
        padded = {
            name: np.ascontiguousarray(array) if name in SHARED_INPUTS else array[index]
            for name, array in inputs.items()
        }
        with self._lock:
            outputs = self._binding(padded).run(padded)
            return {name: array[:rows].copy() for name, array in outputs.items()}

    def _binding(self, inputs: Fields) -> "_Binding":
        key = _shapes(inputs)
        if key in self._warmed:
            return self._warmed[key]
        binding = self._spare.pop(key, None) or _Binding(self._session, inputs, self._device)
        self._spare[key] = binding
        if len(self._spare) > self.MOST_SPARE_BINDINGS:
            self._spare.popitem(last=False)
        return binding


def bucket(rows: int) -> int:
    """The least size that holds `rows`."""
    return next(size for size in SIZES if size >= rows)


def sizes_within(rows: int) -> list[int]:
    """The sizes of at most `rows`, the largest first."""
    return [size for size in reversed(SIZES) if size <= rows]


def _shapes(inputs: Mapping[str, Array]) -> object:
    return tuple(sorted((name, array.shape) for name, array in inputs.items()))


class _Binding:
    """The buffers on the device for one shape of each input."""

    def __init__(self, session: Any, inputs: Mapping[str, Array], device: str) -> None:
        ort = onnxruntime()
        self._session, self._io, self._options = session, session.io_binding(), _as_graph(NO_GRAPH)
        self._inputs = {
            name: ort.OrtValue.ortvalue_from_shape_and_type(
                array.shape, array.dtype.type, device, 0
            )
            for name, array in inputs.items()
        }
        self._uploaded: Fields = {}  # what the shared inputs' buffers now hold
        for name, value in self._inputs.items():
            self._io.bind_ortvalue_input(name, value)
        rows = next(len(array) for name, array in inputs.items() if name not in SHARED_INPUTS)
        self._outputs = {}
        for output in session.get_outputs():
            dtype = np.float64 if output.type == "tensor(double)" else np.float32
            value = ort.OrtValue.ortvalue_from_shape_and_type(
                [rows, *output.shape[1:]], dtype, device, 0
            )
            self._io.bind_ortvalue_output(output.name, value)
            self._outputs[output.name] = value

    def capture(self, number: int) -> None:
        """It runs on the inputs that it was warmed with."""
        self._options = _as_graph(number)
        self._session.run_with_iobinding(self._io, self._options)

    def run(self, inputs: Fields) -> Fields:
        for name, array in inputs.items():
            if name in self._uploaded and np.array_equal(array, self._uploaded[name]):
                continue
            self._inputs[name].update_inplace(array)
            if name in SHARED_INPUTS:
                self._uploaded[name] = array.copy()
        self._session.run_with_iobinding(self._io, self._options)
        self._io.synchronize_outputs()
        return {name: value.numpy() for name, value in self._outputs.items()}


def _as_graph(number: int) -> Any:
    options = onnxruntime().RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(number))
    return options
