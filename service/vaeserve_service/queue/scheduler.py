"""The queue between requests and the model. It knows nothing of HTTP.

Jobs that cost about the same share a lane, and lanes take turns, a slice of time each. The lane
with the least work may go next, so cheap work passes dear work. A flood fills only its own lane,
and only that lane's jobs are refused. None of this needs to know who sent a job.

A batch is whatever has queued: nothing ever waits for a timer.
"""

import asyncio
import time
from collections.abc import Awaitable, Hashable
from concurrent.futures import Executor
from operator import attrgetter

import numpy as np

from vaeserve_model.errors import InputError, RowError
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.types import Array, Fields, surely_finite
from vaeserve_service.errors import Overloaded, Unavailable
from vaeserve_service.logs import logger
from vaeserve_service.metrics import Metrics
from vaeserve_service.queue.caller import Caller
from vaeserve_service.queue.cost import CostedOperation
from vaeserve_service.queue.lane import MOST_STARTED, Batch, Job, Lane
from vaeserve_service.settings import ServiceSettings

# Work this short runs on the event loop: a thread would cost more than the wait it saves.
SLICE_SECONDS = 0.005
GATHERING_TURNS = 3  # of the event loop
PLACES_TAKEN = 8  # by one lane, for each place in the queue that it leaves free


class Scheduler:
    def __init__(self, settings: ServiceSettings, metrics: Metrics, thread: Executor) -> None:
        self._settings, self._metrics, self._thread = settings, metrics, thread
        self._lanes: dict[Hashable, Lane] = {}  # those that have jobs, in the order of their turns
        self._passed = False  # whether the last turn was taken out of order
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
        charged = costed.charge(rows)
        seconds, result = costed.seconds(charged), caller.expect_result()
        if caller.is_alone() and (fields := self.run_at_once(costed, rows, seconds)):
            result.set_result(fields)
        else:
            reply_bytes = len(rows) * costed.reply_values * rows.itemsize
            caller.memory.hold(caller.memory.held + rows.nbytes + reply_bytes)
            # Callers share a lane where that lets them share a batch. Otherwise each has its own.
            owner = "" if 2 * len(rows) <= costed.batch_rows else caller.address
            lane = costed.kind, charged.bit_length(), owner
            self.submit(Job(costed, rows, seconds, result, caller.watch), lane)
        return result

    def run_at_once(self, costed: CostedOperation, rows: Array, seconds: float) -> Fields | None:
        """For a job that has no other to be batched with. None if it must be submitted after all.

        A job that fails here is submitted too, so that failures are handled in one place.
        """
        if self.depth or self._failing or not _is_brief(costed, seconds):
            return None
        try:
            fields = costed.operation.finished(costed.operation.steps(costed.runtime, rows))
        except Exception:
            return None
        self._metrics.note_batch(costed.model, len(rows))
        self._note_answered(costed, rows, fields)
        return fields

    def submit(self, job: Job, key: Hashable) -> None:
        """Put a job in the lane with this key, or refuse it."""
        lane = self._lanes.get(key) or Lane(key)
        self._admit(job, lane)
        if not lane.jobs:
            self._lanes[key] = lane
            self._wake.set()
        lane.waiting.append(job)
        lane.jobs += 1
        lane.seconds += job.seconds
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
            while self._lanes:
                until = time.monotonic() + SLICE_SECONDS
                while self._lanes and time.monotonic() < until:
                    await self._take_turn(self._next_lane())
                if self._lanes:
                    self._tell_waiting()
                    await asyncio.sleep(0)
            self._fresh.clear()

    def _admit(self, job: Job, lane: Lane) -> None:
        # The fuller the queue, the less a lane may hold (Choudhury and Hahne, 1998).
        left_free = self._settings.max_queue - self.depth - 1
        # A long job may wait longer, or two of them could never take turns.
        patience = max(self._settings.max_queue_seconds, MOST_STARTED * job.seconds)
        if lane.jobs > PLACES_TAKEN * left_free or self._wait(job, lane) > patience:
            raise Overloaded
        if self._busy_since and self._stuck():
            raise Unavailable("inference is stuck; try another replica")

    def _wait(self, job: Job, lane: Lane) -> float:
        """About how long other work would hold a job up, in seconds."""
        own, ahead, passed = lane.seconds + job.seconds, 0.0, 0.0
        for other in self._lanes.values():
            if other.seconds < 2 * own:
                ahead += other.seconds
            else:  # all the lanes that it passes get every other turn between them
                passed = own
        return ahead + passed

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

    def _next_lane(self) -> Lane:
        """The one with the least work. No two turns in a row are out of order, so none starves."""
        first = next(iter(self._lanes.values()))
        lane = first if self._passed else min(self._lanes.values(), key=attrgetter("seconds"))
        self._passed = lane is not first
        return lane

    async def _take_turn(self, lane: Lane) -> None:
        until = time.monotonic() + SLICE_SECONDS
        await self._advance(lane)
        while lane.jobs and time.monotonic() < until:
            await self._advance(lane)
        del self._lanes[lane.key]
        if lane.jobs:
            self._lanes[lane.key] = lane

    async def _advance(self, lane: Lane) -> None:
        """Give a lane's next batch one slice of time."""
        batch = lane.next_batch()
        costed, seconds = batch.jobs[0].costed, sum([job.seconds for job in batch.jobs])
        try:
            if not all(job.result.done() for job in batch.jobs):
                steps, brief = batch.steps or self._start(batch), _is_brief(costed, seconds)
                outcome = _slice(steps) if brief else await self._in_thread(steps)
                if outcome is None:
                    lane.started.append(batch)
                    return
                self._failing = False
                self._deliver(batch, *outcome)
        except Exception as error:
            if batch.jobs[1:]:  # they run again one by one, so that only the one at fault fails
                lane.started.extend(Batch([job]) for job in batch.jobs)
                return
            self._fail(batch.jobs[0], error)
        lane.jobs -= len(batch.jobs)
        lane.seconds -= seconds
        self.depth -= len(batch.jobs)

    def _start(self, batch: Batch) -> Steps:
        costed, parts = batch.jobs[0].costed, [job.rows for job in batch.jobs]
        batch.joined = np.concatenate(parts) if parts[1:] else parts[0]
        batch.steps = costed.operation.steps(costed.runtime, batch.joined)
        self._metrics.note_batch(costed.model, len(batch.joined))
        return batch.steps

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

    def _deliver(self, batch: Batch, fields: Fields, finite: bool) -> None:
        costed = batch.jobs[0].costed
        if finite:
            self._note_answered(costed, batch.joined, fields)
        rows = slice(0)
        for job in batch.jobs:
            rows = slice(rows.stop, rows.stop + len(job.rows))
            if job.result.done():
                continue
            own = {name: values[rows] for name, values in fields.items()}
            try:
                if not finite:  # only the request that caused it fails
                    self._note_answered(costed, job.rows, costed.operation.require_finite(own))
                job.result.set_result(own)
            except RowError as error:
                job.result.set_exception(error)


def _is_brief(costed: CostedOperation, seconds: float) -> bool:
    return seconds < SLICE_SECONDS and costed.runtime.device == "cpu"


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
