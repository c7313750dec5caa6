"""The FastAPI application: which route leads where."""

from collections.abc import Callable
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

from vaeserve_model.inference.operations import Sample
from vaeserve_service.http.endpoint import Endpoint
from vaeserve_service.http.problems import problem_reply
from vaeserve_service.routes import explorer, protocol, status
from vaeserve_service.routes.inference import OPERATIONS, infer
from vaeserve_service.routes.openapi import document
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
        endpoints = [
            *(
                Endpoint(
                    service, "POST" if kind.takes else "GET", f"/{kind.route}", partial(infer, kind)
                )
                for kind in OPERATIONS
            ),
            Endpoint(service, "POST", "/sample", partial(infer, Sample)),
            Endpoint(service, "GET", "/model", status.model),
            Endpoint(service, "GET", "/metrics", status.metrics),
            Endpoint(service, "GET", "/healthz", status.live, needs_key=False),
            Endpoint(service, "GET", "/readyz", status.ready, needs_key=False),
            Endpoint(service, "GET", "/health", status.ready, needs_key=False),
            *protocol.endpoints(service),
        ]
        for endpoint in endpoints:
            self.router.add_route(endpoint.path, endpoint, [endpoint.method])  # type: ignore[arg-type]
        self._direct = {(endpoint.method, endpoint.path): endpoint for endpoint in endpoints}
        explorer.add_to(self)
        self.add_api_route("/docs", _docs, include_in_schema=False)
        self.mount(
            "/swagger", StaticFiles(directory=Path(str(files("fastapi_offline"))) / "static")
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The router would reach the same endpoint, through several layers of middleware.
        endpoint = self._direct.get((scope.get("method", ""), scope.get("path", "")))
        await (endpoint or super().__call__)(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return document(self.service, self.version)

    async def _no_such_route(self, request: Request, error: HTTPException) -> Response:
        allowed = (error.headers or {}).get("Allow")
        detail = f"this route takes {allowed}" if allowed else "there is no such route; see /docs"
        headers = {**(error.headers or {}), "X-Model-Id": self.service.runtime.manifest.id}
        explain = protocol.error_reply if request.url.path.startswith("/v2/") else problem_reply
        reply = explain(error.status_code, detail)
        return Response(reply.body, reply.status, headers, reply.content_type.decode())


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
