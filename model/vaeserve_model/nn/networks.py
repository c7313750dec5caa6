"""The fully connected networks. Each maps [rows, inputs] to [rows, outputs]."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus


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
    """One residual block for each entry of `hidden`, along a path as wide as the first.

    With `normalised`, the blocks and the head read the path at a fixed size. So no block can
    magnify what an earlier one made of a rare input, and the outputs are bounded.
    """

    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int, normalised: bool = False
    ) -> None:
        super().__init__()
        path = hidden[0]
        self.read = nn.LayerNorm(path, elementwise_affine=False) if normalised else nn.Identity()
        self.stem, self.head = nn.Linear(inputs, path), nn.Linear(path, outputs)
        self.blocks = nn.ModuleList(Perceptron(path, [size], path, skip=False) for size in hidden)

    def forward(self, x: Tensor) -> Tensor:
        path = self.stem(x)
        for block in self.blocks:
            path = path + block(silu(self.read(path)))
        output: Tensor = self.head(silu(self.read(path)))
        return output


class BoundedEncoder(nn.Module):
    """An encoder whose q stays within reach of the prior, whatever its network gives.

    The KL grows as the exponential of a log scale, so one that strays a little on a rare input
    costs thousands of nats. Both limits are smooth, and lie beyond what a good q needs.
    """

    MOST_MEAN, MOST_LOG_SCALE = 10.0, 1.0

    def __init__(self, network: nn.Module, latent: int) -> None:
        super().__init__()
        self.network, self.latent = network, latent

    def forward(self, x: Tensor) -> Tensor:
        raw, latent = self.network(x).float(), self.latent
        mean = self.MOST_MEAN * (raw[:, :latent] / self.MOST_MEAN).tanh()
        most = self.MOST_LOG_SCALE
        log_scale = most - softplus(most - raw[:, latent : 2 * latent])
        mixing = [raw[:, 2 * latent :]] if raw.shape[1] > 2 * latent else []  # of a full q
        return torch.cat([mean, log_scale, *mixing], 1)
