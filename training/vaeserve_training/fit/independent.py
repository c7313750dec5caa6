"""The baseline that a fit has to beat: the same likelihood, with no feature telling of another."""

import copy
from itertools import cycle

import torch
from torch import Tensor, nn

from vaeserve_model.nn.row import Observation, RowLikelihood
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.fit.maximising import BATCH, maximise

STEPS = 100


class Independent(nn.Module):
    """A decoder that ignores z, and so treats the features as independent."""

    def __init__(self, likelihood: RowLikelihood) -> None:
        super().__init__()
        self.likelihood = copy.deepcopy(likelihood).requires_grad_(True)
        self.raw = nn.Parameter(torch.zeros(1, 1, likelihood.outputs))
        for weight in self.likelihood.parameters():  # its scales were fitted to a decoder's errors
            nn.init.zeros_(weight)

    def forward(self, seen: Observation) -> Tensor:
        return self.likelihood.log_prob(self.raw, seen).sum((1, 2))


def independent_log_likelihood(likelihood: RowLikelihood, dataset: Dataset) -> float:
    """The mean over the rows that give the held-out figures."""
    model, split = Independent(likelihood), dataset.split
    some = torch.from_numpy(
        dataset.held_out_features(split.training[: min(8 * BATCH, dataset.chunk_rows)])
    )
    batches = cycle([likelihood.observe(x) for x in some.split(BATCH)])
    maximise(lambda: model(next(batches)).mean(), model, STEPS, rate=0.1)
    held_out = torch.from_numpy(dataset.held_out_features(split.calibration))
    with torch.no_grad():
        return float(
            torch.cat([model(likelihood.observe(x)) for x in held_out.split(BATCH)]).mean()
        )
