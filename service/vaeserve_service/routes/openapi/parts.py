"""The small pieces that an OpenAPI description is built from."""

from http import HTTPStatus

from vaeserve_model.types import Json
from vaeserve_service.http.problems import PROBLEM_JSON

NUMBER: Json = {"type": "number"}
TEXT: Json = {"type": "string"}
CELL: Json = {"type": ["number", "string", "boolean", "null"]}
BINARY: Json = {"schema": {"type": "string", "format": "binary"}}


def array(items: Json, size: int | None = None) -> Json:
    sized = {"minItems": size, "maxItems": size} if size else {}
    return {"type": "array", "items": items, **sized}


def record(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def json_reply(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


HEALTHY = json_reply("It is.", record({"status": TEXT}))


def get_route(summary: str, reply: Json, *statuses: int) -> Json:
    return {"get": {"summary": summary, "responses": {"200": reply, **errors(*statuses)}}}


def errors(*statuses: int) -> Json:
    content = {PROBLEM_JSON: {"schema": reference("Problem")}}
    return {
        str(code): {"description": HTTPStatus(code).phrase, "content": content} for code in statuses
    }
