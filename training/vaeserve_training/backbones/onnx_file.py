"""A user's own backbone. It is run on trial pictures, since stated shapes may be wrong."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter
from onnx.utils import Extractor

from vaeserve_model.errors import InputError, first_line, quote
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, open_session
from vaeserve_model.types import Array
from vaeserve_training.backbones.contract import FEATURES, PIXELS, Backbone, Size, fitted
from vaeserve_training.export.graphs import OPSET

USUAL_STRIDES = (32, 14)  # tried when a graph fails at the size that was asked for
MOST_LEADING_TOKENS = 8  # a transformer's class token and registers, which describe no patch
CONTRACT = (
    "A backbone takes float32 [pictures, 3, height, width] in [0, 1], "
    "and gives [pictures, channels, rows, columns]"
)


class _UnfitError(Exception):
    """What is wrong with the graph, in words that follow its file's name."""


def from_file(path: Path, size: Size) -> Backbone:
    try:
        model = _read(path)
        stated = _take_pixels(model)
        size, outputs = _working_size(model, size, stated)
        name = _feature_output(outputs)
        _give_features(model, name, outputs[name].shape[1:], size)
        return _checked(model, size)
    except _UnfitError as error:
        raise InputError(f"the backbone {path} {error}. {CONTRACT}") from error


def _read(path: Path) -> onnx.ModelProto:
    """With any weights that lie beside the file, and in the operator set of our own graphs."""
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf and onnx raise errors of many kinds
        raise _UnfitError(f"cannot be read as ONNX ({first_line(error)})") from error
    try:
        return version_converter.convert_version(model, OPSET)
    except Exception as error:
        raise _UnfitError(
            f"cannot be converted to opset {OPSET}, so export it with that ({first_line(error)})"
        ) from error


def _take_pixels(model: onnx.ModelProto) -> Size:
    """Give the graph our input, with free axes. Returns the sides that it had fixed, or 0."""
    graph = model.graph
    weights = {weight.name for weight in graph.initializer}
    inputs = [given for given in graph.input if given.name not in weights]
    if len(inputs) != 1:
        raise _UnfitError(f"has {len(inputs)} inputs")
    tensor = inputs[0].type.tensor_type
    sizes = [max(0, axis.dim_value) for axis in tensor.shape.dim]
    if tensor.elem_type != onnx.TensorProto.FLOAT or len(sizes) != 4 or sizes[1] not in (0, 3):
        kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
        raise _UnfitError(f"takes {kind} [{', '.join(str(side or 'any') for side in sizes)}]")
    if inputs[0].name != PIXELS:
        graph.node.insert(0, helper.make_node("Identity", [PIXELS], [inputs[0].name]))
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(PIXELS, onnx.TensorProto.FLOAT, [None] * 4))
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return sizes[2], sizes[3]


def _working_size(
    model: onnx.ModelProto, size: Size, stated: Size
) -> tuple[Size, dict[str, Array]]:
    """The size nearest to the wanted one that the graph's patches cover, and its outputs there."""

    def tried(size: Size) -> tuple[Size, dict[str, Array]]:
        size = stated[0] or size[0], stated[1] or size[1]
        return size, _run(model, _trial_pictures(size))

    for stride in (1, *USUAL_STRIDES):
        try:
            working, outputs = tried(fitted(size, stride))
            break
        except _UnfitError:
            if stride == USUAL_STRIDES[-1]:
                raise
    name = _feature_output(outputs)
    _, (rows, columns), _ = _layout(outputs[name].shape[1:], working)
    even = fitted(working, round(max(working) / max(rows, columns)))
    if even != working:
        with suppress(_UnfitError):
            return tried(even)
    return working, outputs


def _feature_output(outputs: dict[str, Array]) -> str:
    """The only output that describes patches. Logits and pooled features describe the picture."""
    names = [
        name
        for name, value in outputs.items()
        if np.ndim(value) in (3, 4) and sum(side > 1 for side in value.shape[1:]) > 1
    ]
    if len(names) == 1:
        return names[0]
    listed = ", ".join(f"{quote(n)} {list(np.shape(outputs[n]))}" for n in names or outputs)
    if names:
        raise _UnfitError(f"has several maps of features ({listed}), so export it with one")
    raise _UnfitError(
        f"describes whole pictures and not their patches ({listed}), "
        "so export it without its pooling and classifier"
    )


def _layout(shape: tuple[int, ...], size: Size) -> tuple[int, Size, bool]:
    """The channels and the grid in one picture's features, and whether the channels come last."""
    if len(shape) == 3:
        if _covers((shape[1], shape[2]), size):
            return shape[0], (shape[1], shape[2]), False
        if _covers((shape[0], shape[1]), size):
            return shape[2], (shape[0], shape[1]), True
    else:
        grids = {(size[0] // stride, size[1] // stride) for stride in range(2, min(size) + 1)}
        grids = {g for g in grids if 0 <= shape[0] - g[0] * g[1] <= MOST_LEADING_TOKENS}
        if len(grids) == 1:
            return shape[1], grids.pop(), True
    raise _UnfitError(
        f"gives {list(shape)} for a picture of {size[0]} × {size[1]}, which is no clear grid"
    )


def _covers(grid: Size, size: Size) -> bool:
    """Whether the grid has the picture's shape, give or take a patch."""
    (rows, columns), (height, width) = grid, size
    fits = rows <= height and columns <= width
    return fits and abs(rows * width - columns * height) <= max(size)


def _give_features(model: onnx.ModelProto, name: str, shape: tuple[int, ...], size: Size) -> None:
    """Make `name`, laid out as a map with channels first, the graph's only output."""
    graph = model.graph
    channels, (rows, columns), channels_last = _layout(shape, size)

    def then(operator: str, *constants: list[int], **attributes: object) -> None:
        nonlocal name
        output = f"{FEATURES}_{len(graph.node)}"
        names = [f"{output}_{i}" for i in range(len(constants))]
        graph.initializer.extend(map(numpy_helper.from_array, np.array(constants, np.int64), names))
        graph.node.append(helper.make_node(operator, [name, *names], [output], **attributes))  # type: ignore[arg-type]
        name = output

    if len(shape) == 2:
        then("Slice", [shape[0] - rows * columns], [shape[0]], [1])
        then("Reshape", [-1, rows, columns, channels])
    if channels_last:
        then("Transpose", perm=[0, 3, 1, 2])
    if name != FEATURES:
        graph.node.append(helper.make_node("Cast", [name], [FEATURES], to=onnx.TensorProto.FLOAT))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(FEATURES, onnx.TensorProto.FLOAT, None))
    graph.CopyFrom(
        Extractor(model).extract_model([PIXELS], [FEATURES]).graph
    )  # drops what is unused


def _checked(model: onnx.ModelProto, size: Size) -> Backbone:
    pictures = _trial_pictures(size, 2)
    alone = _run(model, pictures[1:])[FEATURES]
    if not np.isfinite(alone).all():
        raise _UnfitError("gives features that are not finite")
    try:
        together = _run(model, pictures)[FEATURES][1:]
    except _UnfitError as error:
        raise _UnfitError(
            "takes one picture at a time, so export it with a free first axis"
        ) from error
    if together.shape != alone.shape or np.abs(together - alone).max() > 1e-3 * np.abs(alone).max():
        raise _UnfitError(
            "gives a picture other features in a batch than alone, "
            "so export it in evaluation mode and with a free first axis"
        )
    return Backbone.declared(model, size, alone.shape[1:])


def _trial_pictures(size: Size, count: int = 1) -> Array:
    return np.random.default_rng(0).random((count, 3, *size), np.float32)


def _run(model: onnx.ModelProto, pictures: Array) -> dict[str, Array]:
    try:
        session = open_session(OnnxGraph(model.SerializeToString()), False, DeviceSettings())
        values = session.run(None, {PIXELS: pictures})
    except Exception as error:  # onnxruntime's errors share no base class
        raise _UnfitError(f"fails on {list(pictures.shape)} ({first_line(error)})") from error
    return {output.name: value for output, value in zip(model.graph.output, values, strict=True)}
