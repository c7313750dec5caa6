"""The methods, written once for the model in process and for both clients."""

from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from vaeserve._api.call import Call, Rows
from vaeserve._api.results import Decoding, DriftReport, Encoding, Imputation, Samples, Scores
from vaeserve_model.inference.operations import (
    Decode,
    Drift,
    Elbo,
    Encode,
    Impute,
    Sample,
    SampleGiven,
)

P = ParamSpec("P")
R = TypeVar("R")


class _Calls:
    """What each method asks for. `Blocking` and `Awaiting` differ in how they perform it."""

    def encode(
        self, x: Rows, *, refine: int = 0, seed: int = 0, context: int = 0
    ) -> Call[Encoding]:
        """The posterior q(z | x) of each row, improved for `refine` steps."""
        return Call(Encode.parse({"refine": refine, "seed": seed, "context": context}), x, Encoding)

    def decode(self, z: Rows, *, parameters: bool = False) -> Call[Decoding]:
        """The mean of p(x | z), with the likeliest label for a category."""
        return Call(Decode.parse({"parameters": parameters}), z, Decoding)

    def sample(
        self,
        n: int = 1,
        *,
        seed: int | None = None,
        temperature: float = 1.0,
        mean: bool = False,
        given: Mapping[str, Any] | None = None,
        gaps: bool = False,
    ) -> Call[Samples]:
        """`n` new rows, or with `mean` the decoder's means. The result names its seed.

        Every row has the cells that are `given`, and its other cells go with them. With `gaps`,
        cells are missing where the training rows tend to lack them.
        """
        options = {"n": n, "temperature": temperature, "mean": mean, "gaps": gaps}
        options |= {} if seed is None else {"seed": seed}
        is_free = given is None or (isinstance(given, Mapping) and not given)
        kind = Sample if is_free else SampleGiven
        return Call(kind.parse(options), given, Samples)

    def elbo(
        self,
        x: Rows,
        *,
        samples: int | None = None,
        seed: int = 0,
        per_feature: bool = False,
        explain: bool = False,
        refine: int = 0,
        context: int = 0,
    ) -> Call[Scores]:
        """How likely each row is, in nats, and with `explain` which of its cells are not.

        The first `context` rows of a series are only the history of the others, and get no answer.
        """
        options = {"samples": samples, "seed": seed, "refine": refine, "context": context}
        return Call(
            Elbo.parse({**options, "per_feature": per_feature, "explain": explain}), x, Scores
        )

    def impute(
        self,
        x: Rows,
        *,
        samples: int | None = None,
        seed: int = 0,
        draws: int | None = None,
        context: int = 0,
    ) -> Call[Imputation]:
        """Each row with its missing cells filled, and every other cell untouched.

        With `draws`, that many random completions of each row: rows × draws × columns.
        """
        options = {"samples": samples, "seed": seed, "draws": draws, "context": context}
        return Call(Impute.parse(options), x, Imputation)

    def drift(self, x: Rows, *, level: float = 0.01, min_shift: float = 0.05) -> Call[DriftReport]:
        """Which columns of these rows have shifted since training, and by how much.

        `level` is the chance of any false alarm. A shift below `min_shift` is not counted as drift.
        """
        return Call(Drift.parse({"level": level, "min_shift": min_shift}), x, DriftReport)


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
    encode = _blocking(_Calls.encode)
    decode = _blocking(_Calls.decode)
    sample = _blocking(_Calls.sample)
    elbo = _blocking(_Calls.elbo)
    impute = _blocking(_Calls.impute)
    drift = _blocking(_Calls.drift)

    def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError


class Awaiting:
    encode = _awaiting(_Calls.encode)
    decode = _awaiting(_Calls.decode)
    sample = _awaiting(_Calls.sample)
    elbo = _awaiting(_Calls.elbo)
    impute = _awaiting(_Calls.impute)
    drift = _awaiting(_Calls.drift)

    async def _perform(self, call: Call[R]) -> R:
        raise NotImplementedError
