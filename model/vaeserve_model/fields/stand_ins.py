"""What samples have in a column that the model leaves out. It owes nothing to the rest of a row."""

import math
from typing import Self

import numpy as np
import pydantic

from vaeserve_model.fields.features import Described
from vaeserve_model.fields.shuffling import LARGEST, scrambled, shuffled, uniform
from vaeserve_model.types import Array


class Slot(Described):
    """A number, written in `width` of these characters. With one character it is plain text."""

    characters: str = pydantic.Field(min_length=1)
    width: int = 1
    start: int = pydantic.Field(0, description="The least number.")

    @property
    def size(self) -> int:
        return int(len(self.characters) ** self.width) - self.start

    def wider(self) -> Self:
        start = len(self.characters) ** self.width if self.start else 0
        return self.changed(width=self.width + 1, start=start)

    def written(self, numbers: Array) -> Array:
        """[rows, width]: the code points of its values with these numbers, counted from 0."""
        points = np.array([ord(character) for character in self.characters], np.uint32)
        powers = len(points) ** np.arange(self.width, dtype=np.uint64)[::-1]
        digits: Array = points[(numbers[:, None] + self.start) // powers % len(points)]
        return digits


class Template(Described):
    """The identifiers of one shape."""

    slots: tuple[Slot, ...]
    growing: int = pydantic.Field(description="The slot that widens when all values are used up.")
    share: float = 1.0

    def fill(self, places: Array, key: int, may_repeat: bool) -> Array:
        """A text for each of these rows. No two rows get the same, unless they `may_repeat`."""
        # A slot with no start is taken a character at a time, so that no number gets too large.
        slots = [
            piece
            for slot in self.slots
            for piece in ([slot] if slot.start else [Slot(characters=slot.characters)] * slot.width)
        ]
        size = math.prod(slot.size for slot in slots)
        if size > int(places.max(initial=0)):
            return _texts(slots, places, key)
        if may_repeat:
            return _texts(slots, places % size, key)
        fits, texts = places < size, np.empty(len(places), object)
        texts[fits] = _texts(slots, places[fits], key)
        texts[~fits] = self._wider().fill(places[~fits] - size, key, may_repeat)
        return texts

    def _wider(self) -> Self:
        slots = list(self.slots)
        slots[self.growing] = slots[self.growing].wider()
        return self.changed(slots=slots)


class StandIn(Described):
    """Identifiers from `templates` or, with none, the `prefix` and the number of the row."""

    place: int = pydantic.Field(description="Of its column, among those of a sample.")
    prefix: str = ""
    templates: tuple[Template, ...] = ()
    is_whole: bool = pydantic.Field(False, description="Its identifiers are integers, not text.")
    may_repeat: bool = pydantic.Field(False, description="Real rows often share a value.")

    @property
    def length(self) -> int:
        """About the most characters that a value has."""
        lengths = (sum(slot.width for slot in own.slots) for own in self.templates)
        return max(lengths, default=len(self.prefix) + 6)

    def cells(self, rows: range, seed: int, gaps: float) -> Array:
        """Those of a seed's rows, as objects. A share `gaps` of them are None."""
        entropy = np.random.SeedSequence([seed, self.place])
        for_gaps, for_shapes, for_values = entropy.generate_state(3, np.uint64).tolist()
        places, cells = np.arange(rows.start, rows.stop), np.empty(len(rows), object)
        if not self.templates:
            cells[:] = [f"{self.prefix}{row + 1}" for row in rows]
        shares = np.cumsum([template.share for template in self.templates])
        shapes = (shares[:-1] / shares[-1:]).searchsorted(uniform(places, for_shapes))
        for shape, template in enumerate(self.templates):
            own = shapes == shape
            cells[own] = template.fill(places[own], for_values, self.may_repeat)
        if self.is_whole:
            cells[:] = list(map(int, cells))
        cells[uniform(places, for_gaps) < gaps] = None
        return cells


def _texts(slots: list[Slot], places: Array, key: int) -> Array:
    """The largest slots spell out a row's shuffled place, and any that are left over are random."""
    size, keyed = 1, set()
    for index in sorted(range(len(slots)), key=lambda index: -slots[index].size):
        if size * slots[index].size <= LARGEST:
            size *= slots[index].size
            keyed.add(index)
    rest, pieces = shuffled(places, size, key), []
    for index, slot in enumerate(slots):
        if index in keyed:
            rest, numbers = np.divmod(rest, slot.size)
        else:
            numbers = scrambled(places, key - 1 - index) % slot.size
        pieces.append(slot.written(numbers))
    points = np.hstack(pieces)
    return points.view(f"U{points.shape[1]}")[:, 0].astype(object)
