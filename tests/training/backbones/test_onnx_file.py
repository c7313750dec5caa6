import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

from vaeserve_model.errors import InputError
from vaeserve_training.backbones import PIXELS, open_backbone

CHANNELS, STRIDE = 20, 8
FREE = {0: "n", 2: "height", 3: "width"}


class Network(nn.Module):
    """A map of patches, and then whatever the test does to it."""

    def __init__(self, finish, colours=3):
        super().__init__()
        torch.manual_seed(0)
        self.patches, self.finish = nn.Conv2d(colours, CHANNELS, STRIDE, STRIDE), finish

    def forward(self, x):
        return self.finish(self.patches(x))


def saved(folder, finish=lambda x: x, free=FREE, colours=3, opset=20):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Network(finish, colours),
            (torch.zeros(1, colours, 32, 48),),
            folder / "backbone.onnx",
            input_names=["x"],
            dynamic_axes={"x": free},
            opset_version=opset,
            dynamo=False,
        )
    return folder / "backbone.onnx"


def assert_gives_the_map(backbone, size):
    grid = size[0] // STRIDE, size[1] // STRIDE
    assert (backbone.size, backbone.grid, backbone.channels) == (size, grid, CHANNELS)
    onnx.checker.check_model(backbone.model, full_check=True)
    pictures = torch.rand(3, 3, *size)
    session = onnxruntime.InferenceSession(backbone.model.SerializeToString())
    [features] = session.run(None, {PIXELS: pictures.numpy()})
    np.testing.assert_allclose(features, Network(lambda x: x)(pictures).detach(), atol=1e-5)


def tokens(x):
    return x.flatten(2).transpose(1, 2)


LAYOUTS = {
    "a map": lambda x: x,
    "channels last": lambda x: x.permute(0, 2, 3, 1),
    "tokens": tokens,
    "tokens after a class token": lambda x: torch.cat([x.mean((2, 3))[:, None], tokens(x)], 1),
    "beside pooled features": lambda x: (x.mean((2, 3)), x, x.mean((2, 3), keepdim=True)),
    "doubles": lambda x: x.double(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_clear_layout_becomes_a_map_that_covers_the_whole_picture(tmp_path, layout):
    assert_gives_the_map(open_backbone(saved(tmp_path, LAYOUTS[layout]), (62, 81)), (64, 80))


def test_a_graph_of_one_size_and_one_picture_keeps_its_size_and_takes_batches(tmp_path):
    assert_gives_the_map(open_backbone(saved(tmp_path, free={}, opset=13), (224, 224)), (32, 48))


def test_a_graph_that_fails_at_odd_sizes_gets_a_round_one(tmp_path):
    def even_only(x):
        return x + 0 * nn.functional.interpolate(nn.functional.max_pool2d(x, 2), scale_factor=2)

    assert_gives_the_map(open_backbone(saved(tmp_path, even_only), (56, 72)), (64, 64))


def test_weights_beside_the_file_are_taken_in(tmp_path):
    path = saved(tmp_path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=0)
    backbone = open_backbone(str(path), (32, 48))
    (tmp_path / "data").unlink()
    assert_gives_the_map(backbone, (32, 48))
    with pytest.raises(InputError, match="cannot be read as ONNX"):
        open_backbone(path, (32, 48))


@pytest.mark.parametrize(
    ("how", "complaint"),
    [
        ({"finish": lambda x: x.mean((2, 3))}, "without its pooling and classifier"),
        ({"finish": lambda x: (x, x[:, :, ::2, ::2])}, "several maps of features"),
        ({"finish": lambda x: x[:, :, :1]}, "no clear grid"),
        ({"finish": lambda x: x - x.mean(0)}, "other features in a batch than alone"),
        ({"finish": lambda x: x.reshape(1, CHANNELS, 4, 6)}, "one picture at a time"),
        ({"finish": lambda x: x.log()}, "not finite"),
        ({"colours": 1, "free": {}}, r"takes FLOAT \[1, 1, 32, 48\]"),
    ],
)
def test_a_graph_that_breaks_the_contract_is_refused_with_the_reason(tmp_path, how, complaint):
    with pytest.raises(InputError, match=complaint):
        open_backbone(saved(tmp_path, **how), (32, 48))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a file of torch's"])
def test_another_sort_of_file_is_refused(tmp_path, content):
    (tmp_path / "weights.json").write_bytes(content)
    with pytest.raises(InputError, match="cannot be read as ONNX"):
        open_backbone(tmp_path / "weights.json", (32, 48))
