"""Running one graph. Every output, and every input but the shared ones, has a row for each row."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from vaeserve_model.runtime.devices import onnxruntime
from vaeserve_model.types import Array, Fields

SHARED_INPUTS = frozenset({"eps", "temperature", "cooling"})


class Session:
    """Hands arrays straight to onnxruntime, which is the quickest way on a CPU."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._outputs = [output.name for output in session.get_outputs()]
        self.row_shapes = {given.name: given.shape[1:] for given in session.get_inputs()}

    def run(self, inputs: Mapping[str, Array]) -> Fields:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def end_warm_up(self) -> None:
        """The shapes seen so far are the ones worth keeping ready."""


class BoundSession(Session):
    """Pads rows to a few sizes, and runs each size on buffers that stay on the device.

    For a warmed size, a GPU then allocates nothing, plans no kernel, and can replay a CUDA graph.
    """

    MOST_SPARE_BINDINGS = 8

    def __init__(self, session: Any, device: str, cuda_graphs: bool) -> None:
        super().__init__(session)
        self._device, self._cuda_graphs = device, cuda_graphs
        self._warmed: dict[object, _Binding] = {}
        self._spare: OrderedDict[object, _Binding] = OrderedDict()
        self._warming = True
        self._lock = threading.Lock()

    def end_warm_up(self) -> None:
        self._warming = False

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
        key = tuple(sorted((name, array.shape) for name, array in inputs.items()))
        binding = self._warmed.get(key) or self._spare.pop(key, None)
        if binding is None:
            # Only warmed shapes are captured: a captured graph's memory is never given back.
            graph_id = len(self._warmed) + 1 if self._warming else -1
            binding = _Binding(
                self._session, inputs, self._device, graph_id if self._cuda_graphs else None
            )
        if self._warming:
            self._warmed[key] = binding
        elif key not in self._warmed:
            self._spare[key] = binding
            if len(self._spare) > self.MOST_SPARE_BINDINGS:
                self._spare.popitem(last=False)
        return binding


def bucket(rows: int) -> int:
    """The least power of four that holds `rows`."""
    return 1 << ((rows - 1).bit_length() + 1) // 2 * 2


class _Binding:
    def __init__(self, session: Any, inputs: Fields, device: str, graph_id: int | None) -> None:
        ort = onnxruntime()
        self._session, self._io, self._options = session, session.io_binding(), ort.RunOptions()
        self._inputs = {
            name: ort.OrtValue.ortvalue_from_shape_and_type(
                array.shape, array.dtype.type, device, 0
            )
            for name, array in inputs.items()
        }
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
        if graph_id is not None:
            self._options.add_run_config_entry("gpu_graph_id", str(graph_id))

    def run(self, inputs: Fields) -> Fields:
        for name, array in inputs.items():
            self._inputs[name].update_inplace(array)
        self._session.run_with_iobinding(self._io, self._options)
        self._io.synchronize_outputs()
        return {name: value.numpy() for name, value in self._outputs.items()}
