"""How many draws a sample takes to keep the rules. Requests are charged by that."""

import logging

import numpy as np

from vaeserve_model.estimators.redrawing import Redrawing, RulesNotKeptError
from vaeserve_model.runtime.runtime import Runtime, finish

logger = logging.getLogger("vaeserve")

ROWS, MOST_DRAWS_A_SAMPLE = 1000, 200


def draws_a_sample(runtime: Runtime) -> float:
    """With no gaps, since a row that has none has the most rules to keep."""
    if not (keeper := runtime.schema.keeper):
        return 1.0
    nothing, allowed = np.full(runtime.schema.width, np.nan), ROWS * MOST_DRAWS_A_SAMPLE
    redrawing = Redrawing(runtime, keeper, nothing, 0, 1.0, False, allowed)
    try:
        finish(redrawing.rows(0, ROWS))
    except RulesNotKeptError as error:
        logger.warning("This model may refuse to draw samples: %s", error)
    return (allowed - redrawing.draws_left) / ROWS
