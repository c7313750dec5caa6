"""The one form that every backbone is given, wherever it came from."""

from dataclasses import dataclass

import onnx
from onnx.helper import make_tensor_value_info

Size = tuple[int, int]  # height and width

PIXELS, FEATURES = "backbone_pixels", "backbone_features"


@dataclass(frozen=True)
class Backbone:
    """A graph that holds its own weights, and has the operator set of a bundle's other graphs.

    It takes `PIXELS`, [pictures, 3, *size] of float32 in [0, 1], and gives `FEATURES`,
    [pictures, channels, *grid]. The grid's patches cover the whole picture evenly.
    """

    model: onnx.ModelProto
    size: Size
    grid: Size
    channels: int

    @classmethod
    def declared(cls, model: onnx.ModelProto, size: Size, shape: tuple[int, ...]) -> "Backbone":
        """Write the sizes into the graph. `shape` is that of one picture's features."""
        graph, kind = model.graph, onnx.TensorProto.FLOAT
        del graph.input[:], graph.output[:], graph.value_info[:]
        graph.input.append(make_tensor_value_info(PIXELS, kind, ["rows", 3, *size]))
        graph.output.append(make_tensor_value_info(FEATURES, kind, ["rows", *shape]))
        onnx.helper.strip_doc_string(model)  # an exporter's notes hold local paths
        return cls(model, size, (shape[1], shape[2]), shape[0])


def fitted(size: Size, stride: int) -> Size:
    """The nearest size that is a whole number of strides, so that no edge is left out."""
    height, width = (max(1, round(side / stride)) * stride for side in size)
    return height, width
