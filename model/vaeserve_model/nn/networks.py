"""The fully connected networks. Each maps [rows, inputs] to [rows, outputs]."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import silu


class Perceptron(nn.Module):
    """With `skip`, it starts as a linear map and learns only what a linear map misses."""

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int, skip: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([inputs, *hidden]))
        self.head = nn.Linear(hidden[-1], outputs)
        self.skip = nn.Linear(inputs, outputs, bias=False) if skip else None
        if skip:
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = x
        for layer in self.layers:
            hidden = silu(layer(hidden))
        output: Tensor = self.head(hidden)
        return output if self.skip is None else output + self.skip(x)


class DeepPerceptron(nn.Module):
    """One residual block for each entry of `hidden`, along a path as wide as the first."""

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        path = hidden[0]
        self.stem, self.head = nn.Linear(inputs, path), nn.Linear(path, outputs)
        self.blocks = nn.ModuleList(Perceptron(path, [size], path, skip=False) for size in hidden)

    def forward(self, x: Tensor) -> Tensor:
        path = self.stem(x)
        for block in self.blocks:
            path = path + block(silu(path))
        output: Tensor = self.head(silu(path))
        return output
