"""The first three stages of ResNet-18 (He et al., 2016), with the names of timm's weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vaeserve_training.backbones.contract import Size


class ResNet18(nn.Module):
    """The second and third stages side by side. The fourth knows objects, and not surfaces.

    It gives their square roots, so that a few strong features do not drown the many weak ones.
    """

    REPOSITORY = "timm/resnet18.a1_in1k"
    STRIDE = 16

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Block(64, 64), _Block(64, 64))
        self.layer2 = nn.Sequential(_Block(64, 128), _Block(128, 128))
        self.layer3 = nn.Sequential(_Block(128, 256), _Block(256, 256))

    def prepare(self, size: Size) -> None:
        self.shape = 128 + 256, size[0] // self.STRIDE, size[1] // self.STRIDE

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, stride=2, padding=1)
        fine = self.layer2(self.layer1(x))
        return torch.cat([F.avg_pool2d(fine.sqrt(), 2), self.layer3(fine).sqrt()], 1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return torch.relu(self.downsample(x) + change)
