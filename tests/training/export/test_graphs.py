"""What export makes of a model: portable graphs that agree with torch, and nothing private."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

from tests.support import data
from tests.support.marks import long
from tests.support.models import every_kind, packaged, random_vae, schema_of
from vaeserve_model.bundle.folder import read_bundle, write_bundle
from vaeserve_model.errors import TrainingError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.nn.convolutions import ConvDecoder, ConvEncoder
from vaeserve_model.manifest import REFERENCE
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.export.calibration import latents_of
from vaeserve_training.export.graphs import TRACE_SIZE

# onnxruntime's CUDA provider has a kernel for each. None is random, and none is a branch or a
# loop, which a CUDA graph cannot hold. Look a new one up in onnxruntime's docs/OperatorKernels.md.
ON_CUDA = """
    Abs Add And ArgMax ArgMin AveragePool Cast Clip Concat Constant ConstantOfShape Conv
    ConvTranspose Cos CumSum DepthToSpace Div Equal Erf Exp Expand Flatten Floor Gather
    GatherElements Gemm Greater GreaterOrEqual Identity IsNaN Less LessOrEqual Log LogSoftmax MatMul
    Max Min Mul Neg Not Or Pad Pow Range Reciprocal ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Reshape Round Shape Sigmoid Sign Sin Slice Softmax Softplus
    SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where
"""


def all_likelihoods():
    schema, x = every_kind()
    return random_vae(schema, x, 3, "full", "mixture", hidden=16), schema, x


def sizes_of_the_trace():
    rows, draws = TRACE_SIZE
    x = data.measurements(30, rows) * [1e-8, 1, 1e8, 1, 1] + [0, 1e9, 0, 0, 0]
    schema = schema_of(x, "gaussian")
    return random_vae(schema, x, draws, hidden=rows * draws, seed=1), schema, x


def one_column_and_one_latent():
    x = 1e5 * data.measurements(30, 1)
    schema = schema_of(x, "unit-gaussian")
    return random_vae(schema, x, 1, "full", seed=2), schema, x


def odd_colour_pictures():
    shape = (9, 7, 3)
    x = (data.blobs(30, *shape[:2], colour=True) / np.float32(255)).reshape(30, -1)
    schema = PictureKind(shape=shape, likelihood="pixel")
    vae = random_vae(schema, x, 3, seed=3)
    vae.encoder = ConvEncoder(shape, (4, 4), 6)
    vae.decoder = ConvDecoder(3, (4, 4), shape, vae.likelihood.outputs // schema.width)
    return vae, schema, x


BUILT = [sizes_of_the_trace, one_column_and_one_latent, odd_colour_pictures]

TRAINED = ["table_bundle", "numeric_bundle", "image_bundle", "pyramid_bundle"]


@pytest.fixture(
    scope="module", params=[pytest.param(all_likelihoods, marks=long), *BUILT, *TRAINED]
)
def bundle(request):
    if isinstance(request.param, str):
        return read_bundle(request.getfixturevalue(request.param))
    return packaged(*request.param())


@pytest.fixture(scope="module")
def graphs(bundle, tmp_path_factory):
    """Each with its weights, as any tool reads it from the folder."""
    write_bundle(folder := tmp_path_factory.mktemp("bundle"), bundle)
    return [onnx.load(path) for path in folder.glob("*.onnx")]


def test_graphs_are_valid_and_fit_for_cuda(graphs):
    for model in graphs:
        onnx.checker.check_model(model, full_check=True)
        assert {node.op_type for node in model.graph.node} <= set(ON_CUDA.split())


def test_no_size_enters_the_arithmetic(graphs, tmp_path):
    """onnxruntime computes sizes on the CPU, and a copy to the GPU rules out CUDA graphs."""
    shaping = {"Reshape", "Expand", "Tile", "ConstantOfShape"}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    for model in graphs:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph
        constants, sizes = {"", *(weight.name for weight in graph.initializer)}, set()
        for node in graph.node:
            if node.op_type in ("Shape", "Size"):
                sizes.update(node.output)
            elif sizes & set(node.input) and node.op_type not in shaping:
                if set(node.input) <= sizes | constants:
                    sizes.update(node.output)
                else:
                    assert node.op_type == "Slice", node.name


@pytest.mark.parametrize("bind", [False, True])
def test_the_self_check_passes_with_a_tenfold_margin(bundle, bind, monkeypatch):
    """Another device rounds in another way, and must not raise a false alarm."""
    monkeypatch.setattr(reference, "TOLERANCE", reference.TOLERANCE / 10)
    monkeypatch.setattr(reference, "ROUNDING", reference.ROUNDING / 10)
    sessions = Runtime(bundle, DeviceSettings(device="cpu", threads=1, bind=bind)).sessions
    assert {case.graph for case in reference.unpack(bundle.files[REFERENCE])} == sessions.keys()
    assert "refine" in sessions


def test_no_file_holds_a_local_path(bundle):
    files = [*bundle.files.values(), bundle.manifest.model_dump_json().encode()]
    for path in (Path(__file__).parents[3] / "model", sys.prefix, "site-packages", "pytest-of-"):
        assert not any(f"{path}".encode() in content for content in files)


def test_no_row_of_the_data_is_stored(numeric_bundle):
    bundle, x = read_bundle(numeric_bundle), data.measurements()
    cases = reference.unpack(bundle.files[REFERENCE])
    stored = b"".join(
        [*bundle.files.values(), *(a.tobytes() for c in cases for a in c.inputs.values())]
    )

    # A column's median is stored, and may be a cell. No two cells of one row are.
    for dtype in (np.float32, np.float64):
        assert not any(row[:2].astype(dtype).tobytes() in stored for row in x)


def test_a_graph_that_froze_its_rows_is_not_packaged():
    class Frozen(nn.Linear):
        def forward(self, z):
            return super().forward(z) + float(len(z))

    vae, schema, x = one_column_and_one_latent()
    vae.decoder = Frozen(1, 1)
    with pytest.raises(TrainingError, match="onnxruntime disagrees with torch"):
        packaged(vae, schema, x)


def test_the_latents_of_a_sorted_file_are_described_from_all_of_it():
    x = data.measurements(6000)
    x = x[x[:, 0].argsort()]
    vae = random_vae(schema_of(x, "gaussian"), x)
    means = vae.encode(vae.likelihood.observe(torch.tensor(x))).mean.detach().double().numpy()
    for latent, own in zip(latents_of(vae, x), means.T, strict=True):
        assert latent.mean == pytest.approx(own.mean(), abs=0.07 * own.std())
        assert latent.spread == pytest.approx(own.std(), rel=0.05)
