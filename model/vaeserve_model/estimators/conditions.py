"""Whether the model can draw rows on condition of some cells."""

import math
from collections.abc import Generator

import numpy as np

from vaeserve_model.errors import InputError, quote
from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.estimators.candidates import candidates, weights_of
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

TRIAL_CANDIDATES = 2048
FEWEST_EFFECTIVE = 3  # of those; with fewer, a single draw decides
CELL_DRAWS = 32  # for the chance of each cell alone
CONTRADICTION = 1000  # cells that are this many times rarer together than by chance


def require_possible(
    runtime: Runtime, row: Array, temperature: float
) -> Generator[None, None, None]:
    """`row` has gaps where nothing is given. The verdict does not depend on a request's seed."""
    given = np.flatnonzero(~np.isnan(row))
    columns = [runtime.modelled.fields[place] for place in given.tolist()]
    for column, value in zip(columns, row[given], strict=True):
        if problem := column.why_never(value):
            raise InputError(
                f"the model cannot meet the condition on {quote(column.name)}: {problem}"
            )

    def alone(some: slice) -> Steps:
        cells = np.where(np.arange(len(row)) == given[some, None], row, np.nan)
        return bounds(runtime, runtime.feature_map.features(cells), runtime.draws(CELL_DRAWS, 0))

    trial = yield from candidates(runtime, row[None], [stream(0)], TRIAL_CANDIDATES, temperature)
    # One lucky candidate among many sound ones must not decide, so weights are cut (Ionides, 2008).
    weights = weights_of(trial["log_weight"]).clip(max=TRIAL_CANDIDATES**-0.5)
    effective = weights.sum() ** 2 / np.square(weights).sum()
    contradicts = False
    if len(given) > 1:
        together = np.logaddexp.reduce(trial["log_weight"][0]) - math.log(TRIAL_CANDIDATES)
        apart = (yield from runtime.in_chunks(len(given), CELL_DRAWS, alone))[
            "log_likelihood"
        ].sum()
        contradicts = together < apart - math.log(CONTRADICTION)
    if contradicts or not effective >= FEWEST_EFFECTIVE:
        names = ", ".join(quote(column.name) for column in columns[:8])
        raise InputError(
            f"the model cannot meet the condition on {names}: it has next to no such rows; "
            "give fewer cells, or more usual ones"
        )
