"""The OpenAPI description of every route."""

from pydantic.json_schema import models_json_schema

from vaeserve_model.inference.description import ModelDescription
from vaeserve_service.formats.tensors import InferenceRequest
from vaeserve_service.routes.inference import OPERATIONS
from vaeserve_service.routes.openapi.operations import example_row, operation_path
from vaeserve_service.routes.openapi.parts import TEXT, Json, get_route, json_reply, record
from vaeserve_service.routes.openapi.protocol import protocol_paths
from vaeserve_service.routes.protocol import offers
from vaeserve_service.service import Service

__all__ = ["document", "example_row"]

_PROBLEM = record({"type": TEXT, "title": TEXT, "status": {"type": "integer"}, "detail": TEXT})


def document(service: Service, version: str) -> Json:
    runtime, private = service.runtime, service.settings.api_key is not None
    _, definitions = models_json_schema(
        [(ModelDescription, "serialization"), (InferenceRequest, "validation")],
        ref_template="#/components/schemas/{model}",
    )
    healthy = json_reply("It is.", record({"status": TEXT}))
    described = json_reply("The model.", {"$ref": "#/components/schemas/ModelDescription"})
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {"schema": TEXT}}}
    paths = (
        {
            f"/{kind.route}": operation_path(kind, service)
            for kind in OPERATIONS
            if offers(runtime, kind)
        }
        | {
            "/model": get_route("The model being served, and the limits", described, 401),
            "/metrics": get_route("Metrics", metrics, 401),
            "/healthz": get_route("Whether the process can do its work", healthy, 503),
            "/readyz": get_route("Whether it should be sent requests", healthy, 503),
            "/health": get_route("The same as /readyz", healthy, 503),
        }
        | protocol_paths(service, healthy)
    )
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
