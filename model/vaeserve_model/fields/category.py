"""Columns with a few known values, which are either text (labels) or numbers (levels)."""

import math
import zlib
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pydantic

from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.cells.spelling import BOOLEANS, Lookup, fold, loose_label, spell
from vaeserve_model.errors import quote
from vaeserve_model.fields.base import Field, likeliest
from vaeserve_model.fields.bins import Bins
from vaeserve_model.fields.features import Feature
from vaeserve_model.fields.number import Numeric
from vaeserve_model.fields.shapes import Pattern, meets
from vaeserve_model.fields.typos import Typos
from vaeserve_model.types import Array, Json

if TYPE_CHECKING:
    import pyarrow as pa

UNSEEN = -1.0  # stands for a label that training never saw
# A typo's code is below UNSEEN by this much for each place of the label that was meant. It is so
# little that the networks see all unseen labels alike, and yet float32 keeps it.
TYPO_STEP = 2.0**-20
MISSHAPEN = UNSEEN - TYPO_STEP / 2  # stands for one that lacks the shape of all the others
LIKELY = 2 / 3  # of the likeliest level's chance
POOL_WEIGHT = 0.05  # in a best fill; the stand-in is many labels, and of little use as an answer
MOST_LISTED = 10  # categories, in a message or an example


class Category(Field):
    withheld: int = pydantic.Field(0, description="Training's categories that too few rows held.")

    @property
    def is_ordered(self) -> bool:
        return self.type == "ordinal"

    @property
    def category_names(self) -> tuple[str, ...]:
        return self.labels or tuple(spell(level) or "" for level in self.levels)

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self.name, self.type, self.categories, self.category_names),)

    def best_fill(self, candidates: Array, weights: Array) -> Array:
        """The likeliest category or, if they have an order, the likely one nearest their mean."""
        if not self.is_ordered:
            return likeliest(candidates, weights)[0]
        levels = np.array(self.categories)
        chances = np.stack([(weights * (candidates == level)).sum(1) for level in levels], 1)
        is_likely = chances >= LIKELY * chances.max(1, keepdims=True)
        distances = np.abs(levels - (chances @ levels)[:, None])
        nearest: Array = levels[np.where(is_likely, distances, np.inf).argmin(1)]
        return nearest

    def bins(self, values: Array) -> Bins:
        return Bins.by_category(values, self.categories)

    def unseen(self, values: Array) -> Array | None:
        if self._known.issuperset(values.tolist()):  # NumPy's calls would rule a small request
            return None
        # As in the likelihood, float32's rounding is excused unless a neighbour is as near.
        listed = np.sort(self.categories)
        spaces = np.diff(listed, prepend=-np.inf, append=np.inf)
        slack = np.minimum(2e-7 * np.abs(listed), np.minimum(spaces[:-1], spaces[1:]) / 4)
        nearest = np.searchsorted((listed[1:] + listed[:-1]) / 2, values)
        rows = np.flatnonzero(np.abs(values - listed[nearest]) > slack[nearest])
        return rows if len(rows) else None

    def why_never(self, value: float) -> str | None:
        if self.unseen(np.array([value])) is None:
            return None
        listed = ", ".join(map(quote, self.category_names[:MOST_LISTED]))
        listed += ", ..." * (len(self.categories) > MOST_LISTED)
        if self.withheld:
            return f"{self._why_withheld}; it has {listed}"
        return f"training saw only {listed}"

    @property
    def _why_withheld(self) -> str:
        return f"it knows no value that fewer than {self.protect} training rows held (--protect)"

    @cached_property
    def _known(self) -> frozenset[float]:
        return frozenset(self.categories)


class LevelField(Category, Numeric):
    """A matrix holds each cell's own number."""

    form: Literal["level"] = "level"

    @property
    def is_flag(self) -> bool:
        return self._known <= {0, 1}

    def tidy(self, values: Array, whole_only: bool = False) -> Array:
        return values + 0.0  # no negative zero

    def shown(self, value: float, digits: int = 15) -> str:
        """With all its digits, so that no two levels look alike."""
        return super().shown(value) if self.notation else spell(float(value)) or ""


class LabelField(Category):
    """A matrix holds the index of each cell's label, or a negative number for an unseen one.

    If it has a `pool`, any label that it does not know is read as that, unless it is a typo or
    has the wrong shape.
    """

    is_coded: ClassVar[bool] = True

    form: Literal["label"] = "label"
    is_key: bool = pydantic.Field(False, description="It tells series apart: new labels differ.")
    keep: tuple[str, ...] = pydantic.Field((), description="Words that would be a new label here.")
    is_closed: bool = pydantic.Field(False, description="New labels all but never come.")
    spots_typos: bool = pydantic.Field(False, description="Those close to a known one never do.")
    has_pool: bool = pydantic.Field(False, description="Its last label stands for all rare ones.")
    patterns: tuple[Pattern, ...] = pydantic.Field((), description="A new label fits one of them.")
    is_wordy: bool = pydantic.Field(False, description="A new label has a letter or a digit.")

    @property
    def pool(self) -> int | None:
        """The index of the label that stands for the rare ones."""
        return len(self.labels) - 1 if self.has_pool else None

    def read(self, cell: Any, conventions: Conventions) -> float:
        lookup = self._lookup
        if type(cell) is str and cell in lookup.exact and not conventions.is_marker(cell):
            return lookup.exact[cell]
        if isinstance(cell, list | dict) or cell != cell:
            raise BadCell(cell, "is not a category's label; a missing cell is null")
        label = conventions.label(cell, self._never_gaps)
        if label is None:
            return math.nan
        # What arrives as a number or a boolean has already lost its spelling.
        found = lookup.find(label) if type(cell) is str else lookup.find_loosely(label)
        if len(found) > 1 and self.withheld and type(cell) is str:  # as Aa is, beside AA and aa
            found = ()
        if len(found) > 1:
            either = " or ".join(quote(self.labels[index]) for index in found[:3])
            raise BadCell(cell, f"could be the label {either}; give it as text, spelt exactly")
        if found:
            return found[0]
        if self.is_key:  # two new series must not become one
            return UNSEEN - zlib.crc32(fold(label).encode(errors="replace"))
        return self.unseen_code(label)

    def unseen_code(self, label: str, besides: int | None = None) -> float:
        """For a label that is none of its own, or is to count as new `besides` that one."""
        meant = self.typos.meant(label, besides) if self.spots_typos else None
        if meant is not None:
            return UNSEEN - (1 + meant) * TYPO_STEP
        if not self.fits(label):
            return MISSHAPEN
        return UNSEEN if self.pool is None else self.pool

    def fits(self, label: str) -> bool:
        """Whether it has the shape that a new label needs."""
        if self.patterns:
            return any(pattern.expression.fullmatch(label) for pattern in self.patterns)
        return not self.is_wordy or meets(label, "letter or digit")

    def meant(self, value: float) -> str | None:
        """The label of which an unseen one is a typo."""
        places = float(UNSEEN - value) / TYPO_STEP
        is_typo = self.spots_typos and places.is_integer() and 1 <= places <= len(self.labels)
        return self.labels[int(places) - 1] if is_typo and not self.is_key else None

    @property
    def possible(self) -> tuple[float, float]:
        has_shape = self.patterns or self.is_wordy
        if self.is_key or not (self.is_closed or self.spots_typos or has_shape):
            return super().possible
        return (0 if self.is_closed else UNSEEN), len(self.labels) - 1

    def best_fill(self, candidates: Array, weights: Array) -> Array:
        if self.has_pool:
            weights = np.where(candidates == self.pool, POOL_WEIGHT * weights, weights)
        return super().best_fill(candidates, weights)

    def why_never(self, value: float) -> str | None:
        return self._why_withheld if value == self.pool else super().why_never(value)

    def write(self, values: Array) -> Array:
        """None stands for a gap, and for an unseen label."""
        index = np.where(np.isin(values, self.categories), values, -1).astype(np.intp)
        return np.array([*self.labels, None], dtype=object)[index]

    def to_arrow(self, values: Array, like: "pa.DataType | None" = None) -> "pa.Array":
        import pyarrow as pa

        labels = pa.array(self.write(values), pa.string())
        return labels.cast(pa.bool_()) if set(self.labels) <= BOOLEANS.keys() else labels

    def json_schema(self) -> Json:
        examples = list(self.labels[:MOST_LISTED])
        return {"type": ["number", "string", "boolean", "null"], "examples": examples}

    def shown(self, value: float, digits: int = 15) -> str:
        return quote(self.write(np.array([value]))[0])

    def collision(self) -> tuple[str, str] | None:
        """Two labels that a tool which reads them as numbers would make one."""
        for label in self.labels:
            is_number = not isinstance(loose_label(label), str)
            if is_number and len(found := self._lookup.find_loosely(label)) > 1:
                return self.labels[found[0]], self.labels[found[1]]
        return None

    @cached_property
    def typos(self) -> Typos:
        return Typos(self.labels[: self.pool])

    @cached_property
    def _never_gaps(self) -> frozenset[str]:
        return frozenset({*self.labels, *self.keep})

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.labels, loose_label)
