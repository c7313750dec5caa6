"""Fitting a picture's anomaly score to ordinary pictures."""

import math
import warnings

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.nn.alarm import PictureAlarm, statistics
from vaeserve_model.kinds.picture.nn.blemishes import LEVEL, BlemishScan, Density, Surroundings
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.priors import StandardNormal
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.terms import terms_of
from vaeserve_training.recipes.picture.faint import faintly_changed

MOST_COMPONENTS, COMPONENT_ROWS = 3, 200  # of the density of the statistics
SCAN_COMPONENTS, SCAN_PIXELS = 16, 16_000  # of the density of pixels' surroundings
COMPONENT_PICTURES = 32  # with fewer for each component, it would learn them by heart
LEAST_SPREAD = 0.25  # of each part, for where most pictures are alike
VALUES_AT_ONCE = 50_000


@torch.no_grad()
def picture_alarm(
    vae: VAE, schema: PictureKind, seen: Array, unseen: Array, draws: int
) -> PictureAlarm:
    """The scan for blemishes takes its axes from `seen`. `unseen` is new to them and to the VAE."""
    shape, binary = (schema.shape[0], schema.shape[1], schema.channels), schema.traits.binary
    surroundings = Surroundings(shape, binary, torch.from_numpy(seen))
    x = torch.from_numpy(unseen if binary else np.r_[unseen, faintly_changed(unseen, shape)])
    if isinstance(vae.prior, StandardNormal) and not binary:
        draws = 1  # only the KL is used, and it is exact
    size = math.ceil(VALUES_AT_ONCE / schema.width)
    scan = _scan(surroundings, x.split(size))
    terms = terms_of(vae, x, draws)
    found = statistics(surroundings, x, *terms)
    components = min(MOST_COMPONENTS, 1 + len(x) // COMPONENT_ROWS)
    alarm = PictureAlarm(scan, _density(found, components, max(1e-3, 1 / len(unseen)), LEVEL / 10))
    chunks = zip(*(own[: len(unseen)].split(size) for own in (x, *terms)), strict=True)
    parts = torch.cat([alarm.parts(*chunk) for chunk in chunks])
    usual, high = parts.quantile(torch.tensor(CENTILES), dim=0)
    alarm.usual, alarm.spread = usual, (high - usual).clamp(min=LEAST_SPREAD)
    return alarm


def _scan(surroundings: Surroundings, chunks: tuple[Tensor, ...]) -> BlemishScan:
    """It learns from a random part of the pictures' pixels."""
    pictures, random = sum(map(len, chunks)), np.random.default_rng(0)
    share = SCAN_PIXELS / (pictures * math.prod(surroundings.shape[:2]))
    described = (surroundings.forward(chunk) for chunk in chunks)
    some = torch.cat([own[torch.tensor(random.random(len(own)) < share)] for own in described])
    components = min(SCAN_COMPONENTS, 1 + pictures // COMPONENT_PICTURES)
    blur = surroundings.size / pictures  # the fewer the pictures, the less sure of their shape
    return BlemishScan(surroundings, _density(some, components, blur, LEVEL), some)


def _density(found: Tensor, components: int, blur: float, least_unit: float) -> Density:
    """`blur` is added to each component's variances, as a share of the whole."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
    from threadpoolctl import threadpool_limits

    points = found.double().numpy()
    unit = points.std(0).clip(min=least_unit)
    mixture = GaussianMixture(components, reg_covar=blur, max_iter=30, random_state=0)
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        mixture.fit(points / unit)
    whiteners = mixture.precisions_cholesky_ / unit[:, None]
    heights = mixture.weights_ * np.linalg.det(mixture.precisions_cholesky_)
    return Density(*map(torch.tensor, (heights, mixture.means_ * unit, whiteners)))
