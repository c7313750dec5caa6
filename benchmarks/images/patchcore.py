"""anomalib's PatchCore, for defects.py. It runs in an environment of its own, without vaeserve.

python -m venv peer && peer/bin/pip install anomalib onnxruntime
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch

try:
    import torchvision  # noqa: F401
except RuntimeError:  # one built for another torch lacks an operator, which PatchCore never calls
    torch.library.define("torchvision::nms", "(Tensor a, Tensor b, float c) -> Tensor")
    torch.library.define("torchvision::qnms", "(Tensor a, Tensor b, float c) -> Tensor")

from anomalib.models.image.patchcore.torch_model import PatchcoreModel

MEAN, SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


class OnnxFeatures(torch.nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session = onnxruntime.InferenceSession(path, options)

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        pixels = {self.session.get_inputs()[0].name: (x * SPREAD + MEAN).contiguous().numpy()}
        return {"layer2": torch.from_numpy(self.session.run(None, pixels)[0])}


def batches(pictures: np.ndarray):
    for some in torch.from_numpy(pictures).split(4):
        yield (some.permute(0, 3, 1, 2) / 255 - MEAN) / SPREAD


@torch.no_grad()
def main(folder: Path, kept: int) -> None:
    """With no backbone.onnx in the folder, it uses anomalib's own ResNet-18, layers 2 and 3."""
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002, as anomalib's random projection draws from it
    if (folder / "backbone.onnx").exists():
        model = PatchcoreModel(["layer2"], "resnet18", pre_trained=False)
        model.feature_extractor = OnnxFeatures(folder / "backbone.onnx")
    else:
        model = PatchcoreModel(["layer2", "layer3"], "resnet18")
    started = time.process_time()
    patches = sum(len(model.train()(some)) for some in batches(np.load(folder / "train.npy")))
    model.subsample_embedding(min(1, kept / patches))
    seconds = time.process_time() - started

    distances = []
    model.anomaly_map_generator.register_forward_pre_hook(
        lambda _, inputs: distances.append(inputs[0].flatten(1))
    )
    answers = [model.eval()(some) for some in batches(np.load(folder / "test.npy"))]
    distance = torch.cat(distances)
    np.savez(
        folder / "answers.npz",
        own=torch.cat([answer.pred_score for answer in answers]),
        worst=distance.topk(math.ceil(distance.shape[1] / 100)).values.mean(1),
        maps=torch.cat([answer.anomaly_map[:, 0] for answer in answers]),
        seconds=seconds,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has train.npy and test.npy; gets answers.npz")
    parser.add_argument("kept", type=int, help="patches in the coreset")
    main(**vars(parser.parse_args()))
