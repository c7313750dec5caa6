"""q(z | x) = N(mean, L Lᵀ), one for each row, where L is diagonal or lower triangular."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vaeserve_model.nn.formulas import standard_log_density

LOG_SCALE_RANGE = (-14.0, 4.0)  # keeps the score of an extreme row finite


@dataclass(frozen=True)
class Posterior(ABC):
    """Noise `eps` is [rows, draws, latent], or [draws, latent] when the rows share it."""

    mean: Tensor  # [rows, latent]
    scale: Tensor  # L, as [rows, latent] or [rows, latent, latent]

    @staticmethod
    @abstractmethod
    def size(latent: int) -> int:
        """How many numbers the encoder gives for each row."""

    @classmethod
    @abstractmethod
    def from_raw(cls, raw: Tensor, latent: int) -> Self: ...

    @abstractmethod
    def stretch(self, eps: Tensor) -> Tensor:
        """L eps, [rows, draws, latent]."""

    @abstractmethod
    def whiten(self, gradient: Tensor) -> Tensor:
        """Lᵀ gradient: a gradient in z, [rows, draws, latent], as one in eps."""

    @abstractmethod
    def variance(self) -> Tensor:
        """The diagonal of Sigma."""

    @abstractmethod
    def log_det(self) -> Tensor:
        """ln det L, [rows]."""

    @abstractmethod
    def scale_gradient(self, whitened: Tensor, eps: Tensor) -> Tensor:
        """The ELBO's gradient in G, at G = 0, where L becomes L (I + G). Shaped like `scale`.

        The entropy's part, I, is taken as the mean of eps epsᵀ, whose noise cancels the rest's as
        q nears the posterior (Roeder et al., 2017).
        """

    @abstractmethod
    def rescaled(self, step: Tensor) -> Tensor:
        """L (I + step) to first order, with a diagonal that stays positive."""

    def draw(self, eps: Tensor) -> Tensor:
        return self.mean.unsqueeze(1) + self.stretch(eps)

    def log_prob_of_draw(self, eps: Tensor) -> Tensor:
        return standard_log_density(eps) - self.log_det().unsqueeze(1)

    def kl_to_standard(self) -> Tensor:
        """KL(q || N(0, I)), [rows]."""
        return 0.5 * (self.variance() + self.mean.square() - 1).sum(-1) - self.log_det()


class Diagonal(Posterior):
    @staticmethod
    def size(latent: int) -> int:
        return 2 * latent

    @classmethod
    def from_raw(cls, raw: Tensor, latent: int) -> Self:
        mean, log_scale = raw[:, :latent], raw[:, latent:]
        return cls(mean, log_scale.clamp(*LOG_SCALE_RANGE).exp())

    def stretch(self, eps: Tensor) -> Tensor:
        return self.scale.unsqueeze(1) * eps

    def whiten(self, gradient: Tensor) -> Tensor:
        return self.stretch(gradient)

    def variance(self) -> Tensor:
        return self.scale.square()

    def log_det(self) -> Tensor:
        return self.scale.log().sum(-1)

    def scale_gradient(self, whitened: Tensor, eps: Tensor) -> Tensor:
        return ((whitened + eps) * eps).mean(1)

    def rescaled(self, step: Tensor) -> Tensor:
        return self.scale * step.exp()


class Full(Posterior):
    @staticmethod
    def size(latent: int) -> int:
        return 2 * latent + latent * latent

    @classmethod
    def from_raw(cls, raw: Tensor, latent: int) -> Self:
        diagonal = Diagonal.from_raw(raw[:, : 2 * latent], latent)
        identity, below = _masks(diagonal.mean)
        # Each row of L is relative to its diagonal entry, so a narrow latent starts out narrow.
        mixing = raw[:, 2 * latent :].reshape(-1, latent, latent) * (below / latent**0.5)
        return cls(diagonal.mean, diagonal.scale.unsqueeze(-1) * (identity + mixing))

    def stretch(self, eps: Tensor) -> Tensor:
        return eps @ self.scale.transpose(1, 2)

    def whiten(self, gradient: Tensor) -> Tensor:
        return gradient @ self.scale

    def variance(self) -> Tensor:
        return self.scale.square().sum(-1)

    def log_det(self) -> Tensor:
        identity, _ = _masks(self.mean)
        return (self.scale * identity).sum(-1).log().sum(-1)

    def scale_gradient(self, whitened: Tensor, eps: Tensor) -> Tensor:
        identity, below = _masks(self.mean)
        draws = torch.ones_like(eps).sum(-2, keepdim=True)  # counted on the device
        return (whitened + eps).transpose(1, 2) @ (eps / draws) * (identity + below)

    def rescaled(self, step: Tensor) -> Tensor:
        identity, below = _masks(self.mean)
        return self.scale @ (step.exp() * identity + step * below)


def _masks(mean: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonal of a [latent, latent] matrix, and the entries below it."""
    index = torch.arange(int(mean.shape[1]), device=mean.device)
    return (index[:, None] == index).float(), (index[:, None] > index).float()


POSTERIORS: dict[str, type[Posterior]] = {"diagonal": Diagonal, "full": Full}
