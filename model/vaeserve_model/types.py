"""The types that every layer passes around."""

import math
from typing import Any, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from vaeserve_model.errors import InputError, quote

Array = NDArray[Any]
Fields = dict[str, Array]  # named results, each with one entry for each row


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, **fields: Any) -> Self:
        """Unlike `model_copy`, this leaves cached properties behind."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | fields
        )

    @classmethod
    def checked(cls, **settings: Any) -> Self:
        """Built from a user's settings, with one plain line about the first that is wrong."""
        try:
            return cls(**settings)
        except ValidationError as errors:
            error = errors.errors()[0]
        flag = "--" + str(error["loc"][0]).replace("_", "-")
        if error["type"] == "extra_forbidden":
            raise InputError(f"there is no option {flag}")
        raise InputError(
            f"{flag} {error['msg'].removeprefix('Input ')}, not {quote(error['input'])}"
        )


def surely_finite(fields: Fields) -> bool:
    """A quick test. It also fails for finite values whose sum overflows."""
    total = 0.0
    for values in fields.values():  # on a few values, NumPy's cost for each call is most of it
        total += sum(values.ravel().tolist()) if values.size <= 64 else float(values.sum())
    return math.isfinite(total)
