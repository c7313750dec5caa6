"""An operation on one model, with the costs that would otherwise be worked out for each request."""

from collections.abc import Callable
from functools import lru_cache, partial

from vaeserve_model.operations import AnyOperation
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.runtime import Runtime


class CostedOperation:
    """Requests that share one may share a batch."""

    def __init__(
        self, model: str, runtime: Runtime, limits: Limits, operation: AnyOperation
    ) -> None:
        self.model, self.runtime, self.operation, self._limits = model, runtime, operation, limits
        limits.check_options(operation)
        draws = operation.passes(runtime)
        self.batch_rows = runtime.chunk_draws // draws
        self.reply_values = operation.reply_values(runtime)  # of a row
        self.unanswered = operation.unanswered
        self._fixed_seconds = operation.seconds(runtime, 0)
        self._row_seconds = operation.seconds(runtime, draws) - self._fixed_seconds
        self._rows_passed = 0
        # Whether its rows may be joined to those of other requests.
        self.joins = runtime.schema.rows_stand_alone and not operation.goes_by_place

    def check(self, rows: int) -> None:
        """Refuse a request past the limits. Once a number of rows passes, fewer need no check."""
        if not 0 < rows <= self._rows_passed:
            self._limits.check_work(self.operation, self.runtime, rows)
            self._rows_passed = rows

    def seconds(self, rows: int) -> float:
        return self._fixed_seconds + max(0, rows - self.unanswered) * self._row_seconds


def costing(
    model: str, runtime: Runtime, limits: Limits
) -> Callable[[AnyOperation], CostedOperation]:
    """Gives equal operations the same object."""
    return lru_cache(maxsize=256)(partial(CostedOperation, model, runtime, limits))
