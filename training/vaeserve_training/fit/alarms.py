"""Fitting a table's anomaly score to ordinary rows that the model was not trained on."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.nn.alarms import CENTILES, GapScale, SeriesAlarm, TableAlarm
from vaeserve_model.nn.graphs import Score
from vaeserve_model.nn.neighbourhoods import Coordinates, Groups, Neighbourhoods
from vaeserve_model.nn.row import LOG_STRAY_MASS
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.draws import even_draws, stream
from vaeserve_model.types import Array
from vaeserve_training.fit.defaults import default_samples
from vaeserve_training.fit.maximising import BATCH, maximise
from vaeserve_training.fit.stages import hide_cells

SAMPLES = 1500  # of the model's own, from which the neighbourhoods are made
NEAR = Groups(number=800, members=4)  # a row far from these is unlike any other
# The model learns a cluster of anomalies in its file as one more kind of row, and its samples then
# vouch for them. No such cluster can fill one of these groups.
BROAD = Groups(number=300, members=SAMPLES // 10)
LEAST_SPREAD = 0.5  # of a part on real rows, in its spreads on samples
GAP_STEPS, GAP_ROWS_A_STEP, GAP_VALUES = 400, 8, 30_000
HIDINGS = 4  # of each sample, whose own luck then cancels
CHUNK_VALUES = 100_000


def table_alarm(
    vae: VAE,
    schema: TableSchema,
    ordinary: Array,
    novelty: Mapping[str, float] | None = None,
    most_steps: int = GAP_STEPS,
    units: Array | None = None,
) -> TableAlarm:
    """`novelty` has the chance of any one new label, for the columns that may bring some."""
    chances = [(novelty or {}).get(feature.name) for feature in schema.features]
    costs = torch.tensor([-(np.log(chance) if chance else LOG_STRAY_MASS) for chance in chances])
    samples = _samples(vae, schema, SAMPLES)
    alarm: TableAlarm
    if isinstance(schema, WindowSchema) and units is not None:
        weights = _weights(schema, samples, torch.from_numpy(units))
        near = Neighbourhoods(Coordinates(samples, schema.features, weights), samples, [NEAR])
        alarm = SeriesAlarm(vae.likelihood, near, costs.float())
    else:
        both = Neighbourhoods(Coordinates(samples, schema.features), samples, [NEAR, BROAD])
        alarm = TableAlarm(vae.likelihood, both, costs.float())
    _fit_for_gaps(alarm, vae, schema, min(GAP_STEPS, most_steps))
    _fit_to_rows(alarm, vae, schema, _features(schema, ordinary))
    return alarm


def _weights(schema: WindowSchema, samples: Tensor, units: Tensor) -> Tensor:
    """A column's whole steps are noisy, so together they count as much as one of its summaries."""
    steps = Counter(part.column for part in schema.parts if part.kind == "cell")
    shares = [1 / steps[part.column] if part.kind == "cell" else 1.0 for part in schema.parts]
    is_number = torch.tensor(
        [column.type == "ordinal" or not column.categories for column in schema.columns]
    )
    return torch.tensor(shares).sqrt() * (samples.std(0) / units).where(is_number, 1).nan_to_num(1)


def _fit_for_gaps(alarm: TableAlarm, vae: VAE, schema: TableSchema, steps: int) -> None:
    """By quantile regression, on samples with cells hidden. Real rows are too few for this."""
    complete = max(100, min(steps * GAP_ROWS_A_STEP, GAP_VALUES // schema.width))
    rows = feature_map_of(schema).rows(_samples(vae, schema, complete).numpy())
    hidden = hide_cells(
        torch.from_numpy(rows).repeat(HIDINGS, 1), schema, torch.default_generator, 1.0
    )
    x = _features(schema, np.concatenate([rows, hidden.numpy()]))
    per_feature, kl = terms_of(vae, schema, x)
    costs, known = alarm.costs(x, per_feature)
    alarm.usual_costs.copy_(costs.where(known, torch.nan).nanmedian(0).values.nan_to_num(0.0))
    parts = _parts(alarm, x, per_feature, kl)
    alarm.for_gaps = scale = GapScale(parts[:complete], x.shape[1])
    centiles = torch.tensor(CENTILES)[:, None, None]

    def closeness() -> Tensor:
        batch = torch.randint(len(x), (2 * BATCH,))
        usual, spread = scale.forward(x[batch])
        errors = (parts[batch] - torch.stack([usual, usual + spread])) / scale.spread
        return -(errors * (centiles - (errors < 0).float())).mean()

    maximise(closeness, scale, steps, rate=0.03)


@torch.no_grad()
def _fit_to_rows(alarm: TableAlarm, vae: VAE, schema: TableSchema, x: Tensor) -> None:
    parts = alarm.despite_gaps(x, _parts(alarm, x, *terms_of(vae, schema, x)))
    usual, high = parts.quantile(torch.tensor(CENTILES), dim=0)
    alarm.usual, alarm.spread = usual, (high - usual).clamp(min=LEAST_SPREAD)


def _features(schema: TableSchema, rows: Array) -> Tensor:
    feature_map = feature_map_of(schema)
    return torch.from_numpy(feature_map.timeless(feature_map.features(rows)))


def _parts(alarm: TableAlarm, *inputs: Tensor) -> Tensor:
    blocks = zip(*(values.split(BATCH) for values in inputs), strict=True)
    return torch.cat([alarm.parts(*block) for block in blocks]).nan_to_num(1e6).clamp(max=1e6)


@torch.no_grad()
def _samples(vae: VAE, schema: TableSchema, count: int) -> Tensor:
    x, _ = vae.fresh_samples(count)
    for values, feature in zip(x.T, schema.features, strict=True):
        if feature.grid:
            values.clamp_(feature.grid.low, feature.grid.high)
    return x


@torch.no_grad()
def terms_of(vae: VAE, schema: Schema, x: Tensor) -> tuple[Tensor, Tensor]:
    """`per_feature` and `kl`, as a request with the default options has them."""
    draws = default_samples(schema).elbo
    eps = torch.from_numpy(even_draws(draws, np.arange(vae.latent), stream(0)))
    score, size = Score(vae), 1 + CHUNK_VALUES // vae.likelihood.outputs
    parts = [score.forward(rows, eps) for rows in x.split(size)]
    return torch.cat([p["per_feature"] for p in parts]), torch.cat([p["kl"] for p in parts])
