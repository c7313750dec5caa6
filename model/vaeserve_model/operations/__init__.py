"""What can be asked of a model. A new operation is a subclass of `Operation` in `OPERATIONS`."""

from vaeserve_model.operations.base import AnyOperation, Operation, RowOperation
from vaeserve_model.operations.decode import Decode
from vaeserve_model.operations.drift import Drift
from vaeserve_model.operations.elbo import Diagnose, Elbo
from vaeserve_model.operations.encode import Encode
from vaeserve_model.operations.events.operation import FindEvents
from vaeserve_model.operations.impute import Impute
from vaeserve_model.operations.sample import Sample, SampleGiven
from vaeserve_model.operations.validation.operation import Validate

OPERATIONS: tuple[type[AnyOperation], ...] = (
    Encode,
    Decode,
    Sample,
    Elbo,
    Impute,
    Drift,
    Validate,
    FindEvents,
)

__all__ = [
    "OPERATIONS",
    "AnyOperation",
    "Decode",
    "Diagnose",
    "Drift",
    "Elbo",
    "Encode",
    "FindEvents",
    "Impute",
    "Operation",
    "RowOperation",
    "Sample",
    "SampleGiven",
    "Validate",
]
