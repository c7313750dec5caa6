"""The five methods, written once for the model in process and for both clients."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from vaeserve._api.call import Call, Rows
from vaeserve._api.results import Decoding, Encoding, Imputation, Samples, Scores
from vaeserve_model.inference.operations import Decode, Elbo, Encode, Impute, Sample

P = ParamSpec("P")
R = TypeVar("R")


class method(Generic[P, R]):
    """Turns a function that describes a call into a method that performs it, awaitable or not."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[R]]) -> None:
        self._describe, self.__doc__ = describe, describe.__doc__

    @overload
    def __get__(self, owner: None, kind: type) -> Self: ...
    @overload
    def __get__(self, owner: "Blocking", kind: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, owner: "Awaiting", kind: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, owner: Any, kind: type) -> Any:
        @wraps(self._describe)
        def perform(owner: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return owner._perform(self._describe(owner, *args, **kwargs))

        return perform.__get__(owner, kind)


class Methods:
    @method
    def encode(self, x: Rows, *, refine: int = 0, seed: int = 0) -> Call[Encoding]:
        """The posterior q(z | x) of each row, improved for `refine` steps."""
        return Call(Encode.parse({"refine": refine, "seed": seed}), x, Encoding)

    @method
    def decode(self, z: Rows, *, parameters: bool = False) -> Call[Decoding]:
        """The mean of p(x | z), with the likeliest label for a category."""
        return Call(Decode.parse({"parameters": parameters}), z, Decoding)

    @method
    def sample(
        self, n: int = 1, *, seed: int | None = None, temperature: float = 1.0, mean: bool = False
    ) -> Call[Samples]:
        """`n` new rows, or with `mean` the decoder's means. The result names its seed."""
        options = {"n": n, "temperature": temperature, "mean": mean}
        return Call(
            Sample.parse(options if seed is None else {**options, "seed": seed}), None, Samples
        )

    @method
    def elbo(
        self,
        x: Rows,
        *,
        samples: int = 16,
        seed: int = 0,
        per_feature: bool = False,
        explain: bool = False,
        refine: int = 0,
    ) -> Call[Scores]:
        """How likely each row is, in nats, and with `explain` which of its cells are not."""
        options = {"samples": samples, "seed": seed, "refine": refine}
        return Call(
            Elbo.parse({**options, "per_feature": per_feature, "explain": explain}), x, Scores
        )

    @method
    def impute(self, x: Rows, *, samples: int = 256, seed: int = 0) -> Call[Imputation]:
        """Each row with its missing cells filled, and every other cell untouched."""
        return Call(Impute.parse({"samples": samples, "seed": seed}), x, Imputation)


class Blocking(Methods):
    def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError


class Awaiting(Methods):
    async def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError
