"""The kinds of p(x | z). Each file of this package registers its own, by name."""

import importlib
import pkgutil

from vaeserve_model.nn.likelihoods.base import LIKELIHOODS, Likelihood, Noise

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["LIKELIHOODS", "Likelihood", "Noise"]
