"""The OpenAPI description of every route."""

from urllib.parse import quote

from pydantic import TypeAdapter

from vaeserve_model.operations import OPERATIONS, Elbo
from vaeserve_model.operations.description import ModelDescription
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Json
from vaeserve_service.formats.tensors import InferenceRequest
from vaeserve_service.routes.openapi.operations import example_row, operation_path
from vaeserve_service.routes.openapi.parts import (
    HEALTHY,
    TEXT,
    array,
    get_route,
    json_reply,
    record,
    reference,
)
from vaeserve_service.routes.openapi.protocol import model_paths, server_paths
from vaeserve_service.routes.protocol import SERVED
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings

__all__ = ["document", "example_row"]

_PROBLEM = record({"type": TEXT, "title": TEXT, "status": {"type": "integer"}, "detail": TEXT})
_LISTED = record(
    {"name": TEXT, "ready": {"type": "boolean"}},
    dict.fromkeys(("id", "kind", "device", "error"), TEXT),
)
_MODELS = record({"models": array(_LISTED)})


def document(service: Service, version: str) -> Json:
    private = service.settings.api_key is not None
    described: list[type] = [ModelDescription, InferenceRequest, *(k.gives for k in OPERATIONS)]
    _, definitions = TypeAdapter.json_schemas(
        [(own, "validation", TypeAdapter(own)) for own in described],
        ref_template=reference("{model}")["$ref"],
    )
    for schema in definitions["$defs"].values():
        for field in schema.get("properties", {}).values():
            if field.get("default", "") is None:
                del field["default"]  # a reply leaves such a field out, and never has null
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {"schema": TEXT}}}
    paths: Json = {}
    for name, model in service.models.items():
        if model.loaded:
            prefix = "" if service.lone else f"/models/{quote(name)}"
            for path, methods in _of_model(model.loaded.runtime, service.settings).items():
                paths[prefix + path] = methods if service.lone else _tagged(methods, name)
            if not service.lone:
                paths |= model_paths(quote(name), Elbo, model.loaded.runtime, service.settings)
    paths |= {
        "/models": get_route(
            "The models, each also under /models/NAME/", json_reply("All.", _MODELS), 401
        ),
        "/metrics": get_route("Metrics", metrics, 401),
        "/healthz": get_route("Whether the process can do its work", HEALTHY, 503),
        "/readyz": get_route("Whether it should be sent requests", HEALTHY, 503),
        "/health": get_route("The same as /readyz", HEALTHY, 503),
    }
    paths |= server_paths()
    for operation in (operation for path in paths.values() for operation in path.values()):
        operation.setdefault("tags", ["Model and service"])
        if private and "401" in operation["responses"]:
            operation["security"] = [{"key": []}]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "vaeserve",
            "version": version,
            "description": "Options go in the query string or beside the rows in a JSON body. "
            "Each reply names its model in `X-Model-Id`.",
        },
        "servers": [{"url": service.settings.root_path or "/"}],
        "paths": paths,
        "components": {
            "schemas": {**definitions["$defs"], "Problem": _PROBLEM},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _of_model(runtime: Runtime, settings: ServiceSettings) -> Json:
    described = json_reply("The model.", reference("ModelDescription"))
    paths = {"/model": get_route("The model being served, and the limits", described, 401)}
    offered = [kind for kind in OPERATIONS if kind.is_offered(runtime)]
    paths = {f"/{kind.route}": operation_path(kind, runtime, settings) for kind in offered} | paths
    for kind in (kind for kind in SERVED if kind in offered):
        paths |= model_paths(kind.route, kind, runtime, settings)
    return paths


def _tagged(methods: Json, model: str) -> Json:
    """Grouped by model, with ids that no other model's routes have."""
    for operation in methods.values():
        operation.setdefault("tags", [model])
        if "operationId" in operation:
            operation["operationId"] += f"_{model}"
    return methods
