"""Which rows of a series a model never learnt from, so that the next one can be tested on them.

A bundle notes when each of its named series ended, and where its held-out rows lay. It holds no
reading, and neither the first times of a series nor its last, which `--protect` withholds.
"""

import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from vaeserve_model.fields.category import Category
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Roles:
    """Series are known by their names. Masks are of the rows in their timeline's `order`."""

    ends: dict[str, float]  # about the last time that the model, or any before it, has seen
    margin: int  # the rows that it saw after that, whose times are withheld
    held_out: dict[str, list[tuple[float, int]]]  # each stretch's first time, and its rows

    @classmethod
    def of(cls, schema: SeriesKind, timeline: Timeline, is_held: Array, margin: int) -> Self:
        ends, held_out, times = {}, {}, timeline.times[timeline.order]
        for name, ranks in _timed_ranks(schema, timeline).items():
            if len(inner := ranks[margin : max(0, len(ranks) - margin)]):
                edges = np.flatnonzero(np.diff(is_held[inner], prepend=False, append=False))
                ends[name] = float(times[inner[-1]])
                held_out[name] = [
                    (float(times[inner[first]]), int(after - first))
                    for first, after in edges.reshape(-1, 2)
                ]
        return cls(ends, margin, held_out)

    @classmethod
    def read(cls, file: bytes) -> Self:
        return cls(**json.loads(file))

    def file(self, before: Self | None) -> bytes:
        """What trained the model `before` has left its mark on this one too."""
        earlier = before.ends if before else {}
        ends = {name: max(end, earlier.get(name, end)) for name, end in self.ends.items()}
        return json.dumps(asdict(self) | {"ends": ends}).encode()

    def masks(self, schema: SeriesKind, timeline: Timeline) -> tuple[Array, Array]:
        """Of other rows: those that were held out, and those that are new."""
        times = timeline.times[timeline.order]
        was_held, is_new = np.zeros(len(times), bool), np.ones(len(times), bool)
        for name, ranks in _timed_ranks(schema, timeline).items():
            own = times[ranks]
            if not (known := int(own.searchsorted(self.ends.get(name, -np.inf), "right"))):
                continue
            is_new[ranks[0] : ranks[: known + self.margin][-1] + 1] = False
            for time, rows in self.held_out[name]:
                first = own.searchsorted(time)
                if first < len(own) and own[first] == time:
                    was_held[ranks[first : first + rows]] = True
        return was_held & ~is_new, is_new


def _timed_ranks(schema: SeriesKind, timeline: Timeline) -> dict[str, Array]:
    """For each series whose name the bundle keeps, the places in `order` of its rows with times."""
    ranks = np.flatnonzero(~np.isnan(timeline.times[timeline.order]))
    if not schema.series.key:
        return {"": ranks}
    column = schema.columns[schema.names.index(schema.series.key)]
    assert isinstance(column, Category)
    keys = timeline.keys[timeline.order[ranks]]
    return {
        name: ranks[keys.searchsorted(key) : keys.searchsorted(key, "right")]
        for name, key in zip(column.category_names, column.categories, strict=True)
    }
