"""Fitting the anomaly score to ordinary pictures, and finding the pictures that are not."""

import numpy as np
import torch

from vaeserve_model.kinds.patches.nn.alarm import PatchAlarm
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.terms import terms_of
from vaeserve_training.recipes.patches.design import DRAWS
from vaeserve_training.recipes.patches.patches import Patches


def suspects(seen: Patches, share: float) -> Array:
    """The places of the training pictures to leave out, as they may be defective.

    `share` is --contamination.
    """
    flat = seen.features.reshape(-1, seen.features.shape[2])
    mean, spread = flat.mean(0), flat.std(0) + 1e-6
    worst = [np.square((own - mean) / spread).mean(1).max() for own in seen.features]
    return np.argsort(worst)[::-1][: int(share * len(worst))]


@torch.no_grad()
def patch_alarm(vae: VAE, seen: Patches, unseen: Patches) -> PatchAlarm:
    """The VAE has learnt from `seen`. `unseen` has whole pictures, which it has not."""
    per_feature, kl = terms_of(vae, torch.from_numpy(unseen.features).flatten(0, 1), DRAWS)
    usual, high = (kl - per_feature.sum(1)).quantile(torch.tensor(CENTILES))
    alarm = PatchAlarm(unseen.grid)
    alarm.usual, alarm.spread = usual, (high - usual).clamp(min=1e-3)
    return alarm
