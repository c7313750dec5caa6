"""Work on the backbone's ONNX graph: joining it to the head, taking it back, measuring it."""

import copy
import math
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from vaeserve_model.kinds import PatchKind
from vaeserve_model.manifest import WEIGHTS
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, open_session
from vaeserve_model.types import Fields
from vaeserve_training.backbones import FEATURES, PIXELS, Backbone
from vaeserve_training.export.weights import with_weights

GRAPH = "elbo.onnx"  # the bundle's only one
PREFIX = "backbone/"  # so that none of its names is also the head's
# The operators that take nearly all of a network's time.
PRODUCTS = ("Conv", "ConvInteger", "MatMul", "MatMulInteger", "Gemm")


def joined(backbone: Backbone, head: onnx.ModelProto, shape: tuple[int, ...]) -> onnx.ModelProto:
    """One graph from `x`, rows of pictures of that shape, to the head's outputs."""
    model = compose.add_prefix(backbone.model, PREFIX)
    graph, height, width = model.graph, *shape[:2]
    if shape[2:]:
        sizes = -1, height, width, 3
        to_planes = helper.make_node("Transpose", ["picture"], [PREFIX + PIXELS], perm=[0, 3, 1, 2])
    else:
        sizes = -1, 1, height, width
        to_planes = helper.make_node("Concat", ["picture"] * 3, [PREFIX + PIXELS], axis=1)
    graph.node.insert(0, to_planes)
    graph.node.insert(0, helper.make_node("Reshape", ["x", "picture_shape"], ["picture"]))
    graph.node.append(helper.make_node("Identity", [PREFIX + FEATURES], ["features"]))
    graph.node.extend(head.graph.node)
    graph.initializer.append(numpy_helper.from_array(np.array(sizes, np.int64), "picture_shape"))
    graph.initializer.extend(head.graph.initializer)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["rows", math.prod(shape)])
    del graph.input[:], graph.output[:], model.metadata_props[:]
    graph.input.extend([x, *(given for given in head.graph.input if given.name != "features")])
    graph.output.extend(head.graph.output)
    model.ir_version = max(model.ir_version, head.ir_version)
    return model


def backbone_of(bundle: Bundle) -> Backbone:
    """The one that was `joined` to its head."""
    schema, model = bundle.manifest.data, with_weights(bundle.files[GRAPH], bundle.files[WEIGHTS])
    assert isinstance(schema, PatchKind)
    graph = model.graph
    made = [list(node.output) for node in graph.node]
    del graph.node[made.index(["features"]) :], graph.node[: made.index([PREFIX + PIXELS]) + 1]
    del graph.initializer[[own.name for own in graph.initializer].index("picture_shape") :]
    _remove_prefix(graph)
    for function in model.functions:
        function.name = function.name.removeprefix(PREFIX)
        _remove_prefix_in(function.node)
    size = schema.shape[0], schema.shape[1]
    return Backbone.declared(model, size, (schema.depth, *schema.grid))


def _remove_prefix(graph: onnx.GraphProto) -> None:
    sparse = [part for own in graph.sparse_initializer for part in (own.values, own.indices)]
    for named in (*graph.input, *graph.output, *graph.value_info, *graph.initializer, *sparse):
        named.name = named.name.removeprefix(PREFIX)
    _remove_prefix_in(graph.node)


def _remove_prefix_in(nodes: Iterable[onnx.NodeProto]) -> None:
    for node in nodes:
        node.name, node.op_type = (own.removeprefix(PREFIX) for own in (node.name, node.op_type))
        for names in (node.input, node.output):
            names[:] = [name.removeprefix(PREFIX) for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):  # a branch, or the body of a loop
                _remove_prefix(attribute.g)


def size_of(model: onnx.ModelProto, inputs: Fields) -> tuple[int, int]:
    """A graph's multiply-adds on these inputs, and the values of its widest layer.

    The sizes come from a run, since those of a user's graph cannot always be inferred.
    """
    model = copy.deepcopy(model)
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type in PRODUCTS]
    names = sorted({name for node in nodes for name in (*node.input[:2], node.output[0])})
    for name in names:
        graph.node.append(helper.make_node("Shape", [name], [f"shape of {name}"]))
        graph.output.append(helper.make_empty_tensor_value_info(f"shape of {name}"))
    session = open_session(OnnxGraph(model.SerializeToString()), False, DeviceSettings())
    found = session.run([f"shape of {name}" for name in names], inputs) if names else []
    shapes = {name: shape.tolist() for name, shape in zip(names, found, strict=True)}
    products, widest = 0, max(given.size for given in inputs.values())
    for node in nodes:
        first, second = (shapes[name] for name in node.input[:2])
        outputs = math.prod(shapes[node.output[0]])
        products += outputs * (math.prod(second[1:]) if "Conv" in node.op_type else first[-1])
        widest = max(widest, outputs)
    return products, widest
