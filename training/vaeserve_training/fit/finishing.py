"""What a fitted model gets last: its alarm and, for a table, a proposal and a pattern of gaps.

They take seconds and leave p(x) as it is, so an interrupted run simply makes them again.
"""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.nn.gap_pattern import GapPattern
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.proposal import Proposal
from vaeserve_model.nn.vae import VAE
from vaeserve_training.data.dataset import CHUNK_VALUES, Dataset
from vaeserve_training.fit.alarms import table_alarm
from vaeserve_training.fit.maximising import BATCH, maximise
from vaeserve_training.fit.picture_alarm import picture_alarm
from vaeserve_training.fit.stages import hide_cells
from vaeserve_training.settings import Settings

PROPOSAL_STEPS, PATTERN_STEPS = 800, 300
SCAN_PICTURES = 4000
DREAM_BATCHES = 8  # drawn at once, since drawing costs more by the call than by the row
SLOPE_PENALTY = 2.0  # in nats over all the rows, for each unit of a squared weight


def finish(vae: VAE, dataset: Dataset, settings: Settings, most_steps: int) -> None:
    schema = dataset.schema
    vae.cpu().requires_grad_(False)
    vae.mixed_precision = False
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        ordinary = dataset.as_fresh(dataset.held_out(dataset.split.validation))
        if not isinstance(schema, TableSchema):
            some = dataset.split.training[: min(SCAN_PICTURES, 4 * dataset.chunk_rows)]
            vae.alarm = picture_alarm(vae, schema, dataset.held_out(some), ordinary)
            return
        vae.alarm = table_alarm(
            vae,
            schema,
            ordinary,
            dataset.novelty,
            most_steps,
            dataset.units,
        )
        # A series flattens its candidates' weights anyway, so a closer proposal would be wasted.
        steps = PROPOSAL_STEPS // 2 if isinstance(schema, WindowSchema) else PROPOSAL_STEPS
        vae.proposal = _proposal(vae, schema, min(most_steps, steps))
        if schema.gappy:
            rows = dataset.rows(dataset.split.training[: min(10_000, CHUNK_VALUES // schema.width)])
            x = torch.from_numpy(dataset.feature_map.features(rows))
            vae.gap_pattern = _gap_pattern(
                vae, x, torch.from_numpy(np.isnan(rows[:, schema.gappy]))
            )


def _proposal(vae: VAE, schema: TableSchema, steps: int) -> Proposal:
    likelihood, width = vae.likelihood, sum(vae.likelihood.sizes)
    proposal = Proposal(likelihood.inputs + width, vae.latent)
    dreams: list[tuple[Tensor, Tensor]] = []

    def log_prob() -> Tensor:
        if not dreams:
            x, z = vae.fresh_samples(DREAM_BATCHES * BATCH)
            seen = likelihood.observe(hide_cells(x, schema, torch.default_generator, most=1.0))
            dreams.extend(zip(vae.with_gaps(seen).split(BATCH), z.split(BATCH), strict=True))
        inputs, z = dreams.pop()
        return proposal.forward(inputs).log_prob(z.unsqueeze(1)).mean()

    maximise(log_prob, proposal, steps, rate=0.01)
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

    maximise(log_prob, pattern, PATTERN_STEPS, rate=0.1)
    return pattern
