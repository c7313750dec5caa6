"""The `p_value` up to which a row alerts."""

from vaeserve_model.errors import warn
from vaeserve_model.runtime.p_values import unreachable
from vaeserve_model.runtime.runtime import Runtime

LEVEL = 0.01


def reachable(runtime: Runtime, level: float | None) -> float:
    """The level that was asked for or the usual one, unless no `p_value` can be so low."""
    assert runtime.p_values
    level, lowest = LEVEL if level is None else level, runtime.p_values.lowest
    if level < lowest:
        warn(unreachable(lowest))
    return max(level, lowest)
