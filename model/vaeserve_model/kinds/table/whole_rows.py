"""Samples with all the columns of the training file, in its order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from vaeserve_model.cells.spelling import EXACT
from vaeserve_model.data.kind import Kind
from vaeserve_model.fields.stand_ins import StandIn
from vaeserve_model.fields.text import TextField, file_order
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.types import Array

CHARACTERS_A_VALUE = 16  # about the room that a number takes in a reply


@dataclass(frozen=True)
class WholeRows:
    """It adds stand-ins to a seed's modelled rows, from the row `offset` on."""

    modelled: Sequence[str]
    texts: Sequence[TextField]
    seed: int
    offset: int
    has_gaps: bool

    @classmethod
    def of(cls, schema: Kind, seed: int, offset: int, has_gaps: bool) -> Self | None:
        """None if the modelled rows are already whole."""
        if isinstance(schema, Tabular) and any(field.stand_in for field in schema.texts):
            return cls(schema.names, schema.texts, seed, offset, has_gaps)
        return None

    @cached_property
    def names(self) -> list[str]:
        return file_order(self.modelled, self.texts)

    @cached_property
    def modelled_places(self) -> list[int]:
        return [place for place, name in enumerate(self.names) if name not in self._stand_ins]

    @property
    def added_values(self) -> int:
        """What the stand-ins of one row count towards the size of a reply."""
        return sum(1 + own.length // CHARACTERS_A_VALUE for own in self._stand_ins.values())

    def rows(self, cells: Array, first: int = 0) -> Array:
        """As objects. `cells` are modelled rows, from the `first` of them on."""
        whole = np.empty((len(cells), len(self.names)), object)
        whole[:, self.modelled_places] = cells
        for name, own in self._made(first, len(cells)).items():
            whole[:, self._stand_ins[name].place] = own
        return whole

    @property
    def adds_only_numbers(self) -> bool:
        """Whether floats can hold every stand-in exactly."""
        return all(
            field.gaps == 1 or (own.is_whole and 10**own.length + self.offset < EXACT / 2)
            for field in self.texts
            if (own := field.stand_in)
        )

    def columns(self, modelled: Mapping[str, Any], count: int) -> dict[str, Any]:
        """The modelled columns of so many rows, with the stand-ins among them as Arrow's arrays."""
        import pyarrow as pa

        columns = dict(modelled)
        for name, own in self._made(0, count).items():
            columns[name] = pa.array(own, "int64" if self._stand_ins[name].is_whole else "string")
        return {name: columns[name] for name in self.names}

    @cached_property
    def _stand_ins(self) -> dict[str, StandIn]:
        return {field.name: field.stand_in for field in self.texts if field.stand_in}

    def _made(self, first: int, count: int) -> dict[str, Array]:
        rows = range(self.offset + first, self.offset + first + count)
        return {
            field.name: own.cells(rows, self.seed, field.gaps * (self.has_gaps or field.gaps == 1))
            for field in self.texts
            if (own := field.stand_in)
        }
