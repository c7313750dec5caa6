"""One copy of the weights for all graphs. Each graph points into the safetensors file."""

from collections.abc import Mapping

import numpy as np
import onnx
import safetensors.numpy
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data
from safetensors.torch import save
from torch import Tensor, nn

from vaeserve_model.manifest import WEIGHTS
from vaeserve_model.runtime.bundle import tensor_spans
from vaeserve_model.types import Array

LEAST_SHARED_BYTES = 1024  # a smaller tensor may be a shape, which a graph must hold itself


def with_shared_weights(module: nn.Module, graphs: Mapping[str, bytes]) -> dict[str, bytes]:
    """The file of the module's weights, and the graphs without their own copies of those."""
    file = save(_tensors_of(module))
    offsets = {file[start:end]: start for start, end in tensor_spans(file).values()}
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


def apart_from_weights(module: nn.Module, model: onnx.ModelProto) -> tuple[bytes, bytes]:
    """The files of a bundle's only graph, and of its weights. The model is left without them.

    The module is a part of the model. All of its weights are stored, under its own names.
    """
    arrays = {name: tensor.numpy() for name, tensor in _tensors_of(module).items()}
    known = {array.tobytes(): name for name, array in arrays.items()}
    large = [own for own in model.graph.initializer if len(own.raw_data) >= LEAST_SHARED_BYTES]
    arrays |= {own.name: _array_of(own) for own in large if own.raw_data not in known}
    spans = tensor_spans(file := safetensors.numpy.save(arrays))
    for tensor in large:
        start, end = spans[known.get(tensor.raw_data, tensor.name)]
        set_external_data(tensor, WEIGHTS, start, end - start)
        tensor.ClearField("raw_data")
    return model.SerializeToString(), file


def with_weights(graph: bytes, weights: bytes) -> onnx.ModelProto:
    """A bundle's graph, holding its own weights again."""
    model = onnx.load_from_string(graph)
    for tensor in filter(uses_external_data, model.graph.initializer):
        place = ExternalDataInfo(tensor)
        tensor.raw_data = bytes(memoryview(weights)[place.offset :][: place.length])
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model


def _tensors_of(module: nn.Module) -> dict[str, Tensor]:
    tensors = dict(module.named_parameters()) | dict(module.named_buffers())
    return {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}


def _array_of(tensor: onnx.TensorProto) -> Array:
    """Types that safetensors may not know, as in a quantised network, go as bytes."""
    if tensor.data_type == onnx.TensorProto.FLOAT:
        return onnx.numpy_helper.to_array(tensor)
    return np.frombuffer(tensor.raw_data, np.uint8)
