"""A data file in, a variational autoencoder service out.

model = vaeserve.train("customers.csv", "model")    # or vaeserve.load("model")
model = vaeserve.Client("http://127.0.0.1:8000")    # the same methods, over HTTP
model.elbo(rows).p_value
"""

from importlib import import_module
from typing import TYPE_CHECKING

from vaeserve_model.errors import (
    BundleError,
    DataWarning,
    DeviceError,
    InputError,
    MissingExtraError,
    TrainingError,
    VaeserveError,
)

if TYPE_CHECKING:
    from vaeserve._api.comparing import compare
    from vaeserve._api.model import Model, load
    from vaeserve._api.training import export, train
    from vaeserve._client.clients import AsyncClient, Client
    from vaeserve._client.protocol import RejectedError, ServiceError
    from vaeserve_model.operations.comparison.result import Comparison
    from vaeserve_model.operations.decode import Decoding
    from vaeserve_model.operations.drift import DriftReport
    from vaeserve_model.operations.elbo import Scores
    from vaeserve_model.operations.encode import Encoding
    from vaeserve_model.operations.events.result import Events
    from vaeserve_model.operations.impute import Imputation
    from vaeserve_model.operations.sample import Samples
    from vaeserve_model.operations.validation.result import Validation

__all__ = [
    "AsyncClient",
    "BundleError",
    "Client",
    "Comparison",
    "DataWarning",
    "Decoding",
    "DeviceError",
    "DriftReport",
    "Encoding",
    "Events",
    "Imputation",
    "InputError",
    "MissingExtraError",
    "Model",
    "RejectedError",
    "Samples",
    "Scores",
    "ServiceError",
    "TrainingError",
    "VaeserveError",
    "Validation",
    "compare",
    "export",
    "load",
    "train",
]

_HOMES = "_api.model", "_api.comparing", "_api.training", "_client.clients", "_client.protocol"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Names load on first use, so that `vaeserve --help` waits for none of them."""
        if name == "sklearn":
            return import_module("vaeserve.sklearn")
        if name in __all__:
            for module in _HOMES:
                if name in (found := vars(import_module(f"vaeserve.{module}"))):
                    return found[name]
            operations = import_module("vaeserve_model.operations").OPERATIONS
            return next(own.gives for own in operations if own.gives.__name__ == name)
        raise AttributeError(f"module 'vaeserve' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
