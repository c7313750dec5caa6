"""What can be asked of a model. Each operation is its options, its cost and its steps."""

from vaeserve_model.inference.operations.base import Operation, RowOperation
from vaeserve_model.inference.operations.coding import Decode, Encode
from vaeserve_model.inference.operations.drift import Drift
from vaeserve_model.inference.operations.elbo import Diagnose, Elbo
from vaeserve_model.inference.operations.impute import Impute
from vaeserve_model.inference.operations.sample import Sample, SampleGiven

__all__ = [
    "Decode",
    "Diagnose",
    "Drift",
    "Elbo",
    "Encode",
    "Impute",
    "Operation",
    "RowOperation",
    "Sample",
    "SampleGiven",
]
