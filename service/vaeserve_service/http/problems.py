"""From an error to its HTTP status, and to a problem document (RFC 9457)."""

from http import HTTPStatus

import orjson

from vaeserve_model.data.pictures import UnreadablePicture
from vaeserve_model.errors import InputError

PROBLEM_JSON = "application/problem+json"


class Refusal(Exception):
    """A request that the service turns away, with the reason for the caller."""

    status: int
    headers: tuple[tuple[bytes, bytes], ...] = ()


class Unparseable(Refusal):
    status = 400


class Unauthorised(Refusal):
    status = 401
    headers = ((b"www-authenticate", b"Bearer"),)


class NotFound(Refusal):
    status = 404


class NotAcceptable(Refusal):
    status = 406


class Stalled(Refusal):
    status = 408
    headers = ((b"connection", b"close"),)


class TooLarge(Refusal):
    status = 413


class UnsupportedType(Refusal):
    status = 415


class CallerLeft(Refusal):
    status = 499  # nginx's code; only logs and metrics ever see it


class Unavailable(Refusal):
    status = 503
    headers = ((b"retry-after", b"1"),)


class Overloaded(Unavailable):
    def __init__(self) -> None:
        super().__init__("the service is overloaded; try again shortly")


def status_of(error: Exception) -> int:
    if isinstance(error, Refusal):
        return error.status
    if isinstance(error, UnreadablePicture):
        return 400
    return 422 if isinstance(error, InputError) else 500


def problem(status: int, detail: str) -> bytes:
    title = HTTPStatus(status).phrase
    return orjson.dumps({"type": "about:blank", "title": title, "status": status, "detail": detail})
