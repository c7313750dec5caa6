"""The small networks that fills and samples need: where to look for z, and where gaps fall."""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.nn.gap_pattern import GapPattern
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.proposal import Proposal
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.fit.inheriting import Weights, copy_weights
from vaeserve_training.fit.maximising import BATCH, maximise
from vaeserve_training.fit.stages import hide_cells

PATTERN_STEPS, PATTERN_ROWS = 300, 10_000
BATCHES_DRAWN = 8  # at once, since drawing samples costs more by the call than by the row
SLOPE_PENALTY = 2.0  # in nats over all the rows, for each unit of a squared weight


def fit_proposal(
    vae: VAE, usual_gaps: Array | None, steps: int, inherited: Weights | None = None
) -> Proposal:
    """On the model's own samples, whose z is known, with cells hidden.

    If the `inherited` weights have a proposal, it goes on from that, for a third of the steps.
    """
    likelihood, width = vae.likelihood, sum(vae.likelihood.sizes)
    proposal, rate = Proposal(likelihood.inputs + width, vae.latent), 0.01
    weights = dict(proposal.named_parameters("proposal"))
    if inherited and weights.keys() <= inherited.keys():
        copy_weights(weights, inherited)
        steps, rate = steps // 3, rate / 2
    batches: list[tuple[Tensor, Tensor]] = []

    def log_prob() -> Tensor:
        if not batches:
            x, z = vae.fresh_samples(BATCHES_DRAWN * BATCH)
            seen = likelihood.observe(hide_cells(x, usual_gaps, torch.default_generator, most=1.0))
            batches.extend(zip(vae.with_gaps(seen).split(BATCH), z.split(BATCH), strict=True))
        inputs, z = batches.pop()
        return proposal.forward(inputs).log_prob(z.unsqueeze(1)).mean()

    maximise(log_prob, proposal, steps, rate)
    return proposal


def fit_gap_pattern(vae: VAE, dataset: Dataset) -> GapPattern:
    """It is shown rows with their gaps filled, as the samples that it will judge have none."""
    rows = dataset.rows(dataset.split.training[: min(PATTERN_ROWS, dataset.chunk_rows)])
    likelihood, x = vae.likelihood, torch.from_numpy(dataset.feature_map.features(rows))
    gaps = torch.from_numpy(np.isnan(rows[:, dataset.schema.gappy])).float()
    z = vae.encode(likelihood.observe(x)).draw(torch.randn(len(x), 1, vae.latent))[:, 0]
    noise = Noise(torch.randn(x.shape), torch.rand(x.shape))
    filled = x.where(~x.isnan(), likelihood.sample(vae.decode(z), noise))
    features = likelihood.features(likelihood.observe(filled))
    pattern = GapPattern(likelihood.inputs, gaps)

    def log_prob() -> Tensor:
        batch = torch.randint(len(x), (BATCH,))
        size = pattern.factors.square().sum() + pattern.loadings.square().sum()
        return pattern.log_prob(features[batch], gaps[batch]).mean() - SLOPE_PENALTY * size / len(x)

    maximise(log_prob, pattern, PATTERN_STEPS, rate=0.1)
    return pattern
