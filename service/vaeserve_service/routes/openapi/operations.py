"""The inference routes, with the served model's own shapes and examples that work on it."""

import inspect
from typing import Any

from vaeserve_model.operations import AnyOperation, SampleGiven
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Json
from vaeserve_service.routes.inference import reply_types
from vaeserve_service.routes.openapi.parts import (
    BINARY,
    CELL,
    NUMBER,
    array,
    errors,
    json_reply,
    record,
    reference,
)
from vaeserve_service.settings import ServiceSettings

MOST_EXAMPLE_PIXELS = 4096


def operation_path(kind: type[AnyOperation], runtime: Runtime, limits: ServiceSettings) -> Json:
    schema, options = runtime.schema, _options(kind, runtime, limits)
    meaning = _summary(kind) if kind.summarises else "One entry for each row, in order."
    reply = json_reply(meaning, reference(kind.gives.__name__))
    reply["content"] |= {
        own.decode(): BINARY for own in reply_types(kind, schema.picture_types)[1:]
    }
    operation = {
        "operationId": kind.route,
        "summary": _summary(kind),
        "parameters": [
            {"name": name, "in": "query", "description": own["description"], "schema": own}
            for name, own in options.items()
        ],
        "responses": {"200": reply, **errors(401, 406, 422, 503)},
    }
    # This page needs no key, so with one it must not give away names, labels or likely rows.
    private = limits.api_key is not None
    if kind.takes is None:
        return {"get": operation, "post": _sample_given(operation, options, runtime, private)}

    example: list[Any] | None
    if kind.takes == "z":
        row, example = array(NUMBER, runtime.latent_dim), [0.0] * runtime.latent_dim
    elif is_too_long(runtime):
        row, example = {"type": "array"} if private else schema.json_schema(), None
    elif private:
        row, example = (
            {"type": ["array", "object"]},
            [None if schema.allows_gaps else 0] * schema.width,
        )
    else:
        row, example = schema.json_schema(), example_row(runtime)
    if example and Capability.GAPS in kind.requires:
        example[-1] = None
    rows = array(row) | {"minItems": 1, "maxItems": limits.max_rows}
    body = record({kind.takes: rows}, options) | {"additionalProperties": False}
    content = {"application/json": {"schema": body, "example": {kind.takes: [example]}}}
    content["application/x-npy"] = BINARY
    if kind.takes == "x":
        content |= {picture.decode(): BINARY for picture in schema.picture_types}
    if example is None:  # /docs starts with the first type, which is then a picture to upload
        del content["application/json"]["example"]
        content = dict(reversed(content.items()))
    operation["requestBody"] = {"required": True, "content": content}
    operation["responses"] = {"200": reply, **errors(400, 401, 406, 408, 413, 415, 422, 503)}
    return {"post": operation}


def is_too_long(runtime: Runtime) -> bool:
    """Whether a picture's pixels are too many for a page to show as an example."""
    return bool(runtime.schema.picture_types) and runtime.schema.width > MOST_EXAMPLE_PIXELS


def example_row(runtime: Runtime) -> list[Any]:
    """One of the model's own samples, never a user's row."""
    return runtime.schema.example_record(runtime.example[0])


def _summary(kind: type[AnyOperation]) -> str:
    return (inspect.getdoc(kind) or "").partition("\n")[0].removesuffix(".")


def _options(kind: type[AnyOperation], runtime: Runtime, limits: ServiceSettings) -> Json:
    options = {
        name: option
        for name, option in kind.model_json_schema()["properties"].items()
        # Every model takes gaps=false, and clients that were generated from this page may send it.
        if name == "gaps" or runtime.capabilities.issuperset(kind.needs(name))
    }
    most = {"samples": limits.max_samples, "refine": limits.max_refine, "n": limits.max_rows}
    for name, option in options.items():
        if option.get("default", "") is None:
            del option["default"]  # a form would send the word null
        if name in most:
            option["maximum"] = most[name]
    return options


def _sample_given(plain: Json, options: Json, runtime: Runtime, private: bool) -> Json:
    given = {"type": "object", "additionalProperties": CELL, "description": "Cells, by column."}
    body = record({}, {"given": given, **options}) | {"additionalProperties": False}
    example: Json = {"n": 1}
    if SampleGiven.is_offered(runtime) and not private:
        example = {"given": {runtime.schema.names[0]: example_row(runtime)[0]}}
    return plain | {
        "operationId": "sample_given",
        "summary": _summary(SampleGiven),
        "requestBody": {"content": {"application/json": {"schema": body, "example": example}}},
        "responses": plain["responses"] | errors(400, 408, 413),
    }
