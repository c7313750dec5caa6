"""Jobs that cost about the same, which wait together and are batched together."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.types import Array, Fields
from vaeserve_service.queue.cost import CostedOperation

MOST_STARTED = 8  # batches of a lane that take turns; each holds memory for its work in progress


@dataclass(slots=True)
class Job:
    costed: CostedOperation
    rows: Array
    seconds: float  # an estimate of its work
    result: asyncio.Future[Fields]  # whoever settles it early withdraws the job
    on_wait: Callable[[], None]  # called if the job does not run at once


@dataclass(slots=True)
class Batch:
    jobs: list[Job]
    steps: Steps | None = None
    joined: Array = field(init=False)  # the rows that `steps` works on


@dataclass(slots=True)
class Lane:
    key: Hashable
    waiting: deque[Job] = field(default_factory=deque)
    started: deque[Batch] = field(default_factory=deque)
    jobs: int = 0  # waiting or started
    seconds: float = 0.0  # of those

    def next_batch(self) -> Batch:
        """The one whose turn it is. It must be put back in `started` if it does not finish."""
        if self.waiting and len(self.started) < MOST_STARTED:
            self.started.append(Batch(self._take_jobs()))
        return self.started.popleft()

    def _take_jobs(self) -> list[Job]:
        """The oldest job that waits, and the others that can run with it."""
        first = self.waiting.popleft()
        jobs, room = [first], first.costed.batch_rows - len(first.rows)
        if room <= 0 or first.result.done():
            return jobs
        for _ in range(len(self.waiting)):
            job = self.waiting.popleft()
            if job.costed is first.costed and len(job.rows) <= room and not job.result.done():
                jobs.append(job)
                room -= len(job.rows)
            else:
                self.waiting.append(job)
        return jobs
