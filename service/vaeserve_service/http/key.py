"""The API key."""

import hmac

from pydantic import SecretStr

from vaeserve_service.errors import Unauthorised


def check_key(authorization: bytes, key: SecretStr) -> None:
    scheme, _, given = authorization.partition(b" ")
    matches = hmac.compare_digest(given.strip(), key.get_secret_value().encode())
    if not matches or scheme.lower() != b"bearer":
        raise Unauthorised("send the API key as `Authorization: Bearer <key>`")
