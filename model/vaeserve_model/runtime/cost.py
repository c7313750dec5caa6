"""What work costs, by the bundle alone, so that every replica refuses the same requests.

A *pass* is the work of scoring one draw of z. The constants are rounded from timings on a CPU.
"""

import math

import numpy as np

from vaeserve_model.data.signature import Signature
from vaeserve_model.manifest import Manifest

# One unit of work is about 5 microseconds of a core, which is what either of these takes.
PRODUCTS_A_UNIT = 200_000
VALUES_A_UNIT = 1000
DRAWS_A_RUN = 16  # of a graph that holds a backbone, if memory allows
PASSES_A_GRADIENT = 3  # forwards, and then backwards
PASSES_A_MADE_UP_ROW = 2  # it also needs noise for each of its values
PASSES_A_FLEXIBLE_MEAN = 32  # it is a sum over many points


def work_per_pass(manifest: Manifest) -> int:
    """The units of work in one pass through this model. For a small one it is 1."""
    alarm = manifest.draws_per_alarm / manifest.default_samples.elbo  # a draw's share of it
    values = manifest.values_per_draw * (1 + alarm)
    return math.ceil(manifest.products_per_draw / PRODUCTS_A_UNIT + values / VALUES_A_UNIT)


def scorings(model: Signature) -> int:
    """A row is scored a second time if the anomaly score ignores some features, as of dates."""
    features = np.zeros((1, len(model.modelled.features)))
    return 1 if model.feature_map.judged(features) is features else 2


def passes_to_features(model: Signature, draws: int = 1) -> int:
    """A backbone runs again for each further run's worth of draws."""
    return model.schema.passes_to_features * math.ceil(draws / DRAWS_A_RUN)


def fewest_passes(model: Signature) -> int:
    """However few its draws, a scored row goes through the encoder and the anomaly score."""
    return model.default_samples.elbo // 2


def passes_to_decode(model: Signature) -> int:
    flexible = model.schema.fields and any(feature.grid for feature in model.modelled.features)
    return PASSES_A_FLEXIBLE_MEAN if flexible else 1


def passes_to_refine(model: Signature, steps: int) -> int:
    return steps * model.estimation.refine_draws * PASSES_A_GRADIENT


def passes_to_complete(model: Signature, candidates: int) -> int:
    """Candidates for a row's gaps are made in whole groups."""
    group = model.estimation.fewest_candidates
    return math.ceil(candidates / group) * group * PASSES_A_MADE_UP_ROW


def passes_to_explain(model: Signature, draws: int) -> int:
    """For the worst row: a cell is redrawn as often as may be, and its reason needs draws."""
    constants = model.estimation
    judging = draws * model.schema.passes_to_explain(constants)
    if not judging:
        return fewest_passes(model)  # a picture's map takes about as long as its anomaly score
    redrawing = passes_to_complete(model, constants.fewest_candidates)
    expecting = passes_to_complete(model, model.default_samples.impute)
    return judging + constants.redraws * (redrawing + judging) + expecting
