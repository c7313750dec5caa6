"""What a table's fitted model gets last: a proposal for fills, the pattern of gaps, and a crowd.

They take seconds and leave p(x) as it is, so an interrupted run simply makes them again.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from vaeserve_model.data.schema import TableSchema
from vaeserve_model.nn.crowd import Crowd
from vaeserve_model.nn.gap_pattern import GapPattern
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.proposal import Proposal
from vaeserve_model.nn.vae import VAE
from vaeserve_training.data.dataset import CHUNK_VALUES, Dataset
from vaeserve_training.fit.stages import hide_cells
from vaeserve_training.settings import Settings

BATCH = 256
PROPOSAL_STEPS, PATTERN_STEPS = 800, 300
DREAM_BATCHES = 8  # drawn at once, since drawing costs more by the call than by the row
CROWD_ROWS, CROWD_VALUES = 3000, 500_000
SLOPE_PENALTY = 2.0  # in nats over all the rows, for each unit of a squared weight


def finish(vae: VAE, dataset: Dataset, settings: Settings, most_steps: int) -> None:
    schema = dataset.schema
    if not isinstance(schema, TableSchema):
        return
    vae.cpu().requires_grad_(False)
    vae.mixed_precision = False
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        vae.proposal = _proposal(vae, min(most_steps, PROPOSAL_STEPS))
        if settings.is_flexible:
            vae.crowd = _crowd(vae, schema)
        if schema.gappy:
            rows = dataset.rows(dataset.split.training[: min(10_000, CHUNK_VALUES // schema.width)])
            x = torch.from_numpy(dataset.feature_map.features(rows))
            vae.gap_pattern = _gap_pattern(
                vae, x, torch.from_numpy(np.isnan(rows[:, schema.gappy]))
            )


def _proposal(vae: VAE, steps: int) -> Proposal:
    likelihood, width = vae.likelihood, sum(vae.likelihood.sizes)
    proposal = Proposal(likelihood.inputs + width, vae.latent)
    dreams: list[tuple[Tensor, Tensor]] = []

    def log_prob() -> Tensor:
        if not dreams:
            x, z = _samples(vae, DREAM_BATCHES * BATCH)
            seen = likelihood.observe(hide_cells(x, torch.default_generator, most=1.0))
            dreams.extend(zip(vae.with_gaps(seen).split(BATCH), z.split(BATCH), strict=True))
        inputs, z = dreams.pop()
        return proposal.forward(inputs).log_prob(z.unsqueeze(1)).mean()

    _maximise(log_prob, proposal, steps, rate=0.01)
    return proposal


def _gap_pattern(vae: VAE, x: Tensor, missing: Tensor) -> GapPattern:
    """It is shown rows with their gaps filled, as the samples that it will judge have none."""
    likelihood, gaps = vae.likelihood, missing.float()
    z = vae.encode(likelihood.observe(x)).draw(torch.randn(len(x), 1, vae.latent))[:, 0]
    noise = Noise(torch.randn(x.shape), torch.rand(x.shape))
    filled = x.where(~x.isnan(), likelihood.sample(vae.decode(z), noise))
    features = likelihood.features(likelihood.observe(filled))
    pattern = GapPattern(likelihood.inputs, gaps)

    def log_prob() -> Tensor:
        batch = torch.randint(len(x), (BATCH,))
        size = pattern.factors.square().sum() + pattern.loadings.square().sum()
        return pattern.log_prob(features[batch], gaps[batch]).mean() - SLOPE_PENALTY * size / len(x)

    _maximise(log_prob, pattern, PATTERN_STEPS, rate=0.1)
    return pattern


def _crowd(vae: VAE, schema: TableSchema) -> Crowd:
    x, _ = _samples(vae, min(CROWD_ROWS, max(100, CROWD_VALUES // len(schema.features))))
    for values, feature in zip(x.T, schema.features, strict=True):
        if feature.grid:
            values.clamp_(feature.grid.low, feature.grid.high)
    return Crowd(x, schema.features)


def _samples(vae: VAE, rows: int) -> tuple[Tensor, Tensor]:
    width = sum(vae.likelihood.sizes)
    noise = Noise(torch.randn(rows, vae.latent + width), torch.rand(rows, 1 + width))
    return vae.sample(noise, torch.ones(1))


def _maximise(objective: Callable[[], Tensor], learner: nn.Module, steps: int, rate: float) -> None:
    optimiser = torch.optim.Adam(learner.parameters(), betas=(0.9, 0.99), maximize=True, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1 - step / steps)
        optimiser.zero_grad()
        objective().backward()
        if nn.utils.clip_grad_norm_(learner.parameters(), 10.0).isfinite():
            optimiser.step()
