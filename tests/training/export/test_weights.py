"""A bundle holds each weight once, and its graphs are still ordinary ONNX files."""

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import load_file

from vaeserve_model.manifest import REFERENCE, WEIGHTS
from vaeserve_model.runtime import reference
from vaeserve_training.export.weights import LEAST_SHARED_BYTES


@pytest.fixture(params=["table_bundle", "series_bundle", "pyramid_bundle"])
def folder(request):
    return request.getfixturevalue(request.param)


def test_no_graph_has_a_copy_of_a_weight_in_any_order(folder):
    def key(array):
        return np.sort(array, axis=None).tobytes()

    weights = load_file(folder / WEIGHTS).values()
    large = {key(array) for array in weights if array.nbytes >= LEAST_SHARED_BYTES}
    for path in folder.glob("*.onnx"):
        graph = onnx.load(path, load_external_data=False).graph
        constants = [a.t for node in graph.node for a in node.attribute if a.HasField("t")]
        held = [tensor for tensor in (*graph.initializer, *constants) if not tensor.external_data]
        copies = [t.dims for t in held if key(onnx.numpy_helper.to_array(t)) in large]
        assert copies == [], path.name
    assert large


def test_onnxruntime_opens_a_graph_from_the_folder_by_itself(folder):
    session = onnxruntime.InferenceSession(
        folder / "score.onnx", providers=["CPUExecutionProvider"]
    )
    cases = reference.unpack((folder / REFERENCE).read_bytes())
    case = next(case for case in cases if case.graph == "score")
    [reconstruction] = session.run(["reconstruction"], case.inputs)
    assert reconstruction == pytest.approx(case.outputs["reconstruction"], rel=1e-3, abs=1e-3)
