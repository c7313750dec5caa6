"""One copy of the weights for all graphs. Each graph points into the safetensors file."""

import json
from collections.abc import Iterator, Mapping

import onnx
from onnx.external_data_helper import set_external_data
from safetensors.torch import save
from torch import nn

from vaeserve_model.manifest import WEIGHTS

LEAST_SHARED_BYTES = 1024  # a smaller tensor may be a shape, which a graph must hold itself


def with_shared_weights(module: nn.Module, graphs: Mapping[str, bytes]) -> dict[str, bytes]:
    """The file of the module's weights, and the graphs without their own copies of those."""
    tensors = dict(module.named_parameters()) | dict(module.named_buffers())
    file = save({name: tensor.contiguous().clone() for name, tensor in tensors.items()})
    offsets = {file[start:end]: start for start, end in _spans(file)}
    shared = {WEIGHTS: file}
    for name, graph in graphs.items():
        model = onnx.load_from_string(graph)
        for tensor in model.graph.initializer:
            data = tensor.raw_data
            if len(data) >= LEAST_SHARED_BYTES and data in offsets:
                set_external_data(tensor, WEIGHTS, offsets[data], len(data))
                tensor.ClearField("raw_data")
        shared[name] = model.SerializeToString()
    return shared


def _spans(file: bytes) -> Iterator[tuple[int, int]]:
    """Where each tensor lies. The file starts with the length of its header, which is JSON."""
    body = 8 + int.from_bytes(file[:8], "little")
    for entry in json.loads(file[8:body]).values():
        yield body + entry["data_offsets"][0], body + entry["data_offsets"][1]
