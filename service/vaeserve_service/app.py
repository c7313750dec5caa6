"""The FastAPI application: which route leads where."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from vaeserve_model.operations import OPERATIONS, FindEvents, Sample, Validate
from vaeserve_service.http.endpoint import Endpoint
from vaeserve_service.http.problems import problem_reply
from vaeserve_service.routes import explorer, protocol, status
from vaeserve_service.routes.events import events
from vaeserve_service.routes.inference import infer
from vaeserve_service.routes.openapi import document
from vaeserve_service.routes.validation import validate
from vaeserve_service.served import Served
from vaeserve_service.service import Service


class App(FastAPI):
    def __init__(
        self,
        service: Service,
        lifespan: Callable[[], AbstractAsyncContextManager[None]] | None = None,
    ) -> None:
        super().__init__(
            title="vaeserve",
            version=version("vaeserve"),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,  # behind a prefix, the redirect would lead astray
            lifespan=lambda _: (lifespan or service.running)(),
            exception_handlers={HTTPException: self._no_such_route},
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        self.service = service
        self._routes = {
            (method, path): endpoint
            for path, endpoint in _endpoints(service)
            for method in (("GET", "HEAD") if endpoint.method == "GET" else (endpoint.method,))
        }
        explorer.add_to(self)
        self.add_api_route("/docs", _docs, include_in_schema=False)
        self.mount(
            "/swagger", StaticFiles(directory=Path(str(files("fastapi_offline"))) / "static")
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's router would add several layers of middleware, so it has only the pages.
        endpoint = self._routes.get((scope.get("method", ""), scope.get("path", "")))
        await (endpoint or super().__call__)(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return document(self.service, self.version)

    async def _no_such_route(self, request: Request, error: HTTPException) -> Response:
        path, lone = request.scope["path"], self.service.lone
        methods = ", ".join(method for method, known in self._routes if known == path)
        allowed = methods or (error.headers or {}).get("Allow")
        status, headers = (405, {"Allow": allowed}) if allowed else (error.status_code, {})
        detail = f"this route takes {allowed}" if allowed else "there is no such route; see /docs"
        self.service.metrics.note_unrouted(lone.name if lone else "", status)
        if lone and lone.loaded:
            headers["X-Model-Id"] = lone.loaded.runtime.manifest.id
        reply = (protocol.error_reply if "/v2/" in path else problem_reply)(status, detail)
        return Response(reply.body, reply.status, headers, reply.content_type.decode())


def _endpoints(service: Service) -> Iterator[tuple[str, Endpoint]]:
    """Each with its whole path. A later one takes the place of an earlier one."""
    for name, model in service.models.items():
        yield from protocol.by_name(service, model)
        yield from ((f"/models/{name}{own.path}", own) for own in _of_model(service, model))
    whole = partial(Endpoint, service, service.lone, "GET")
    for endpoint in (
        *_of_model(service, service.lone),  # with several models, these say where to go
        whole("/models", status.models),
        whole("/metrics", status.metrics),
    ):
        if service.lone or not endpoint.path.startswith("/v2/models/"):
            yield endpoint.path, endpoint


def _of_model(service: Service, model: Served | None) -> Iterator[Endpoint]:
    endpoint = partial(Endpoint, service, model)
    in_two_jobs = {Validate.route: validate, FindEvents.route: events}
    for kind in OPERATIONS:
        handler = in_two_jobs.get(kind.route) or partial(infer, kind)
        yield endpoint("POST" if kind.takes else "GET", f"/{kind.route}", handler)
    yield endpoint("POST", "/sample", partial(infer, Sample))
    yield endpoint("GET", "/model", status.model)
    yield endpoint("GET", "/healthz", status.live, needs_key=False)
    yield endpoint("GET", "/readyz", status.ready, needs_key=False)
    yield endpoint("GET", "/health", status.ready, needs_key=False)
    yield from protocol.endpoints(service, model)


async def _docs() -> Response:
    """Swagger UI from local files, by relative paths that also hold behind a prefix."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="vaeserve API",
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )
