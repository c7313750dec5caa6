"""A live feed: readings of a series, one at a time. The service remembers none, so this does."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vaeserve._api.call import Call, Rows, is_frame, plain
from vaeserve._api.recent import Reading, Recent, Record
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, RowError
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.elbo import Scores
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.types import Array, Fields

MOST_SERIES = 10_000


class _Memory:
    """A client learns of its model with the first call, and of a new one with any later call."""

    def __init__(self, past: Rows | None, most_series: int) -> None:
        if most_series < 1:
            raise InputError(f"most_series should be at least 1, not {most_series}")
        self._past, self._most_series = [] if past is None else _records(past), most_series
        self._recent: Recent | None = None

    def for_model(self, model: Signature) -> Recent:
        if not isinstance(schema := model.schema, SeriesKind):
            raise InputError(f"a feed {Capability.HISTORY.value}")
        if not self._recent:
            recent = Recent(schema, self._most_series)
            recent.start_with([_past_reading(recent, *pair) for pair in enumerate(self._past)])
            self._recent, self._past = recent, []
        elif self._recent.schema is not schema:
            if self._recent.schema.model_dump() != schema.model_dump():
                self._recent = self._recent.for_model(schema)
            self._recent.schema = schema
        return self._recent

    @contextmanager
    def call(self, reading: Any, options: Mapping[str, Any]) -> Iterator[Call[Scores]]:
        """A reading is kept even if its request fails, but not if it is refused."""
        if "context" in options:
            raise InputError("a feed sets the option 'context' itself")
        call = _ReadingCall(_Fed.parse(options), _record(reading), memory=self)
        try:
            yield call
        except InputError:
            if call.reading and self._recent:
                self._recent.remove(call.reading)
            raise
        assert call.reading
        call.reading.is_answered = True


class Feed:
    """Made by `feed()`. It gives each reading the scores that it would get in the whole file."""

    def __init__(
        self, perform: Callable[[Call[Scores]], Scores], past: Rows | None, most_series: int
    ) -> None:
        self._perform, self._memory = perform, _Memory(past, most_series)
        self._turn = threading.Lock()

    def elbo(self, reading: Any, **options: Any) -> Scores:
        """The scores of one reading: a dict, a list or a row of a frame. Options are `elbo`'s."""
        with self._turn, self._memory.call(reading, options) as call:
            return self._perform(call)


class AsyncFeed:
    """`Feed`, with a method to await. Readings are taken in the order in which they are awaited."""

    def __init__(
        self,
        perform: Callable[[Call[Scores]], Awaitable[Scores]],
        past: Rows | None,
        most_series: int,
    ) -> None:
        self._perform, self._memory = perform, _Memory(past, most_series)
        self._turn = asyncio.Lock()

    async def elbo(self, reading: Any, **options: Any) -> Scores:
        """The scores of one reading: a dict, a list or a row of a frame. Options are `elbo`'s."""
        with self._memory.call(reading, options) as call:  # which copies it before any wait
            async with self._turn:
                return await self._perform(call)


class _Fed(Elbo):
    def warnings(self, model: Signature, fields: Fields) -> Iterator[str]:
        """A feed's first readings have little history, as a file's first rows do."""
        return iter(())


@dataclass(kw_only=True)
class _ReadingCall(Call[Scores]):
    memory: _Memory
    reading: Reading | None = None

    def rows(self, model: Signature) -> Array:
        recent, self._notes = self.memory.for_model(model), Notes()
        reading = recent.read(self.given, self._notes)
        if recent.knows_series_of(reading):  # a new series is worth one warning
            self._notes.unseen.pop(recent.schema.series.key or "", None)
        reading.is_answered = False
        self.reading, rows = recent.add(reading)
        self.operation = self.operation.changed(context=len(rows) - 1)
        return rows


def _past_reading(recent: Recent, place: int, record: Record) -> Reading:
    try:
        return recent.read(record)
    except RowError as error:
        raise InputError(f"`past`, {error.shifted(place)}") from None


def _records(rows: Rows) -> list[Record]:
    if not is_frame(rows):
        return list(map(_record, rows))
    from vaeserve._files.frames import Frame

    frame = Frame(rows)
    columns = (frame.column(place).to_pylist() for place in range(len(frame.names)))
    return [plain(dict(zip(frame.names, row, strict=True))) for row in zip(*columns, strict=True)]


def _record(reading: Any) -> Record:
    """A copy, since a caller may fill the same dict again."""
    if is_frame(reading):
        if len(records := _records(reading)) != 1:
            raise InputError(f"a feed takes one reading at a time, not {len(records):,}")
        return records[0]
    if hasattr(reading, "_asdict"):  # as from itertuples
        reading = reading._asdict()
    record = plain(dict(reading.items()) if hasattr(reading, "items") else reading)
    if not isinstance(record, dict | list):
        raise InputError(f"a reading is a dict, a list or a row, not {type(reading).__name__}")
    return record
