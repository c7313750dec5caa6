"""The parts of a run: fit the networks, then the mixture prior, then the encoder for gaps."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vaeserve_model.nn.priors import Mixture, Prior, StandardNormal
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset

K_MEANS_ROUNDS = 20


@dataclass(frozen=True)
class Stage:
    name: str
    vae: VAE  # shares its parts with the whole model
    learner: nn.Module  # the part whose weights move
    share: float  # of the epochs, or of the time
    warm_up: bool = False
    ends_fit: bool = False  # it leaves the model with its final p(x)
    hides_cells: bool = False
    prepare: Callable[[], None] = lambda: None


def stages_of(vae: VAE, dataset: Dataset, is_continued: bool = False) -> list[Stage]:
    def with_prior(prior: Prior) -> VAE:
        gaps = vae.gap_encoder if dataset.has_gaps else None
        view = VAE(vae.latent, vae.posterior, prior, vae.likelihood, vae.encoder, vae.decoder, gaps)
        view.mixed_precision = vae.mixed_precision
        return view

    plain, prior = with_prior(StandardNormal()), vae.prior
    if is_continued:
        whole = with_prior(prior)
        stages = [Stage("fit", whole, whole, 1.0, ends_fit=True)]
    elif isinstance(prior, Mixture):
        # A mixture learned from the start settles on clusters of an untrained encoder.
        mixed = with_prior(prior)
        stages = [
            Stage("fit", plain, plain, 0.3, warm_up=True),
            Stage(
                "mixture",
                mixed,
                mixed,
                0.7,
                ends_fit=True,
                prepare=lambda: _place(prior, mixed, dataset),
            ),
        ]
    else:
        stages = [Stage("fit", plain, plain, 1.0, warm_up=True, ends_fit=True)]
    if vae.gap_encoder is not None:
        share = 0.2 if is_continued else 0.3
        stages.append(Stage("gaps", vae, vae.gap_encoder, share, hides_cells=True))
    return stages


def hide_cells(
    x: Tensor, usual_gaps: Array | None, generator: torch.Generator, most: float = 0.7
) -> Tensor:
    """Each row loses one cell, as `explain` asks, and some lose up to `most` of them.

    Half the rows lose cells in one of the patterns of `usual_gaps` instead, if there are any.
    """
    chance = torch.rand(x.shape, generator=generator, device=x.device)
    rate = most * torch.rand(len(x), 1, generator=generator, device=x.device) ** 2
    hidden = chance <= chance.amin(1, keepdim=True).maximum(rate)
    if usual_gaps is not None:
        usual = torch.from_numpy(usual_gaps).to(x.device)
        drawn = torch.randint(len(usual), (len(x) // 2,), generator=generator, device=x.device)
        hidden[1::2] = usual[drawn]
    return x.masked_fill(hidden, torch.nan)


@torch.no_grad()
def _place(prior: Mixture, vae: VAE, dataset: Dataset) -> None:
    """Start each component on one k-means cluster of the rows' posteriors."""
    index, (count, mixed) = (
        dataset.split.training[: min(10_000, max(1000, dataset.chunk_rows))],
        prior.mean.shape,
    )
    x = torch.from_numpy(dataset.held_out_features(index)).to(prior.mean.device)
    posteriors = (vae.encode(vae.likelihood.observe(part)) for part in x.split(256))
    parts = [torch.stack([q.mean, q.variance()])[..., :mixed].cpu() for q in posteriors]
    mean, variance = torch.cat(parts, 1)
    # scikit-learn's k-means takes longer to import than this takes to run.
    centre = mean[:count]  # the training rows are in random order
    for _ in range(K_MEANS_ROUNDS):
        member = nn.functional.one_hot(torch.cdist(mean, centre).argmin(1), count).float().T
        size = member.sum(1, keepdim=True)
        centre = torch.where(size > 0, member @ mean / size, centre)
    scatter = (mean - member.T @ centre).square() + variance
    pooled = 4.0  # a small cluster borrows this many rows' worth of the average spread
    spread = ((member @ scatter + pooled * scatter.mean(0)) / (size + pooled)).sqrt()
    prior.start_from((size[:, 0] + 0.1) / len(mean), centre, spread)
