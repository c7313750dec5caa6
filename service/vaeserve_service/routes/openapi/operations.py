"""The inference routes, with the served model's own shapes and examples that work on it."""

from typing import Any

from vaeserve_model.data.cells import FLOAT32_MAX
from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.inference.operations import (
    Decode,
    Drift,
    Elbo,
    Encode,
    Impute,
    Operation,
    Sample,
)
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.routes.inference import PICTURE_TYPES, reply_types
from vaeserve_service.routes.openapi.parts import (
    BINARY,
    CELL,
    NUMBER,
    TEXT,
    Json,
    array,
    errors,
    json_reply,
    record,
)
from vaeserve_service.settings import ServiceSettings


def _each(meaning: str, items: Json = NUMBER) -> Json:
    return array(items, description=meaning)


_COLUMNS = {"columns": array(TEXT, description="A table's columns, in the order of each row.")}
_SHIFT = record(
    {
        "shift": NUMBER | {"description": "The share of rows that would have to change bins."},
        "p_value": NUMBER | {"description": "The chance of such a shift, had nothing changed."},
        "drifted": {"type": "boolean"},
        "change": TEXT | {"description": "The largest part of the shift, in words."},
    }
)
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
            },
            {
                "p_value": _each("The share of held-out rows that are at least as unusual."),
                "anomaly_score": _each("How unusual the row is; higher is more so."),
                "std_error": _each("The Monte Carlo error of elbo. Absent for one draw."),
                "per_feature": _each("Each feature's part of reconstruction.", array(NUMBER)),
                "surprise": _each("How unusual each feature's value is.", array(NUMBER)),
                **_COLUMNS,
            },
        ),
    ),
    Impute: (
        "Each row with its missing cells filled",
        record(
            {
                "x": _each(
                    "The rows, with every other cell untouched. With `draws`, a list for each.",
                    {"anyOf": [array(CELL), array(array(CELL))]},
                )
            },
            _COLUMNS,
        ),
    ),
    Drift: (
        "Which columns of these rows have shifted since training",
        record(
            {
                "drifted": _each("Their names, the most shifted first.", TEXT),
                "rows": {"type": "integer"},
                "columns": {"type": "object", "additionalProperties": _SHIFT},
                "overall": _SHIFT | {"description": "Of the rows' p_value."},
            }
        ),
    ),
}


def operation_path(kind: type[Operation], runtime: Runtime, limits: ServiceSettings) -> Json:
    summary, result = _ROUTES[kind]
    options: Json = kind.model_json_schema()["properties"]
    if not runtime.windows:
        options.pop("context", None)
    for name in options.keys() & {"draws", "samples"}:
        del options[name]["default"]  # a form would send the word null
    for name, most in (
        ("samples", limits.max_samples),
        ("refine", limits.max_refine),
        ("n", limits.max_rows),
    ):
        if name in options:
            options[name]["maximum"] = most
    reply = json_reply(summary if kind is Drift else "One entry for each row, in order.", result)
    reply["content"] |= {
        other.decode(): BINARY for other in reply_types(kind, runtime.schema.kind)[1:]
    }
    operation = {
        "operationId": kind.route,
        "summary": summary,
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in options.items()
        ],
        "responses": {"200": reply, **errors(401, 406, 422, 503)},
    }
    # This page needs no key, so with one it must not give away names, labels or likely rows.
    private = limits.api_key is not None
    if kind.takes is None:
        return {"get": operation, "post": _sample_given(operation, options, runtime, private)}

    example: list[Any]
    if kind.takes == "z":
        row, example = array(NUMBER, runtime.latent_dim), [0.0] * runtime.latent_dim
    elif private:
        blank = None if runtime.schema.has_gaps else 0
        row, example = {"type": ["array", "object"]}, [blank] * runtime.schema.width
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
    operation["responses"] = {"200": reply, **errors(400, 401, 406, 408, 413, 415, 422, 503)}
    return {"post": operation}


def _sample_given(plain: Json, options: Json, runtime: Runtime, private: bool) -> Json:
    given = {"type": "object", "additionalProperties": CELL, "description": "Cells, by column."}
    body = record({}, {"given": given, **options}) | {"additionalProperties": False}
    conditions = runtime.rows.names and runtime.manifest.format_version > 1 and not private
    example = (
        {"given": {runtime.rows.names[0]: example_row(runtime)[0]}} if conditions else {"n": 1}
    )
    return plain | {
        "operationId": "sample_given",
        "summary": "New rows that have the given cells, with other cells that go with them",
        "requestBody": {"content": {"application/json": {"schema": body, "example": example}}},
        "responses": plain["responses"] | errors(400, 408, 413),
    }


def example_row(runtime: Runtime) -> list[Any]:
    """One of the model's own samples, never a user's row."""
    row = runtime.example[:1].astype(float)
    if runtime.rows.names:
        return runtime.rows.to_objects(runtime.rows.tidy(row))[0].tolist()  # type: ignore[no-any-return]
    return [round(pixel, 2) or 0 for pixel in row[0].tolist()]


def _row(runtime: Runtime) -> Json:
    schema = runtime.schema
    if isinstance(schema, ImageSchema):
        nested = pixel = NUMBER | {"minimum": 0, "maximum": 1}
        for size in reversed(schema.shape):
            nested = array(nested, size)
        return {"anyOf": [array(pixel, schema.width), nested]}
    cells = {column.name: _cell(column) for column in schema.columns}
    listed = array(CELL, schema.width) | {"prefixItems": list(cells.values())}
    optional: Json = {name: {} for name in schema.ignored}
    optional |= {c.name: cells.pop(c.name) for c in schema.columns if c.calendar}
    return {"anyOf": [listed, record(cells, optional)]}


def _cell(column: Column) -> Json:
    if column.calendar:
        return {"title": column.name, "type": ["string", "null"], "description": "A date."}
    if column.labels:
        return CELL | {"title": column.name, "examples": list(column.labels[:10])}
    return {
        "title": column.name,
        "type": ["number", "null"],
        "minimum": -FLOAT32_MAX,
        "maximum": FLOAT32_MAX,
    }
