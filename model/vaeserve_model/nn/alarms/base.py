"""What every kind's anomaly score has in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from torch import Tensor, nn

if TYPE_CHECKING:
    from vaeserve_model.nn.graphs import Graph
    from vaeserve_model.nn.vae import VAE

CENTILES = (0.5, 0.95)  # of ordinary rows, at which each part of a score is 0 and 1
FARTHEST = 1e9  # standard deviations, whose square float32 still holds


class Alarm(nn.Module, ABC):
    """How unusual each row is, from the row and the terms of its ELBO."""

    @property
    def values_per_row(self) -> int:
        """About how many activations it has, where that is more than one draw's."""
        return 0

    def more_graphs(self, vae: "VAE") -> dict[str, "Graph"]:
        """Those that a bundle with this alarm has beside the usual ones."""
        return {}

    @abstractmethod
    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Tensor: ...
