"""The base of settings and records: checked when they are made, and never changed."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from vaeserve_model.errors import InputError, quote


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
