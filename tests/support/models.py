"""Models whose weights are set by hand, so that no test depends on training's defaults."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from tests.support.fields import field
from vaeserve_model.bundle.folder import write_bundle
from vaeserve_model.fields.features import Grid
from vaeserve_model.kinds import TableKind
from vaeserve_model.nn.posteriors import POSTERIORS
from vaeserve_model.nn.priors import Mixture, StandardNormal
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_model.nn.vae import VAE
from vaeserve_training.export.calibration import CalibrationRows
from vaeserve_training.export.package import package
from vaeserve_training.recipes.picture.alarm import picture_alarm
from vaeserve_training.recipes.picture.recipe import PictureRecipe
from vaeserve_training.recipes.table.alarm import fit_alarm, table_alarm
from vaeserve_training.recipes.table.recipe import TableRecipe


@dataclass
class Kind:
    """A column that suits a likelihood, and the likelihood's support."""

    values: np.ndarray
    atoms: Sequence[float] = ()  # the values that have a probability
    grid: Sequence[float] = ()  # covers those that have a density
    strays: Sequence[float] = ()  # outside the support
    extremes: Sequence[float] = ()  # inside it, far out


_normal = np.random.default_rng(0).normal(size=100)
_amounts = np.geomspace(1e-9, 1e7, 40_000)
_real = Kind(50 + 3 * _normal, grid=np.linspace(0, 100, 20_001), extremes=(-1e9, 1e-30, 1e9))
KINDS = {
    "gaussian": _real,
    "unit-gaussian": _real,
    "real": _real,
    "positive": Kind(np.exp(2 + _normal), (), _amounts, (0, -3), (1e-30, 1e30)),
    "zero-inflated": Kind(np.exp(2 + _normal) * (_normal > 0), [0], _amounts, [-3], (1e-30, 1e30)),
    "integer": Kind((4 * _normal).round(), np.arange(-200, 200), (), [0.5], (-1e9, 1e9)),
    "count": Kind(np.exp(1 + _normal).round(), np.arange(20_000), (), (-1, 0.5), (0, 1e18)),
    "bernoulli": Kind(1.0 * (_normal > 0.5), (0, 1), extremes=(0, 0.3, 1)),
    "pixel": Kind(
        (128 + 60 * _normal).round().clip(0, 255) / 255, np.arange(256) / 255, extremes=(0, 1)
    ),
    "categorical": Kind(np.digitize(_normal, [-1, 0, 2]) * 1.5, (0, 1.5, 3, 4.5), strays=(-1, 1e9)),
    "ordinal": Kind(_normal.round().clip(-1, 2), (-1, 0, 1, 2), strays=[0.5]),
    "binary": Kind(np.where(_normal > 1, 7.0, 2.0), (2, 7), strays=[0]),
    "constant": Kind(np.full(100, 3.5), [3.5], strays=[3.6]),
}


def _flexible(kind, values, step, **support):
    """A name such as "flexible count" is that type of column with a grid."""
    KINDS[f"flexible {kind}"] = Kind(values, **support)
    GRIDS[f"flexible {kind}"] = Grid(low=values.min(), high=values.max(), step=step)


GRIDS = {}
_hours = np.where(np.abs(_normal) < 0.6, 40, (40 + 12 * _normal).round())
_fine = np.r_[
    -np.geomspace(1e9, 200, 4000), np.linspace(-199, 199, 400_000), np.geomspace(200, 1e9, 4000)
]
_flexible("real", 50 + 3 * _normal, 0.002, grid=_fine, extremes=(-1e30, 1e-30, 1e30))
_flexible("positive", np.exp(2 + _normal), 0.002, grid=_fine, extremes=(-3, 0, 1e30))
_flexible(
    "integer", _hours, 1, atoms=np.arange(-200_000, 200_000), strays=[0.5], extremes=(-1e9, 1e18)
)


def column_of(kind):
    if kind in GRIDS:
        return field(name=kind, type=kind.removeprefix("flexible "), grid=GRIDS[kind])
    levels = KINDS[kind].atoms if kind in ("categorical", "ordinal", "binary", "constant") else ()
    return field(name=kind, type=kind, levels=tuple(levels))


def every_kind():
    """A schema with a column of each likelihood, in no tidy order, and rows for it."""
    names = sorted(KINDS, key=lambda name: name[::-1])
    x = np.column_stack([KINDS[name].values for name in names])
    return TableKind(columns=tuple(map(column_of, names))), x


def schema_of(x, likelihood):
    columns = (field(name=f"x{place}", type=likelihood) for place in range(x.shape[1]))
    return TableKind(columns=tuple(columns))


def random_vae(schema, x, latent=2, posterior="diagonal", prior="normal", hidden=0, seed=0):
    """Linear, or with one hidden layer in the decoder. Every weight is random."""
    torch.manual_seed(seed)
    likelihood, family = RowLikelihood(schema, torch.tensor(x)), POSTERIORS[posterior]
    layers = [nn.Linear(latent, hidden), nn.Tanh()] if hidden else []
    decoder = nn.Sequential(*layers, nn.Linear(hidden or latent, likelihood.outputs))
    encoder = nn.Linear(likelihood.inputs, family.size(latent))
    prior = Mixture(3, latent) if prior == "mixture" else StandardNormal()
    vae = VAE(latent, family, prior, likelihood, encoder, decoder)
    with torch.no_grad():
        for weight in (*likelihood.parameters(), *prior.parameters()):
            weight += 0.1 * torch.randn_like(weight)
    return vae


def fit_encoder(vae, x, steps=200):
    """Brings q near the posterior, as it is in a trained model. The decoder stays."""
    optimiser, x = torch.optim.Adam(vae.encoder.parameters(), 0.03), torch.tensor(x)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / steps)
        optimiser.zero_grad()
        (-vae(x, torch.randn(len(x), 2, vae.latent)).elbo().mean()).backward()
        optimiser.step()
    return vae


def packaged(vae, schema, x):
    """Its bundle, with a roughly fitted alarm."""
    vae.requires_grad_(False)
    if schema.allows_gaps:
        vae.alarm, constants = table_alarm(vae, schema, {}), TableRecipe.constants
        fit_alarm(vae.alarm, vae, schema, x, constants.default_samples.elbo, most_steps=1)
    else:
        constants = PictureRecipe.constants
        vae.alarm = picture_alarm(vae, schema, x, x, constants.default_samples.elbo)
    return package(vae, schema, constants, CalibrationRows(x, x, x), {})[0]


def saved(vae, schema, x, folder):
    write_bundle(folder, packaged(vae, schema, np.array(x[:20])))
    return folder
