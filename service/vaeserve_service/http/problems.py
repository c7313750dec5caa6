"""From an error to its HTTP status, and to a problem document (RFC 9457)."""

from http import HTTPStatus

import orjson

from vaeserve_model.errors import InputError
from vaeserve_model.kinds.picture.files import UnreadablePicture
from vaeserve_service import errors
from vaeserve_service.formats.replies import Headers, Reply

PROBLEM_JSON = "application/problem+json"

STATUSES: dict[type, int] = {
    errors.Unparseable: 400,
    UnreadablePicture: 400,
    errors.Unauthorised: 401,
    errors.NotFound: 404,
    errors.NotAcceptable: 406,
    errors.Stalled: 408,
    errors.TooLarge: 413,
    errors.UnsupportedType: 415,
    InputError: 422,
    errors.CallerLeft: 499,  # nginx's code; only logs and metrics ever see it
    errors.Unavailable: 503,
    Exception: 500,
}
HEADERS: dict[int, Headers] = {
    401: ((b"www-authenticate", b"Bearer"),),
    408: ((b"connection", b"close"),),
    503: ((b"retry-after", b"1"),),
}


def status_of(error: Exception) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


def problem_reply(status: int, detail: str) -> Reply:
    title = HTTPStatus(status).phrase
    problem = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return Reply(orjson.dumps(problem), PROBLEM_JSON.encode(), status)
