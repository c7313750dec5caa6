import re
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import save_file

from tests.support.marks import long
from vaeserve_model.errors import InputError, MissingExtraError, TrainingError
from vaeserve_training.backbones import NETWORKS, PIXELS, dinov2, open_backbone
from vaeserve_training.backbones.pretrained import COLOUR_MEAN, COLOUR_SPREAD, _download


def hub(monkeypatch, download):
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))


def features(backbone, pictures):
    session = onnxruntime.InferenceSession(backbone.model.SerializeToString())
    return session.run(None, {PIXELS: pictures.numpy()})[0]


def standardised(pictures):
    mean, spread = (torch.tensor(values)[:, None, None] for values in (COLOUR_MEAN, COLOUR_SPREAD))
    return (pictures - mean) / spread


@pytest.mark.parametrize(
    ("name", "size", "grid"), [("resnet18", (32, 48), (2, 3)), ("dinov2-small", (28, 56), (2, 4))]
)
@torch.no_grad()
def test_the_graph_is_the_network_at_any_batch_and_never_asks_a_size(
    monkeypatch, tmp_path, name, size, grid
):
    monkeypatch.setattr(dinov2, "FIRST_BLOCK", 1)
    monkeypatch.setattr(dinov2, "LAST_BLOCK", 2)
    network = NETWORKS[name]().eval()
    save_file(network.state_dict() | {"unused.weight": torch.ones(1)}, tmp_path / "weights")
    hub(monkeypatch, lambda *_: tmp_path / "weights")

    backbone = open_backbone(name, (30, 50))

    assert (backbone.size, backbone.grid, backbone.channels) == (size, grid, 384)
    assert "Shape" not in {node.op_type for node in backbone.model.graph.node}
    pictures = torch.rand(3, 3, *size)
    network.prepare(size)
    expected = network(standardised(pictures))
    np.testing.assert_allclose(features(backbone, pictures), expected, atol=2e-3)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="resnet18, dinov2-small or the path of an ONNX file"):
        open_backbone("resnet-18", (224, 224))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(MissingExtraError, match=r"pip install 'vaeserve\[backbone\]'"):
        open_backbone("resnet18", (224, 224))


def test_a_failed_download_says_what_to_do(monkeypatch):
    def download(*_):
        raise ConnectionError("no route\nand much more")

    hub(monkeypatch, download)
    with pytest.raises(TrainingError, match=r"\(no route\).*hf download facebook/dinov2-small"):
        open_backbone("dinov2-small", (224, 224))


def test_damaged_weights_say_how_to_fetch_them_again(monkeypatch, tmp_path):
    (tmp_path / "weights").write_bytes(b"half a file")
    hub(monkeypatch, lambda *_: tmp_path / "weights")
    with pytest.raises(TrainingError, match="--force-download"):
        open_backbone("resnet18", (224, 224))


@long
@torch.no_grad()
def test_dinov2_gives_what_its_publishers_code_does():
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModel.from_pretrained(NETWORKS["dinov2-small"].REPOSITORY)
    pictures = torch.rand(2, 3, 112, 168)
    blocks = model(standardised(pictures), output_hidden_states=True).hidden_states
    tokens = torch.stack(blocks[dinov2.FIRST_BLOCK : dinov2.LAST_BLOCK + 1]).mean(0)[:, 1:]
    expected = tokens.transpose(1, 2).reshape(2, 384, 8, 12)
    np.testing.assert_allclose(
        features(open_backbone("dinov2-small", (112, 168)), pictures), expected, atol=1e-3
    )


@long
@torch.no_grad()
def test_resnet_gives_what_another_implementation_does_with_its_weights():
    transformers = pytest.importorskip("transformers")
    sizes = {"depths": [2, 2, 2], "hidden_sizes": [64, 128, 256]}
    model = transformers.ResNetModel(transformers.ResNetConfig(layer_type="basic", **sizes)).eval()
    weights = _download(NETWORKS["resnet18"].REPOSITORY)

    def timms(name):
        name = name.replace("embedder.embedder", "layer.0")
        name = re.sub(r"encoder.stages.(\d).layers", lambda m: f"layer{int(m[1]) + 1}", name)
        name = re.sub(r"layer\.(\d)\.convolution", lambda m: f"conv{int(m[1]) + 1}", name)
        name = re.sub(r"layer\.(\d)\.normalization", lambda m: f"bn{int(m[1]) + 1}", name)
        name = name.replace("shortcut.convolution", "downsample.0")
        return name.replace("shortcut.normalization", "downsample.1")

    model.load_state_dict({name: weights[timms(name)] for name in model.state_dict()})
    pictures = torch.rand(2, 3, 64, 96)
    *_, second, third = model(standardised(pictures), output_hidden_states=True).hidden_states
    expected = torch.cat([torch.nn.functional.avg_pool2d(second.sqrt(), 2), third.sqrt()], 1)
    np.testing.assert_allclose(
        features(open_backbone("resnet18", (64, 96)), pictures), expected, atol=5e-3
    )
