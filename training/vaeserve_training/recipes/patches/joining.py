"""Work on the backbone's ONNX graph: joining it to the head, and measuring it."""

import copy
import math

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, open_session
from vaeserve_model.types import Fields
from vaeserve_training.backbones import FEATURES, PIXELS, Backbone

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
