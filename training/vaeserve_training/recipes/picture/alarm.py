"""Fitting a picture's anomaly score to ordinary pictures."""

import warnings

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.nn.alarm import PictureAlarm
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.terms import terms_of

MOST_COMPONENTS, COMPONENT_ROWS = 4, 100  # of the density of the statistics
LEAST_SPREAD = 0.25  # of each part, for where most pictures are alike


@torch.no_grad()
def picture_alarm(
    vae: VAE, schema: PictureKind, seen: Array, unseen: Array, draws: int
) -> PictureAlarm:
    """The scan for blemishes learns from `seen`. `unseen` must be new to it and to the VAE."""
    x = torch.from_numpy(unseen)
    alarm, terms = PictureAlarm(schema, torch.from_numpy(seen), x), terms_of(vae, x, draws)
    _fit_density(alarm, alarm.statistics(x, *terms, alarm.scan.forward(x).amax(1)))
    usual, high = alarm.parts(x, *terms).quantile(torch.tensor(CENTILES), dim=0)
    alarm.usual, alarm.spread = usual, (high - usual).clamp(min=LEAST_SPREAD)
    return alarm


def _fit_density(alarm: PictureAlarm, found: Tensor) -> None:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
    from threadpoolctl import threadpool_limits

    statistics, count = found.double().numpy(), len(found)
    unit = statistics.std(0).clip(min=1e-3 * np.abs(statistics).mean(0) + 1e-6)
    components = min(MOST_COMPONENTS, 1 + count // COMPONENT_ROWS)
    mixture = GaussianMixture(components, reg_covar=max(1e-3, 1 / count), random_state=0)
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        mixture.fit(statistics / unit)
    whiteners = mixture.precisions_cholesky_ / unit[:, None]
    heights = mixture.weights_ * np.linalg.det(mixture.precisions_cholesky_)
    alarm.set_density(*map(torch.tensor, (heights, mixture.means_ * unit, whiteners)))
