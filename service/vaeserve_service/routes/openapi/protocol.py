"""The routes of the Open Inference Protocol."""

from vaeserve_model.operations import AnyOperation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Json
from vaeserve_service.routes import protocol
from vaeserve_service.routes.openapi.operations import is_too_long
from vaeserve_service.routes.openapi.parts import (
    BINARY,
    HEALTHY,
    TEXT,
    array,
    errors,
    get_route,
    json_reply,
    record,
    reference,
)
from vaeserve_service.settings import ServiceSettings


def server_paths() -> Json:
    server = record({"name": TEXT, "version": TEXT, "extensions": array(TEXT)})
    return _in_its_form(
        {
            "/v2": get_route("Server metadata", json_reply("The server.", server), 401),
            "/v2/health/live": get_route("The same as /healthz", HEALTHY, 503),
            "/v2/health/ready": get_route("Whether every model is ready", HEALTHY, 400, 503),
        }
    )


def model_paths(
    name: str, kind: type[AnyOperation], runtime: Runtime, settings: ServiceSettings
) -> Json:
    tensors = array(record({"name": TEXT, "datatype": TEXT, "shape": array({"type": "integer"})}))
    metadata = record({"name": TEXT, "platform": TEXT, "inputs": tensors, "outputs": tensors})
    result = json_reply(
        "The outputs.", record({"model_name": TEXT, "outputs": tensors}, {"id": TEXT})
    )
    result["content"]["application/octet-stream"] = BINARY
    body = {"schema": reference("InferenceRequest")}
    if kind.takes == "z" or not is_too_long(runtime):
        body["example"] = {"inputs": [_example(kind, runtime, settings)]}
    infer = {
        "summary": f"/{kind.route} on a tensor",
        "requestBody": {
            "required": True,
            "content": {"application/json": body, "application/octet-stream": BINARY},
        },
        "responses": {"200": result, **errors(400, 401, 408, 413, 415, 503)},
    }
    paths = {}
    for path in (f"/v2/models/{name}", f"/v2/models/{name}/versions/{protocol.VERSION}"):
        paths[path] = get_route("Model metadata", json_reply("Its tensors.", metadata), 401)
        paths[f"{path}/ready"] = get_route("The same as /readyz", HEALTHY, 503)
        paths[f"{path}/infer"] = {"post": infer}
    return _in_its_form(paths)


def _example(kind: type[AnyOperation], runtime: Runtime, settings: ServiceSettings) -> Json:
    # The page needs no key, so with one it must not give away a likely row.
    if kind.takes == "z" or settings.api_key:
        row = [0.0] * kind.codec(runtime).width
    else:
        row = [round(value, 2) for value in runtime.example[0].tolist()]
    return {"name": kind.takes, "datatype": "FP64", "shape": [1, len(row)], "data": row}


def _in_its_form(paths: Json) -> Json:
    """With the protocol's tag, and its own form of error."""
    for operation in (operation for path in paths.values() for operation in path.values()):
        operation["tags"] = ["Open Inference Protocol"]
        for code, reply in operation["responses"].items():
            if code != "200":
                operation["responses"][code] = json_reply(
                    reply["description"], record({"error": TEXT})
                )
    return paths
