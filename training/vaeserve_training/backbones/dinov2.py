"""The first blocks of DINOv2-small (Oquab et al., 2023), with the names of its published weights.

Every reshape is given in plain numbers. One that reads a tensor's size would leave arithmetic on
shapes in the graph, which onnxruntime does on the CPU even when it has a GPU.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vaeserve_training.backbones.contract import Size

WIDTH, HEADS, PATCH, TRAINED_GRID = 384, 6, 14, 37
FIRST_BLOCK, LAST_BLOCK = 4, 8


class DinoV2Small(nn.Module):
    """The mean of the middle blocks' patch tokens."""

    REPOSITORY = "facebook/dinov2-small"
    STRIDE = PATCH

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = _Embeddings()
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(_Block() for _ in range(LAST_BLOCK))})

    def prepare(self, size: Size) -> None:
        self.grid = size[0] // PATCH, size[1] // PATCH
        self.shape = WIDTH, *self.grid
        self.embeddings.stretch(self.grid)

    def forward(self, x: Tensor) -> Tensor:
        x, outputs = self.embeddings(x), []
        for block in self.encoder["layer"].children():
            x = block(x, 1 + self.grid[0] * self.grid[1])
            outputs.append(x)
        first, *others = outputs[FIRST_BLOCK - 1 :]
        mean: Tensor = sum(others, first) / (1 + len(others))
        return mean[:, 1:].transpose(1, 2).reshape(-1, *self.shape)


class _Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + TRAINED_GRID**2, WIDTH))
        self.patch_embeddings = nn.ModuleDict({"projection": nn.Conv2d(3, WIDTH, PATCH, PATCH)})

    @torch.no_grad()
    def stretch(self, grid: Size) -> None:
        """Fit the positions to another grid, and fold the class token into the first of them."""
        first, others = self.position_embeddings.split([1, TRAINED_GRID**2], 1)
        square = others.transpose(1, 2).reshape(1, WIDTH, TRAINED_GRID, TRAINED_GRID)
        stretched = F.interpolate(square, grid, mode="bicubic").flatten(2).transpose(1, 2)
        self.position_embeddings = nn.Parameter(torch.cat([first + self.cls_token, stretched], 1))
        self.patches = grid[0] * grid[1]

    def forward(self, x: Tensor) -> Tensor:
        x = self.patch_embeddings["projection"](x).reshape(-1, WIDTH, self.patches).transpose(1, 2)
        return torch.cat([0 * x[:, :1], x], 1) + self.position_embeddings


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.attention = _Attention()
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)}
        )
        self.layer_scale1 = nn.ParameterDict({"lambda1": torch.ones(WIDTH)})
        self.layer_scale2 = nn.ParameterDict({"lambda1": torch.ones(WIDTH)})

    def forward(self, x: Tensor, tokens: int) -> Tensor:
        x = x + self.layer_scale1["lambda1"] * self.attention(self.norm1(x), tokens)
        change = self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.norm2(x))))
        return torch.add(x, self.layer_scale2["lambda1"] * change)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        parts = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")}
        self.attention = nn.ModuleDict(parts)
        self.output = nn.ModuleDict({"dense": nn.Linear(WIDTH, WIDTH)})

    def forward(self, x: Tensor, tokens: int) -> Tensor:
        depth = WIDTH // HEADS
        query, key, value = (
            part(x).reshape(-1, tokens, HEADS, depth).transpose(1, 2)
            for part in self.attention.values()
        )
        weights = (query * depth**-0.5 @ key.transpose(2, 3)).softmax(-1)
        mixed = (weights @ value).transpose(1, 2).reshape(-1, tokens, WIDTH)
        answer: Tensor = self.output["dense"](mixed)
        return answer
