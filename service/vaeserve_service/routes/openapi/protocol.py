"""The routes of the Open Inference Protocol."""

from vaeserve_model.inference.operations import Operation
from vaeserve_service.routes import protocol
from vaeserve_service.routes.inference import codec_of
from vaeserve_service.routes.openapi.parts import (
    BINARY,
    TEXT,
    Json,
    array,
    errors,
    get_route,
    json_reply,
    record,
)
from vaeserve_service.service import Service


def protocol_paths(service: Service, healthy: Json) -> Json:
    tensors = array(record({"name": TEXT, "datatype": TEXT, "shape": array({"type": "integer"})}))
    server = record({"name": TEXT, "version": TEXT, "extensions": array(TEXT)})
    metadata = record({"name": TEXT, "platform": TEXT, "inputs": tensors, "outputs": tensors})
    result = json_reply(
        "The outputs.", record({"model_name": TEXT, "outputs": tensors}, {"id": TEXT})
    )
    result["content"]["application/octet-stream"] = BINARY
    paths = {
        "/v2": get_route("Server metadata", json_reply("The server.", server), 401),
        "/v2/health/live": get_route("The same as /healthz", healthy, 503),
        "/v2/health/ready": get_route("The same as /readyz", healthy, 503),
    }
    for kind in protocol.KINDS:
        if not protocol.offers(service.runtime, kind):
            continue
        row = _example(kind, service)
        tensor = {"name": kind.takes, "datatype": "FP64", "shape": [1, len(row)], "data": row}
        body = {
            "schema": {"$ref": "#/components/schemas/InferenceRequest"},
            "example": {"inputs": [tensor]},
        }
        infer = {
            "summary": f"/{kind.route} on a tensor",
            "requestBody": {
                "required": True,
                "content": {"application/json": body, "application/octet-stream": BINARY},
            },
            "responses": {"200": result, **errors(400, 401, 408, 413, 415, 503)},
        }
        base = f"/v2/models/{kind.route}"
        for path in (base, f"{base}/versions/{protocol.VERSION}"):
            paths[path] = get_route("Model metadata", json_reply("Its tensors.", metadata), 401)
            paths[f"{path}/ready"] = get_route("The same as /readyz", healthy, 503)
            paths[f"{path}/infer"] = {"post": infer}
    for operation in (operation for path in paths.values() for operation in path.values()):
        operation["tags"] = ["Open Inference Protocol"]
        for code, reply in operation["responses"].items():
            if code != "200":
                operation["responses"][code] = json_reply(
                    reply["description"], record({"error": TEXT})
                )
    return paths


def _example(kind: type[Operation], service: Service) -> list[float]:
    """Zeros where the page, which needs no key, must not give away a likely row."""
    runtime = service.runtime
    if kind.takes == "z" or service.settings.api_key:
        return [0.0] * codec_of(kind, runtime).width
    return [round(value, 2) for value in runtime.example[0].tolist()]
