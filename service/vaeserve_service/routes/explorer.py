"""The explorer page and its assets. They hold nothing about the model, so they need no key."""

from functools import partial
from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, Request, Response

MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # an upgrade must not mix old modules with new
}


def add_to(app: FastAPI) -> None:
    for file in (files(__package__) / "static").iterdir():
        if media_type := MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/" if file.name == "index.html" else f"/static/{file.name}"
            reply = partial(_reply, file.read_bytes(), media_type)
            app.router.add_route(path, reply, ["GET"], include_in_schema=False)


async def _reply(content: bytes, media_type: str, _: Request) -> Response:
    return Response(content, headers=HEADERS, media_type=media_type)
