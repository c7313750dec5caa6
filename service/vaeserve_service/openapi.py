"""The OpenAPI description, with the served model's own shapes and examples that work on it."""

from http import HTTPStatus
from typing import Any

from pydantic.json_schema import models_json_schema

from vaeserve_model.operations import Decode, Elbo, Encode, Impute, Operation, Sample
from vaeserve_model.rows import FLOAT32_MAX, TableRows
from vaeserve_model.runtime import Runtime
from vaeserve_model.schema import Column, ImageSchema
from vaeserve_service import oip
from vaeserve_service.description import ModelDescription
from vaeserve_service.inference import OPERATIONS, PICTURE_TYPES, codec_of, reply_types
from vaeserve_service.problems import PROBLEM_JSON
from vaeserve_service.service import Service

Json = dict[str, Any]

NUMBER: Json = {"type": "number"}
TEXT: Json = {"type": "string"}
CELL: Json = {"type": ["number", "string", "boolean", "null"]}
BINARY: Json = {"schema": {"type": "string", "format": "binary"}}


def array(items: Json, size: int | None = None, description: str = "") -> Json:
    sized = {"minItems": size, "maxItems": size} if size else {}
    return {"type": "array", "items": items, **sized} | (
        {"description": description} if description else {}
    )


def record(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def json_reply(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _each(meaning: str, items: Json = NUMBER) -> Json:
    return array(items, description=meaning)


_COLUMNS = {"columns": array(TEXT, description="A table's columns, in the order of each row.")}
_ROUTES: dict[type[Operation], tuple[str, Json]] = {
    Encode: (
        "The posterior q(z | x) of each row",
        record(
            {
                "mean": _each("Its mean.", array(NUMBER)),
                "log_var": _each("ln of Sigma's diagonal.", array(NUMBER)),
            },
            {
                "scale_tril": _each(
                    "For a full posterior: L, with Sigma = L Lᵀ.", array(array(NUMBER))
                )
            },
        ),
    ),
    Decode: (
        "The mean of p(x | z) for each z",
        record(
            {"x": _each("The mean, with the likeliest label for a category.", array(CELL))},
            {
                "parameters": {"type": "object", "additionalProperties": array(array(NUMBER))},
                **_COLUMNS,
            },
        ),
    ),
    Sample: (
        "New rows, drawn by z ~ p(z) and x ~ p(x | z)",
        record(
            {
                "x": _each("The rows.", array(CELL)),
                "z": _each("Their latents.", array(NUMBER)),
                "seed": {"type": "integer", "description": "Gives the same rows again."},
            },
            _COLUMNS,
        ),
    ),
    Elbo: (
        "How likely each row is, in nats",
        record(
            {
                "elbo": _each("reconstruction - kl: a lower bound on ln p(x)."),
                "reconstruction": _each("An unbiased estimate of E_q[ln p(x | z)]."),
                "kl": _each("KL(q(z | x) || p(z))."),
                "log_likelihood": _each("The importance-weighted bound; it tends to ln p(x)."),
                "p_value": _each("The share of held-out rows that score this low or lower."),
            },
            {
                "std_error": _each("The Monte Carlo error of elbo. Absent for one draw."),
                "per_feature": _each("Each feature's part of reconstruction.", array(NUMBER)),
                "surprise": _each("How unusual each feature's value is.", array(NUMBER)),
                **_COLUMNS,
            },
        ),
    ),
    Impute: (
        "Each row with its missing cells filled",
        record({"x": _each("The rows, with every other cell untouched.", array(CELL))}, _COLUMNS),
    ),
}
_PROBLEM = record({"type": TEXT, "title": TEXT, "status": {"type": "integer"}, "detail": TEXT})


def document(service: Service, version: str) -> Json:
    runtime, private = service.runtime, service.settings.api_key is not None
    _, definitions = models_json_schema(
        [(ModelDescription, "serialization"), (oip.InferenceRequest, "validation")],
        ref_template="#/components/schemas/{model}",
    )
    healthy = json_reply("It is.", record({"status": TEXT}))
    described = json_reply("The model.", {"$ref": "#/components/schemas/ModelDescription"})
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {"schema": TEXT}}}
    paths = (
        {
            f"/{kind.route}": _operation(kind, service)
            for kind in OPERATIONS
            if kind is not Impute or "impute" in runtime.sessions
        }
        | {
            "/model": _get("The model being served, and the limits", described, 401),
            "/metrics": _get("Metrics", metrics, 401),
            "/healthz": _get("Whether the process can do its work", healthy, 503),
            "/readyz": _get("Whether it should be sent requests", healthy, 503),
            "/health": _get("The same as /readyz", healthy, 503),
        }
        | _protocol_paths(service, healthy)
    )
    for operation in (operation for path in paths.values() for operation in path.values()):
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
        "paths": paths,
        "components": {
            "schemas": {**definitions["$defs"], "Problem": _PROBLEM},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def example_row(runtime: Runtime) -> list[Any]:
    """One of the model's own samples, never a user's row."""
    row = runtime.example[:1].astype(float)
    if isinstance(runtime.rows, TableRows):
        return runtime.rows.to_objects(runtime.rows.tidy(row))[0].tolist()  # type: ignore[no-any-return]
    return [round(pixel, 2) or 0 for pixel in row[0].tolist()]


def _protocol_paths(service: Service, healthy: Json) -> Json:
    tensors = array(record({"name": TEXT, "datatype": TEXT, "shape": array({"type": "integer"})}))
    server = record({"name": TEXT, "version": TEXT, "extensions": array(TEXT)})
    metadata = record({"name": TEXT, "platform": TEXT, "inputs": tensors, "outputs": tensors})
    result = json_reply(
        "The outputs.", record({"model_name": TEXT, "outputs": tensors}, {"id": TEXT})
    )
    result["content"]["application/octet-stream"] = BINARY
    paths = {
        "/v2": _get("Server metadata", json_reply("The server.", server), 401),
        "/v2/health/live": _get("The same as /healthz", healthy, 503),
        "/v2/health/ready": _get("The same as /readyz", healthy, 503),
    }
    for kind in oip.KINDS:
        if kind is Impute and "impute" not in service.runtime.sessions:
            continue
        width = codec_of(kind, service.runtime).width
        tensor = {"name": kind.takes, "datatype": "FP32", "shape": [1, width], "data": [0] * width}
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
            "responses": {"200": result, **_errors(400, 401, 408, 413, 415, 503)},
        }
        base = f"/v2/models/{kind.route}"
        for path in (base, f"{base}/versions/{oip.VERSION}"):
            paths[path] = _get("Model metadata", json_reply("Its tensors.", metadata), 401)
            paths[f"{path}/ready"] = _get("The same as /readyz", healthy, 503)
            paths[f"{path}/infer"] = {"post": infer}
    for operation in (operation for path in paths.values() for operation in path.values()):
        operation["tags"] = ["Open Inference Protocol"]
        for code, reply in operation["responses"].items():
            if code != "200":
                operation["responses"][code] = json_reply(
                    reply["description"], record({"error": TEXT})
                )
    return paths


def _get(summary: str, reply: Json, *errors: int) -> Json:
    return {"get": {"summary": summary, "responses": {"200": reply, **_errors(*errors)}}}


def _errors(*statuses: int) -> Json:
    content = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        str(code): {"description": HTTPStatus(code).phrase, "content": content} for code in statuses
    }


def _operation(kind: type[Operation], service: Service) -> Json:
    runtime, limits = service.runtime, service.settings
    summary, result = _ROUTES[kind]
    options: Json = kind.model_json_schema()["properties"]
    for name, most in (
        ("samples", limits.max_samples),
        ("refine", limits.max_refine),
        ("n", limits.max_rows),
    ):
        if name in options:
            options[name]["maximum"] = most
    reply = json_reply("One entry for each row, in order.", result)
    reply["content"] |= {other.decode(): BINARY for other in reply_types(kind, runtime)[1:]}
    operation = {
        "operationId": kind.route,
        "summary": summary,
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in options.items()
        ],
        "responses": {"200": reply, **_errors(401, 406, 422, 503)},
    }
    if kind.takes is None:
        return {"get": operation}

    # This page needs no key, so with one it must not give away names, labels or likely rows.
    private = limits.api_key is not None
    if kind.takes == "z":
        row, example = array(NUMBER, runtime.latent_dim), [0.0] * runtime.latent_dim
    elif private:
        row, example = {"type": ["array", "object"]}, [0.0] * runtime.schema.width
    else:
        row, example = _row(runtime), example_row(runtime)
    if kind is Impute:
        example[-1] = None
    rows = array(row) | {"minItems": 1, "maxItems": limits.max_rows}
    body = record({kind.takes: rows}, options) | {"additionalProperties": False}
    content = {"application/json": {"schema": body, "example": {kind.takes: [example]}}}
    content["application/x-npy"] = BINARY
    if kind.takes == "x" and runtime.schema.kind == "image":
        content |= {picture.decode(): BINARY for picture in sorted(PICTURE_TYPES)}
    operation["requestBody"] = {"required": True, "content": content}
    operation["responses"] = {"200": reply, **_errors(400, 401, 406, 408, 413, 415, 422, 503)}
    return {"post": operation}


def _row(runtime: Runtime) -> Json:
    schema = runtime.schema
    if isinstance(schema, ImageSchema):
        nested = pixel = NUMBER | {"minimum": 0, "maximum": 1}
        for size in reversed(schema.shape):
            nested = array(nested, size)
        return {"anyOf": [array(pixel, schema.width), nested]}
    cells = {column.name: _cell(column) for column in schema.columns}
    listed = array(CELL, schema.width) | {"prefixItems": list(cells.values())}
    return {"anyOf": [listed, record(cells, {name: {} for name in schema.ignored})]}


def _cell(column: Column) -> Json:
    if column.labels:
        return CELL | {"title": column.name, "examples": list(column.labels[:10])}
    return {
        "title": column.name,
        "type": ["number", "null"],
        "minimum": -FLOAT32_MAX,
        "maximum": FLOAT32_MAX,
    }
