"""A backbone that needs no download, and pictures for it."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

STRIDE, DEPTH = 4, 8


def tiny_weights():
    return np.random.default_rng(0).normal(0, 0.3, (DEPTH, 3, STRIDE, STRIDE)).astype(np.float32)


def tiny_backbone(path):
    """tanh of a random projection of each patch, for pictures of any size."""
    nodes = [
        helper.make_node("Conv", ["x", "weights"], ["sums"], strides=[STRIDE] * 2),
        helper.make_node("Tanh", ["sums"], ["features"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])],
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["n", DEPTH, "r", "c"])],
        [numpy_helper.from_array(tiny_weights(), "weights")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def cloth(count, height=40, width=60, seed=0):
    """Brown, finely striped pictures in 8 bits, each with stripes and a brightness of its own."""
    random = np.random.default_rng(seed)
    phase, brightness = random.random((2, count, 1, 1, 1))
    stripes = np.sin(2 * np.pi * (np.linspace(0, 6, width)[:, None] + phase))
    grain = random.normal(0, 4, (count, height, width, 3))
    return ((130, 100, 70) + 20 * stripes + 20 * brightness + grain).astype(np.uint8)


def stained(pictures, down, across):
    """With a blue stain, a sixth of each side, so many sixths from the top left."""
    pictures, (height, width) = pictures.copy(), np.array(pictures.shape[1:3]) // 6
    top, left = down * pictures.shape[1] // 6, across * pictures.shape[2] // 6
    pictures[:, top : top + height, left : left + width] = 20, 40, 230
    return pictures


def saved(pictures, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number:03}.png")
    return folder
