"""The queue between requests and the model. It knows nothing of HTTP.

A batch is whatever has queued: nothing ever waits for a timer. Small jobs with equal options run
together. Large ones take turns, a slice at a time, in a lane of their own. So a job waits for each
other one no longer than it takes itself.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from vaeserve_model.errors import InputError, RowError
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.types import Array, Fields, surely_finite
from vaeserve_service.errors import Overloaded, Unavailable
from vaeserve_service.logs import logger
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue.caller import Caller
from vaeserve_service.queue.cost import CostedOperation
from vaeserve_service.settings import ServiceSettings

# Work this short runs on the event loop: a thread would cost more than the wait it saves.
SLICE_SECONDS = 0.005
GATHERING_TURNS = 3  # of the event loop


@dataclass(slots=True)
class Job:
    rows: Array
    result: asyncio.Future[Fields]  # whoever settles it early withdraws the job
    on_wait: Callable[[], None]  # called if the job does not run at once
    address: str = ""


@dataclass(slots=True)
class _Batch:
    costed: CostedOperation
    jobs: list[Job] = field(default_factory=list)
    admitted: list[str] = field(default_factory=list)  # the address of each job
    rows: int = 0
    seconds: float = 0.0
    steps: Steps | None = None
    joined: Array = field(init=False)  # the rows that `steps` works on


@dataclass(slots=True)
class _Lane:
    batches: deque[_Batch] = field(default_factory=deque)
    seconds: float = 0.0  # an estimate of the work in it
    jobs: Counter[str] = field(default_factory=Counter)  # by address


class Scheduler:
    def __init__(self, settings: ServiceSettings, metrics: Metrics, thread: Executor) -> None:
        self._settings, self._metrics, self._thread = settings, metrics, thread
        self._small, self._large = _Lane(), _Lane()
        self._open: dict[CostedOperation, _Batch] = {}  # batches that can still grow
        self._fresh: list[Job] = []
        self._wake = asyncio.Event()
        self._busy_since: float | None = None
        self._failing = False
        self.depth = 0

    def fault(self) -> str | None:
        if self._stuck():
            return "inference is stuck"
        return "inference is failing" if self._failing else None

    def compute(self, costed: CostedOperation, rows: Array, caller: Caller) -> Awaitable[Fields]:
        costed.check(len(rows))
        result = caller.expect_result()
        if caller.is_alone() and (fields := self.run_at_once(costed, rows)):
            result.set_result(fields)
        else:
            reply_bytes = len(rows) * costed.reply_values * rows.itemsize
            caller.memory.hold(caller.memory.held + rows.nbytes + reply_bytes)
            self.submit(costed, Job(rows, result, caller.watch, caller.address))
        return result

    def run_at_once(self, costed: CostedOperation, rows: Array) -> Fields | None:
        """For a job that has no other to be batched with. None if it must be submitted after all.

        A job that fails here is submitted too, so that failures are handled in one place.
        """
        if self.depth or self._failing or not _is_brief(costed, len(rows)):
            return None
        try:
            fields = costed.operation.finished(costed.operation.steps(costed.runtime, rows))
        except Exception:
            return None
        self._metrics.note_batch(costed.model, len(rows))
        self._note_answered(costed, rows, fields)
        return fields

    def submit(self, costed: CostedOperation, job: Job) -> None:
        rows = len(job.rows)
        small = rows <= costed.batch_rows
        lane = self._small if small else self._large
        self._admit(lane, costed, job)
        if self._busy_since and self._stuck():
            raise Unavailable("inference is stuck; try another replica")
        batch = self._open.get(costed) if small else None
        if batch is None or batch.rows + rows > costed.batch_rows:
            batch = _Batch(costed)
            lane.batches.append(batch)
            self._wake.set()
            if small and costed.joins:
                self._open[costed] = batch
        batch.jobs.append(job)
        batch.admitted.append(job.address)
        lane.jobs[job.address] += 1
        batch.rows += rows
        before, batch.seconds = batch.seconds, costed.seconds(batch.rows)
        lane.seconds += batch.seconds - before
        self.depth += 1
        if self._busy_since:
            job.on_wait()
        else:
            self._fresh.append(job)

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            await self._gather()
            self._wake.clear()
            while self._small.batches or self._large.batches:
                for lane in (self._small, self._large):
                    until = time.monotonic() + SLICE_SECONDS
                    while lane.batches and time.monotonic() < until:
                        await self._advance(lane)
                if self._small.batches or self._large.batches:
                    self._tell_waiting()
                    await asyncio.sleep(0)
            self._fresh.clear()

    def _admit(self, lane: _Lane, costed: CostedOperation, job: Job) -> None:
        """Some room is kept for the callers that have nothing queued, so that none takes it all."""
        most, patience = self._settings.max_queue, self._settings.max_queue_seconds
        own = lane.jobs[job.address]
        wait = lane.seconds
        if lane is self._large:  # taking turns, no other job holds it up longer than it runs itself
            seconds = costed.seconds(len(job.rows))
            wait = sum(min(batch.seconds, seconds) for batch in lane.batches)
        if self.depth >= most or own >= most - most // 8 or wait > patience * (1 if own else 2):
            raise Overloaded

    async def _gather(self) -> None:
        """Let in the requests that are already on their way from the socket to the queue."""
        for _ in range(GATHERING_TURNS):
            depth = self.depth
            await asyncio.sleep(0)
            if self.depth == depth:
                return

    def _stuck(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > self._settings.stuck_seconds

    async def _advance(self, lane: _Lane) -> None:
        """Give the first batch of a lane one slice of time."""
        batch = lane.batches[0]
        costed = batch.costed
        if self._open.get(costed) is batch:
            del self._open[costed]
        waiting = [job for job in batch.jobs if not job.result.done()]
        try:
            if waiting:
                if batch.steps is None:
                    batch.jobs = waiting
                    parts = [job.rows for job in waiting]
                    batch.joined = np.concatenate(parts) if parts[1:] else parts[0]
                    batch.steps = costed.operation.steps(costed.runtime, batch.joined)
                    self._metrics.note_batch(costed.model, len(batch.joined))
                brief = _is_brief(costed, batch.rows)
                outcome = _slice(batch.steps) if brief else await self._in_thread(batch.steps)
                if outcome is None:
                    lane.batches.rotate(-1)
                    return
                self._failing = False
                self._deliver(batch, *outcome)
        except Exception as error:
            if waiting[1:]:
                self._separate(lane)
                return
            self._fail(waiting[0], error)
        lane.batches.popleft()
        lane.seconds -= batch.seconds
        lane.jobs -= Counter(batch.admitted)
        self.depth -= len(batch.admitted)

    def _separate(self, lane: _Lane) -> None:
        """Run a failed batch's jobs one by one, so that only the one at fault fails."""
        batch = lane.batches.popleft()
        *others, last = batch.jobs
        batch.jobs, batch.steps = [last], None  # it is settled last, and so keeps the accounts
        alone = [_Batch(batch.costed, [job], rows=len(job.rows)) for job in others]
        lane.batches.extendleft(reversed([*alone, batch]))

    def _fail(self, job: Job, error: Exception) -> None:
        if not isinstance(error, InputError):
            logger.error("inference failed", exc_info=error)
            self._failing = True
            error = Unavailable("inference failed; the log has the cause")
        if not job.result.done():
            job.result.set_exception(error)

    async def _in_thread(self, steps: Steps) -> tuple[Fields, bool] | None:
        self._tell_waiting()
        self._busy_since = time.monotonic()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, _slice, steps)
        finally:
            self._busy_since = None

    def _tell_waiting(self) -> None:
        for job in self._fresh:
            if not job.result.done():
                job.on_wait()
        self._fresh.clear()

    def _note_answered(self, costed: CostedOperation, rows: Array, fields: Fields) -> None:
        self._metrics.note_rows(costed.model, costed.operation, costed.runtime, rows)
        self._metrics.note_scores(costed.model, fields)

    def _deliver(self, batch: _Batch, fields: Fields, finite: bool) -> None:
        if finite:
            self._note_answered(batch.costed, batch.joined, fields)
        rows = slice(0)
        for job in batch.jobs:
            rows = slice(rows.stop, rows.stop + len(job.rows))
            if job.result.done():
                continue
            own = {name: values[rows] for name, values in fields.items()}
            try:
                if not finite:  # only the request that caused it fails
                    checked = batch.costed.operation.require_finite(own)
                    self._note_answered(batch.costed, job.rows, checked)
                job.result.set_result(own)
            except RowError as error:
                job.result.set_exception(error)


def _is_brief(costed: CostedOperation, rows: int) -> bool:
    return costed.runtime.device == "cpu" and costed.seconds(rows) < SLICE_SECONDS


def _slice(steps: Steps) -> tuple[Fields, bool] | None:
    """Run for a moment. At the end of the steps: the result, and whether it is all finite."""
    until = time.monotonic() + SLICE_SECONDS
    with np.errstate(all="ignore"):
        try:
            next(steps)
            while time.monotonic() < until:
                next(steps)
        except StopIteration as end:
            return end.value, surely_finite(end.value)
    return None
