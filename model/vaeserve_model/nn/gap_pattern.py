"""Which cells of a row tend to be missing."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

PATTERNS = 8
RANK = 8  # of the slopes, whose cost then follows the columns and not their square


class GapPattern(nn.Module):
    """A mixture of logistic regressions on the row's features, one for each column with gaps.

    Each pattern of the mixture holds columns that go missing together. The features also weigh
    the patterns, which says what kinds of row tend to have each.
    """

    def __init__(self, inputs: int, gaps: Tensor) -> None:
        """`gaps` is [rows, columns], and each pattern starts from one of the commonest rows."""
        super().__init__()
        distinct, counts = gaps.unique(dim=0, return_counts=True)
        commonest = counts.argsort(descending=True, stable=True)[:PATTERNS]
        self.logit = nn.Parameter(counts[commonest].float().log())
        self.base = nn.Parameter((0.9 * distinct[commonest] + 0.1 * gaps.mean(0)).logit(1e-4))
        self.factors = nn.Parameter(torch.randn(inputs, RANK) / inputs**0.5)
        self.loadings = nn.Parameter(torch.zeros(RANK, len(commonest) + gaps.shape[1]))

    def log_prob(self, features: Tensor, gaps: Tensor) -> Tensor:
        weights, shift = self._given(features)
        logits = self.base + shift.unsqueeze(1)  # [rows, patterns, columns]
        each = (gaps.unsqueeze(1) * logits - softplus(logits)).sum(2)
        return (each + weights.log_softmax(1)).logsumexp(1)

    def sample(self, features: Tensor, uniform: Tensor) -> Tensor:
        """1 for a gap. `uniform` is [rows, 1 + columns]."""
        weights, shift = self._given(features)
        passed = (weights.softmax(1).cumsum(1) < uniform[:, :1]).float().sum(1)
        base = self.base[passed.clamp(max=len(self.logit) - 1).long()]
        return (uniform[:, 1:] < (base + shift).sigmoid()).float()

    def _given(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For each row, the logit of each pattern, and what is added to that of each column."""
        shifts, patterns = features @ self.factors @ self.loadings, len(self.logit)
        return self.logit + shifts[:, :patterns], shifts[:, patterns:]
