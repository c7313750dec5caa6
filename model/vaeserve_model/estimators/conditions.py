"""Whether the model can draw rows on condition of some cells."""

import math
from collections.abc import Generator, Sequence

import numpy as np

from vaeserve_model.errors import InputError, quote
from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.estimators.candidates import candidates, keeping_rules, weights_of
from vaeserve_model.fields import Field, NumberField
from vaeserve_model.rules import Comparison
from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.rules.keeping.scales import Scale
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

TRIAL_CANDIDATES = 2048
FEWEST_EFFECTIVE = 3  # of those; with fewer, a single draw decides
CELL_DRAWS = 32  # for the chance of each cell alone
CONTRADICTION = 1000  # cells that are this many times rarer together than by chance


def require_possible_cells(columns: Sequence[Field], row: Array) -> None:
    """`row` is the user's own, with gaps where nothing is given."""
    for column, value in zip(columns, row, strict=True):
        if not np.isnan(value) and (problem := column.why_never(value)):
            raise _unmet([column], problem)


def possible_condition(
    runtime: Runtime, row: Array, temperature: float
) -> Generator[None, None, Array]:
    """`row`, which has gaps where nothing is given, with the cells that follow from it by rules.

    The verdict does not depend on a request's seed.
    """
    given = np.flatnonzero(~np.isnan(row))
    owners = runtime.feature_map.cells_of(np.arange(runtime.schema.width)[None])[0]
    columns = [runtime.schema.fields[place] for place in np.unique(owners[given]).tolist()]
    keeper = runtime.modelled.keeper
    if keeper:
        _require_rounded(keeper, columns, row[given].tolist())
    whole = _by_rules(runtime, keeper, row, columns) if keeper else row

    def alone(some: slice) -> Steps:
        cells = np.where(np.arange(len(row)) == given[some, None], row, np.nan)
        return bounds(runtime, runtime.feature_map.features(cells), runtime.draws(CELL_DRAWS, 0))

    trial = yield from candidates(runtime, row[None], [stream(0)], TRIAL_CANDIDATES, temperature)
    together = np.logaddexp.reduce(trial["log_weight"][0]) - math.log(TRIAL_CANDIDATES)
    if keeper:
        trial = keeping_rules(keeper, row[None], [stream(1)], trial, are_gaps=False)
        _require_some_kept(keeper, trial, columns)
    # One lucky candidate among many sound ones must not decide, so weights are cut (Ionides, 2008).
    weights = weights_of(trial["log_weight"]).clip(max=TRIAL_CANDIDATES**-0.5)
    effective = weights.sum() ** 2 / np.square(weights).sum()
    contradicts = False
    if len(given) > 1:
        apart = (yield from runtime.in_chunks(len(given), CELL_DRAWS, alone))[
            "log_likelihood"
        ].sum()
        contradicts = together < apart - math.log(CONTRADICTION)
    if contradicts or not effective >= FEWEST_EFFECTIVE:
        raise _unmet(columns, "it has next to no such rows; give fewer cells, or more usual ones")
    return whole


def _require_rounded(keeper: Keeper, given: Sequence[Field], values: Sequence[float]) -> None:
    """An equation cannot be exact if one of its cells is finer than those computed from it."""
    equations = [own for own in keeper.rules if isinstance(own, Comparison) and own.sign == "=="]
    for field, value in zip(given, values, strict=True):
        rule = next((own for own in equations if field.name in own.columns), None)
        if rule and isinstance(field, NumberField) and field.is_too_fine(value):
            problem = f"its values go in steps of {Scale(field).step:g}"
            raise _unmet([field], f"{problem}, as they must to keep the rule {rule.line}")


def _by_rules(runtime: Runtime, keeper: Keeper, row: Array, given: Sequence[Field]) -> Array:
    x, _, strays = keeper.determined(row[None])
    blank = keeper.blanks.in_fills(x, ~np.isnan(x))
    # A cell that is not given will have some value, unless a rule says that it is blank.
    unknown = [runtime.modelled.names[place] for place in np.flatnonzero(np.isnan(x) & ~blank)]
    for rule, is_broken in zip(keeper.rules, keeper.broken(x)[0], strict=True):
        if is_broken and set(rule.columns).isdisjoint(unknown):
            raise _unmet(given, f"it breaks the rule {rule.line}")
    for place in np.flatnonzero(np.isnan(row) & ~np.isnan(x[0]) & strays.any()).tolist():
        field, value = runtime.modelled.fields[place], x[0, place]
        if not Scale(field).holds(x[:, place])[0]:
            problem = field.why_never(value) or "none of its values is like that"
            needed = f"{quote(field.name)} would be {field.shown(value)}"
            raise _unmet(given, f"by the rules {needed}, and {problem}")
    return np.asarray(x[0])


def _require_some_kept(keeper: Keeper, trial: Fields, given: Sequence[Field]) -> None:
    if not trial["faults"].min():
        return
    names = {field.name for field in given}
    x = trial["x"][trial["faults"] == trial["faults"].min()]
    known = np.tile([name in names for name in keeper.names], (len(x), 1))
    counts = keeper.broken_in_fills(x, known).sum(0)
    if not counts.any():
        raise _unmet(given, "to keep the rules, it would need values that training never saw")
    rule = keeper.rules[counts.argmax()]
    raise _unmet(given, f"it has no such rows that keep the rule {rule.line}")


def _unmet(given: Sequence[Field], problem: str) -> InputError:
    names = ", ".join(quote(field.name) for field in given[:8])
    return InputError(f"the model cannot meet the condition on {names}: {problem}")
