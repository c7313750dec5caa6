"""The clients: each only sends what a `Conversation` yields."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

import httpx

from vaeserve._api.call import Call, R
from vaeserve._api.methods import Awaiting, Blocking
from vaeserve._client.protocol import Conversation, ServiceError, Talk

T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Connection(Generic[Http]):
    _kind: type[Http]

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float | None = 120.0,
        retries: int = 10,
        **httpx_options: Any,
    ) -> None:
        """`retries` counts further tries after a 503. Other options go to httpx."""
        self._http: Http = self._kind(base_url=url, timeout=timeout, **httpx_options)
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"
        self._conversation = Conversation(self._http, retries)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise ServiceError(f"no answer from {self._http.base_url!r}: {cause}") from error


class Client(_Connection[httpx.Client], Blocking):
    """A served model. Input past the service's limits is sent in pieces."""

    _kind = httpx.Client

    def describe(self) -> dict[str, Any]:
        """What GET /model says."""
        return self._hold(self._conversation.describe())

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, call: Call[R]) -> R:
        return self._hold(self._conversation.perform(call))

    def _hold(self, talk: Talk[T]) -> T:
        response = None
        with self._reaching():
            try:
                while True:
                    step = talk.send(response)
                    if isinstance(step, httpx.Request):
                        response = self._http.send(step)
                    else:
                        time.sleep(step)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]


class AsyncClient(_Connection[httpx.AsyncClient], Awaiting):
    """`Client`, with methods to await."""

    _kind = httpx.AsyncClient

    async def describe(self) -> dict[str, Any]:
        """What GET /model says."""
        return await self._hold(self._conversation.describe())

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform(self, call: Call[R]) -> R:
        return await self._hold(self._conversation.perform(call))

    async def _hold(self, talk: Talk[T]) -> T:
        response = None
        with self._reaching():
            try:
                while True:
                    step = talk.send(response)
                    if isinstance(step, httpx.Request):
                        response = await self._http.send(step)
                    else:
                        await asyncio.sleep(step)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
