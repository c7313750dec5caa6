"""Which parts of a window the model sees, and the columns of the wider table that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vaeserve_model.fields import Field, NumberField
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.kinds.series.window_table import Part, Source, WindowTable

_OF_A_CHANGE: dict[str, Source] = {"highest": "rises", "lowest": "falls", "jitter": "readings"}


def layout(names: Sequence[str], series: Series) -> Iterator[Part]:
    for column, name in enumerate(names):
        if name == series.time:
            for cycle in series.cycles:
                yield Part("sine", column, cycle=cycle)
                yield Part("cosine", column, cycle=cycle)
        elif name == series.key:
            yield Part("cell", column)
        elif name in series.changes:
            yield from _of_change(column, series.changes[name], series)
        else:
            yield from _of_steps(column, series.window, series, name in series.jitter)


def window_table(parts: Sequence[Part], columns: Sequence[Field], series: Series) -> WindowTable:
    names = [column.name for column in columns]
    unjudged = {*series.changes, *[series.key] * (not series.judges_key)}
    return WindowTable(
        columns=[_column(part, columns[part.column], series) for part in parts],
        parts=parts,
        series_columns=names,
        unblamed=[name for name in (series.time, series.key) if name],
        unjudged=[
            place
            for place, part in enumerate(parts)
            if part.of == "values" and names[part.column] in unjudged
        ],
        by_ratio=[name for name, change in series.changes.items() if change.floor],
        readings=[series.changes.get(name, Change()).name_of_readings(name) for name in names],
    )


def _of_steps(column: int, window: int, series: Series, holds_numbers: bool) -> Iterator[Part]:
    for step in range(min(series.whole_steps, window)):
        yield Part("cell", column, range(step, step + 1))
    if holds_numbers and window > series.whole_steps:
        ends = np.linspace(series.whole_steps, window, series.blocks + 1)
        older = np.unique(ends.round().astype(int)).tolist()
        yield from (Part("mean", column, range(*block)) for block in pairwise(older))
        yield Part("highest", column, range(window))
        yield Part("lowest", column, range(window))
        yield Part("jitter", column, _recent(window, series))


def _of_change(column: int, change: Change, series: Series) -> Iterator[Part]:
    window = series.window - change.lag
    # With its level in two parts, an embedding gains by keeping it, so `decode` gives it back.
    yield Part("cell", column)
    yield Part("mean", column, range(2))
    for part in _of_steps(column, window, series, holds_numbers=True):
        yield replace(part, of=_OF_A_CHANGE.get(part.kind, "changes"))
    if change.usual:
        yield Part("cell", column, of="offsets")
        yield Part("mean", column, _recent(window, series), of="offsets")


def _recent(window: int, series: Series) -> range:
    return range(min(window, max(series.fewest_jitter_steps, window // series.recent)))


def _column(part: Part, own: Field, series: Series) -> Field:
    if part.is_own:
        return own
    subject, field = own.name, own
    if part.of != "values":
        change = series.changes[own.name]
        subject, field = change.name_of_readings(own.name), change.column or own
        if part.of == "offsets":
            subject = f"the offset of {subject} from its usual level"
        elif part.of != "readings":
            subject = change.name_of_changes(own.name)
    if part.kind == "cell" and part.of != "offsets":
        return field.changed(name=part.name(subject), gaps=None)
    return NumberField(name=part.name(subject), type="real")
