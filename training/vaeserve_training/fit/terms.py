"""The terms of the ELBO from which an alarm is fitted."""

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.nn.graphs import Score
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.draws import even_draws, stream

OUTPUTS_AT_ONCE = 100_000  # of the decoder, for each draw


@torch.no_grad()
def terms_of(vae: VAE, x: Tensor, draws: int) -> tuple[Tensor, Tensor]:
    """`per_feature` and `kl`, as a request with that many draws has them."""
    eps = torch.from_numpy(even_draws(draws, np.arange(vae.latent), stream(0)))
    score, size = Score(vae), 1 + OUTPUTS_AT_ONCE // vae.likelihood.outputs
    parts = [score.forward(rows, eps) for rows in x.split(size)]
    return torch.cat([p["per_feature"] for p in parts]), torch.cat([p["kl"] for p in parts])
