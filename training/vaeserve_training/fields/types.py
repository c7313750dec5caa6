"""The types that a column or a pixel may be given. Each is the name of a likelihood.

They are described here, apart from the likelihoods, so that data can be read without torch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields.features import Traits
from vaeserve_model.types import Array


@dataclass(frozen=True)
class ColumnType:
    admits: Callable[[Array], Array] = np.isfinite  # where a training value could be of this type
    needs: str = "finite"  # the same, in words
    traits: Traits = Traits()  # noqa: RUF009 (it is frozen)
    has_categories: bool = False  # it is given the list of the values that it may take
    rounded: bool = True  # its samples are written as the column's real values are
    suits_pixels: bool = False


def _is_whole(x: Array) -> Array:
    return np.asarray(x == x.round())


_UNIT_INTERVAL = (lambda x: (x >= 0) & (x <= 1)), "within [0, 1]"
_GAUSSIAN = ColumnType(rounded=False, suits_pixels=True)
CATEGORICAL = ColumnType(has_categories=True)  # its categories may be text

TYPES = {
    "bernoulli": ColumnType(
        *_UNIT_INTERVAL, Traits(unit_interval=True, binary=True, discrete=True), suits_pixels=True
    ),
    "binary": CATEGORICAL,
    "categorical": CATEGORICAL,
    "constant": CATEGORICAL,
    "count": ColumnType(lambda x: _is_whole(x) & (x >= 0), "whole and not negative"),
    "gaussian": _GAUSSIAN,
    "integer": ColumnType(_is_whole, "whole"),
    "ordinal": ColumnType(has_categories=True),
    "pixel": ColumnType(
        *_UNIT_INTERVAL, Traits(unit_interval=True, discrete=True), rounded=False, suits_pixels=True
    ),
    "positive": ColumnType(lambda x: x > 0, "above zero"),
    "real": ColumnType(),
    "unit-gaussian": _GAUSSIAN,
    "zero-inflated": ColumnType(lambda x: x >= 0, "zero or more", Traits(hurdle=True)),
}


def type_named(name: str, flag: str) -> ColumnType:
    if name not in TYPES:
        raise InputError(f"{flag} has no type {quote(name)}; use {', '.join(TYPES)}")
    return TYPES[name]
