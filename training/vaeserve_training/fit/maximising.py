"""A short fit of a small part of a model, with no stopping rule or checkpoint."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

BATCH = 256


def maximise(objective: Callable[[], Tensor], learner: nn.Module, steps: int, rate: float) -> None:
    optimiser = torch.optim.Adam(learner.parameters(), betas=(0.9, 0.99), maximize=True, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1 - step / steps)
        optimiser.zero_grad()
        objective().backward()
        if nn.utils.clip_grad_norm_(learner.parameters(), 10.0).isfinite():
            optimiser.step()
