"""The methods of the model in process and of both clients, each made from its operation."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, cast

from vaeserve._api.call import Call, R, Rows
from vaeserve._api.feed import MOST_SERIES, AsyncFeed, Feed
from vaeserve_model.operations import (
    Decode,
    Drift,
    Elbo,
    Encode,
    FindEvents,
    Impute,
    Operation,
    Sample,
    SampleGiven,
    Validate,
)
from vaeserve_model.operations.sample import Samples

P = ParamSpec("P")


def _on_rows(operation: Callable[P, Operation[R]]) -> Callable[Concatenate[Any, Rows, P], Call[R]]:
    """A method that takes rows, and then the operation's options as keywords."""
    kind, parameter = cast(type[Operation[R]], operation), inspect.Parameter
    name = kind.takes or ""

    def call(self: object, /, *arguments: Any, **options: Any) -> Call[R]:
        given = signature.bind(self, *arguments, **options).arguments
        return Call(kind.parse({k: v for k, v in options.items() if k != name}), given[name])

    first = [parameter(own, parameter.POSITIONAL_OR_KEYWORD) for own in ("self", name)]
    signature = inspect.Signature([*first, *inspect.signature(kind).parameters.values()])
    vars(call).update(__signature__=signature)
    call.__name__, call.__qualname__, call.__doc__ = kind.route, kind.route, kind.__doc__
    return call


def _sample(
    self: object,
    n: int = 1,
    *,
    seed: int | None = None,
    temperature: float = 1.0,
    mean: bool = False,
    given: Mapping[str, Any] | None = None,
    gaps: bool | None = None,
) -> Call[Samples]:
    """`n` new rows, or with `mean` the decoder's means. The result names its seed.

    Every row has the cells that are `given`, and its other cells go with them. A table's
    samples have gaps where the training rows tend to have them, unless `gaps` is False.
    """
    options = {"n": n, "temperature": temperature, "mean": mean, "gaps": gaps}
    options |= {} if seed is None else {"seed": seed}
    is_free = given is None or (isinstance(given, Mapping) and not given)
    return Call((Sample if is_free else SampleGiven).parse(options), given)


def _blocking(
    describe: Callable[Concatenate[Any, P], Call[R]],
) -> Callable[Concatenate["Blocking", P], R]:
    @wraps(describe)
    def method(self: "Blocking", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._perform(describe(self, *args, **kwargs))

    return method


def _awaiting(
    describe: Callable[Concatenate[Any, P], Call[R]],
) -> Callable[Concatenate["Awaiting", P], Coroutine[Any, Any, R]]:
    @wraps(describe)
    async def method(self: "Awaiting", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._perform(describe(self, *args, **kwargs))

    return method


class Blocking:
    encode = _blocking(_on_rows(Encode))
    decode = _blocking(_on_rows(Decode))
    sample = _blocking(_sample)
    elbo = _blocking(_on_rows(Elbo))
    impute = _blocking(_on_rows(Impute))
    drift = _blocking(_on_rows(Drift))
    validate = _blocking(_on_rows(Validate))
    events = _blocking(_on_rows(FindEvents))

    def feed(self, past: Rows | None = None, *, most_series: int = MOST_SERIES) -> Feed:
        """For a series: takes one reading at a time, and keeps the rows that each one needs.

        `past` has earlier rows to start from.
        """
        return Feed(self._perform, past, most_series)

    def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError


class Awaiting:
    encode = _awaiting(_on_rows(Encode))
    decode = _awaiting(_on_rows(Decode))
    sample = _awaiting(_sample)
    elbo = _awaiting(_on_rows(Elbo))
    impute = _awaiting(_on_rows(Impute))
    drift = _awaiting(_on_rows(Drift))
    validate = _awaiting(_on_rows(Validate))
    events = _awaiting(_on_rows(FindEvents))

    def feed(self, past: Rows | None = None, *, most_series: int = MOST_SERIES) -> AsyncFeed:
        """For a series: takes one reading at a time, and keeps the rows that each one needs.

        `past` has earlier rows to start from.
        """
        return AsyncFeed(self._perform, past, most_series)

    async def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError
