"""Fitting a table's anomaly score to ordinary rows that the model was not trained on."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from vaeserve_model.data.kind import Kind
from vaeserve_model.nn.alarms.base import CENTILES
from vaeserve_model.nn.alarms.neighbourhoods import Coordinates, Groups, Neighbourhoods
from vaeserve_model.nn.alarms.table import GapScale, TableAlarm
from vaeserve_model.nn.row import LOG_UNSUPPORTED_MASS
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.maximising import BATCH, maximise
from vaeserve_training.fit.stages import hide_cells
from vaeserve_training.fit.terms import terms_of

SAMPLES = 1500  # of the model's own, from which the neighbourhoods are made
NEAR = Groups(number=800, members=4)  # a row far from these is unlike any other
# The model learns a cluster of anomalies in its file as one more kind of row, so some near groups
# lie in that cluster. It has too few samples to fill one of these groups.
BROAD = Groups(number=300, members=SAMPLES // 10)
LEAST_SPREAD = 0.5  # of a part on real rows, in its spreads on samples
LEAST_CELL_SPREAD = 1.0  # nats
FAR, FEWEST_FOR_FAR = 0.99, 200  # the centile from which one cell counts, and the rows that show it
GAP_STEPS, GAP_ROWS_A_STEP, GAP_VALUES = 400, 8, 30_000
MASKS = 4  # patterns of gaps for each sample, so that differences between samples cancel


def table_alarm(vae: VAE, schema: Kind, novelty: Mapping[str, float]) -> TableAlarm:
    """An alarm whose parts `fit_alarm` has yet to scale."""
    samples = samples_of(vae, schema, SAMPLES)
    neighbourhoods = Neighbourhoods(Coordinates(samples, schema.features), samples, [NEAR, BROAD])
    return TableAlarm(vae.likelihood, neighbourhoods, unseen_costs(schema, novelty))


def unseen_costs(schema: Kind, novelty: Mapping[str, float]) -> Tensor:
    """`novelty` has the chance of any one new label, for the columns that may bring some."""
    chances = [novelty.get(feature.name) for feature in schema.features]
    return -torch.tensor([math.log(own) if own else LOG_UNSUPPORTED_MASS for own in chances])


def fit_alarm(
    alarm: TableAlarm,
    vae: VAE,
    schema: Kind,
    ordinary: Array,
    draws: int,
    usual_gaps: Array | None = None,
    most_steps: int = GAP_STEPS,
) -> None:
    """Put its parts on one scale, first for each pattern of gaps and then for `ordinary` rows."""

    def scored(rows: Array) -> tuple[Tensor, Tensor, Tensor]:
        feature_map = schema.feature_map
        x = torch.from_numpy(feature_map.judged(feature_map.features(rows)))
        return x, *terms_of(vae, x, draws)

    # Real rows are too few to learn the effect of gaps from, so samples have cells hidden.
    steps = min(GAP_STEPS, most_steps)
    complete = max(100, min(steps * GAP_ROWS_A_STEP, GAP_VALUES // schema.width))
    rows = torch.from_numpy(schema.feature_map.rows(samples_of(vae, schema, complete).numpy()))
    hidden = hide_cells(rows.repeat(MASKS, 1), usual_gaps, torch.default_generator, 1.0)
    x, per_feature, kl = scored(torch.cat([rows, hidden]).numpy())
    costs, known = alarm.costs(x, per_feature)
    alarm.usual_costs.copy_(costs.where(known, torch.nan).nanmedian(0).values.nan_to_num(0.0))
    real = scored(ordinary)
    # Samples show a spread that a few real rows may miss, and real rows show where the model errs.
    spreads = (
        _cell_spreads(alarm, x[:complete], per_feature[:complete]),
        _cell_spreads(alarm, *real[:2]),
    )
    alarm.cell_spreads.copy_(torch.maximum(*spreads))
    alarm.for_gaps = _gap_scale(x, _parts(alarm, x, per_feature, kl), complete, steps)

    parts = alarm.despite_gaps(real[0], _parts(alarm, *real)).detach()
    usual, high = parts.quantile(torch.tensor(CENTILES), dim=0)
    alarm.usual, alarm.spread = usual, (high - usual).clamp(min=LEAST_SPREAD)
    if len(parts) >= FEWEST_FOR_FAR:
        parts = (parts - usual) / alarm.spread
        alarm.far_cell.copy_(parts[:, -1].quantile(FAR).clamp(min=1.0))
        alarm.far_row.copy_(parts[:, :-1].amax(1).quantile(FAR).clamp(min=1.0))


def _cell_spreads(alarm: TableAlarm, x: Tensor, per_feature: Tensor) -> Tensor:
    """For each feature, the cost that few of these rows' cells exceed."""
    costs, known = alarm.costs(x, per_feature)
    high = costs.where(known, torch.nan).nanquantile(FAR, dim=0)
    return high.nan_to_num(0.0).clamp(min=LEAST_CELL_SPREAD)


def _gap_scale(x: Tensor, parts: Tensor, complete: int, steps: int) -> GapScale:
    """By quantile regression. The first so many rows are `complete`."""
    scale = GapScale(parts[:complete], x.shape[1])
    centiles = torch.tensor(CENTILES)[:, None, None]

    def closeness() -> Tensor:
        batch = torch.randint(len(x), (2 * BATCH,))
        usual, spread = scale.forward(x[batch])
        errors = (parts[batch] - torch.stack([usual, usual + spread])) / scale.spread
        return -(errors * (centiles - (errors < 0).float())).mean()

    maximise(closeness, scale, steps, rate=0.03)
    return scale


def _parts(alarm: TableAlarm, *inputs: Tensor) -> Tensor:
    blocks = zip(*(values.split(BATCH) for values in inputs), strict=True)
    return torch.cat([alarm.parts(*block) for block in blocks]).nan_to_num(1e6).clamp(max=1e6)


@torch.no_grad()
def samples_of(vae: VAE, schema: Kind, count: int) -> Tensor:
    x, _ = vae.fresh_samples(count)
    for values, feature in zip(x.T, schema.features, strict=True):
        if feature.grid:
            values.clamp_(feature.grid.low, feature.grid.high)
    return x
