"""All that the queue knows of whoever waits for it."""

import asyncio
from typing import Protocol

from vaeserve_model.types import Fields
from vaeserve_service.queue.memory import Share


class Caller(Protocol):
    memory: Share
    has_left: bool

    @property
    def address(self) -> str:
        """Where it calls from. Many callers may have one, as they do behind a proxy."""

    def is_alone(self) -> bool:
        """Whether it is certain that no other caller is on its way to share a batch."""

    def expect_result(self) -> asyncio.Future[Fields]:
        """A future for the queue to settle. It fails with `CallerLeft` once `has_left`."""

    def watch(self) -> None:
        """Start keeping `has_left` up to date, which is worth its cost only for one that waits."""
