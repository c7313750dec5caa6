"""Which cells of a row tend to be missing."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

PATTERNS = 8
RANK = 8  # of the slopes, whose cost then follows the columns and not their square


class GapPattern(nn.Module):
    """A mixture of logistic regressions on the row's features, one for each column with gaps.

    The mixture holds the columns that go missing together, and the regression the rows that tend
    to lack them.
    """

    def __init__(self, inputs: int, gaps: Tensor) -> None:
        """`gaps` is [rows, columns], and each pattern starts from one of the commonest rows."""
        super().__init__()
        distinct, counts = gaps.unique(dim=0, return_counts=True)
        commonest = counts.argsort(descending=True, stable=True)[:PATTERNS]
        self.logit = nn.Parameter(counts[commonest].float().log())
        self.base = nn.Parameter((0.9 * distinct[commonest] + 0.1 * gaps.mean(0)).logit(1e-4))
        self.factors = nn.Parameter(torch.randn(inputs, RANK) / inputs**0.5)
        self.loadings = nn.Parameter(torch.zeros(RANK, gaps.shape[1]))

    def log_prob(self, features: Tensor, gaps: Tensor) -> Tensor:
        logits = self.base + self._shift(features).unsqueeze(1)  # [rows, patterns, columns]
        each = (gaps.unsqueeze(1) * logits - softplus(logits)).sum(2)
        return (each + self.logit.log_softmax(0)).logsumexp(1)

    def sample(self, features: Tensor, uniform: Tensor) -> Tensor:
        """1 for a gap. `uniform` is [rows, 1 + columns]."""
        passed = (self.logit.softmax(0).cumsum(0) < uniform[:, :1]).float().sum(1)
        base = self.base[passed.clamp(max=len(self.logit) - 1).long()]
        return (uniform[:, 1:] < (base + self._shift(features)).sigmoid()).float()

    def _shift(self, features: Tensor) -> Tensor:
        return features @ self.factors @ self.loadings
