"""An operation on one model, with the costs that would otherwise be worked out for each request."""

from collections.abc import Callable
from functools import lru_cache, partial

from vaeserve_model.operations import AnyOperation
from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


class CostedOperation:
    """Requests that share one may share a batch."""

    def __init__(
        self, model: str, runtime: Runtime, limits: Limits, operation: AnyOperation
    ) -> None:
        self.model, self.runtime, self.operation, self._limits = model, runtime, operation, limits
        limits.check_options(operation)
        passes, fixed = operation.passes(runtime), operation.fixed_passes(runtime)
        joins = runtime.schema.rows_stand_alone and not operation.goes_by_place
        # The most rows of several requests that may run together.
        self.batch_rows = runtime.batch_rows(passes) if joins else 0
        # In operations of one kind, a row costs the same to within a factor of two.
        self.kind = model, type(operation), passes.bit_length()
        self.reply_values = operation.reply_values(runtime)  # of a row
        self.unanswered = operation.unanswered
        self._fixed_seconds = operation.seconds(runtime, fixed)
        self._row_seconds = operation.seconds(runtime, fixed + passes) - self._fixed_seconds
        self._rows_passed = 0

    def charge(self, rows: Array) -> int:
        """The number of rows that a request is charged for. One past the limits is refused."""
        charged = self.operation.rows_charged(rows)
        if not 0 < len(rows) <= self._rows_passed:  # once so many have passed, fewer need no check
            self._limits.check_work(self.operation, self.runtime, len(rows), charged)
            self._rows_passed = max(self._rows_passed, charged)
        return charged

    def seconds(self, charged: int) -> float:
        return self._fixed_seconds + charged * self._row_seconds


def costing(
    model: str, runtime: Runtime, limits: Limits
) -> Callable[[AnyOperation], CostedOperation]:
    """Gives equal operations the same object."""
    return lru_cache(maxsize=256)(partial(CostedOperation, model, runtime, limits))
