"""The backbones that have names. Their weights come from the Hugging Face hub."""

import io
import warnings

import onnx
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vaeserve_model.errors import MissingExtraError, TrainingError, first_line
from vaeserve_training.backbones.contract import FEATURES, PIXELS, Backbone, Size, fitted
from vaeserve_training.backbones.dinov2 import DinoV2Small
from vaeserve_training.backbones.resnet import ResNet18
from vaeserve_training.export.graphs import OPSET

Network = ResNet18 | DinoV2Small
NETWORKS: dict[str, type[Network]] = {"resnet18": ResNet18, "dinov2-small": DinoV2Small}
WEIGHTS = "model.safetensors"
# Both networks learnt from pictures that were standardised by ImageNet's colours.
COLOUR_MEAN, COLOUR_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pretrained(name: str, size: Size) -> Backbone:
    weights = _download(NETWORKS[name].REPOSITORY)
    with torch.device("meta"):  # random weights would take time, and draws from the user's seed
        network = NETWORKS[name]()
    network.load_state_dict({key: weights[key] for key in network.state_dict()}, assign=True)
    return exported(network, size)


@torch.no_grad()
def exported(network: Network, size: Size) -> Backbone:
    size = fitted(size, network.STRIDE)
    network.prepare(size)
    whole, file = _Standardised(network).eval(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of its own internals
        torch.onnx.export(
            whole,
            (torch.zeros(1, 3, *size),),
            file,  # type: ignore[arg-type]
            input_names=[PIXELS],
            output_names=[FEATURES],
            dynamic_axes={PIXELS: {0: "rows"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return Backbone.declared(onnx.load_from_string(file.getvalue()), size, network.shape)


def _download(repository: str) -> dict[str, Tensor]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise MissingExtraError(
            "a named backbone needs an extra: pip install 'vaeserve[backbone]'. "
            "The path of an ONNX file needs none"
        ) from error
    try:
        path = hf_hub_download(repository, WEIGHTS)
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise TrainingError(
            f"could not download {repository} from the Hugging Face hub ({first_line(error)}). "
            f"Check the network and any proxy; or run `hf download {repository} {WEIGHTS}` on "
            "another machine, copy its ~/.cache/huggingface here and set HF_HUB_OFFLINE=1; "
            "or give --backbone the path of an ONNX file"
        ) from error
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise TrainingError(
            f"{path} is damaged ({first_line(error)}). "
            f"Fetch it again with `hf download {repository} {WEIGHTS} --force-download`"
        ) from error


class _Standardised(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.mean = nn.Buffer(torch.tensor(COLOUR_MEAN).reshape(3, 1, 1))
        self.spread = nn.Buffer(torch.tensor(COLOUR_SPREAD).reshape(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.network((pixels - self.mean) / self.spread)
        return features
