"""The one handler behind the route of every operation."""

from functools import lru_cache, partial
from typing import Any

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.npy import read_npy
from vaeserve_model.data.rows import Numbers
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import decode_picture, decoded_bytes, draw_grid
from vaeserve_model.operations import AnyOperation, Impute, Sample, SampleGiven
from vaeserve_model.operations.limits import Limits
from vaeserve_model.operations.result import by_column
from vaeserve_model.types import Array
from vaeserve_service.errors import NotAcceptable, Unparseable, UnsupportedType
from vaeserve_service.formats import replies
from vaeserve_service.formats.json_bodies import (
    LARGEST_WHOLE,
    Body,
    load_json,
    read_json,
    read_plain,
)
from vaeserve_service.formats.options import (
    check_option_count,
    operation_of,
    query_options,
    with_options,
)
from vaeserve_service.formats.replies import JSON, NPY, NPZ, PNG, Reply
from vaeserve_service.http.request import Request
from vaeserve_service.http.upload import receive_body

# `curl -d` labels whatever it sends as a form, and `fetch` labels it as plain text.
JSON_TYPES = frozenset({JSON, b"application/x-www-form-urlencoded", b"text/plain", b""})
LARGEST_INLINE = 2**15  # bytes of JSON that may be read cell by cell on the event loop


async def infer(kind: type[AnyOperation], request: Request) -> Reply:
    service, loaded, headers = request.service, request.require_loaded(), request.headers
    runtime, schema = loaded.runtime, loaded.runtime.schema
    wanted = reply_type(kind, schema.picture_types, headers.get(b"accept", b""))
    notes = Notes(kind.echoes)
    if name := kind.takes:
        operation = operation_of(kind, request.scope["query_string"])
        if not kind.is_offered(runtime):  # which matters more than any fault in the body
            operation.check(runtime)
        given = body_type(name, schema.picture_types, headers.get(b"content-type", b""))
        body, codec = await receive_body(request), kind.codec(runtime)
        may_be_plain = given == JSON and len(body) <= LARGEST_WHOLE
        plain = read_plain(body, name, codec, notes) if may_be_plain else None
        rows, options = plain or await read_rows(
            request, body, given, name, codec, notes, service.settings
        )
        del body  # it may be large, and the wait in the queue long
        if options:
            operation = with_options(operation, options)
        rows = await with_absent_steps(request, operation, rows, notes)
        extras: dict[str, Any] = {}
    else:
        notes.echo = True
        operation, rows = await _read_sample(request, notes)
        extras = {"seed": operation.seed}
    costed = loaded.costed(operation)
    fields = await service.scheduler.compute(costed, rows, request)
    if notes.unseen:
        service.metrics.note_unseen(costed.model, notes)

    if costed.unanswered:
        notes.skip(costed.unanswered)
    if notes.labels:
        fields = operation.worded(fields, notes)
    values = len(rows) * costed.reply_values
    if wanted == NPZ:
        return replies.as_npz(fields, extras, values)
    if kind.summarises:
        return await service.codec.run(
            lambda: replies.as_summary(operation.result(runtime, fields, notes)), request
        )
    if wanted == PNG and isinstance(schema, PictureKind):
        grid = await service.codec.run(lambda: draw_grid(fields["x"], schema), request)
        return Reply(grid, PNG, headers=[(b"x-seed", b"%d" % seed) for seed in extras.values()])
    whole = operation.whole_rows(runtime)
    if schema.names and not by_column(kind.gives).isdisjoint(fields):
        extras["columns"] = whole.names if whole else schema.names
    return replies.as_json(fields, extras, values, runtime.rows, notes, whole)


def reply_types(kind: type[AnyOperation], picture_types: tuple[bytes, ...]) -> tuple[bytes, ...]:
    return (JSON, NPZ, PNG) if kind.makes_rows and PNG in picture_types else (JSON, NPZ)


async def with_absent_steps(
    request: Request, operation: AnyOperation, rows: Array, notes: Notes
) -> Array:
    """Rows that `fill_times` adds count towards every limit, as if they had been sent."""
    if not (isinstance(operation, Impute) and operation.fill_times):
        return rows
    limits, runtime = request.service.settings, request.runtime
    limits.check_rows(len(rows))
    most = min(limits.max_rows, limits.max_reply_values // runtime.schema.width)
    restore = partial(operation.restored, runtime, rows, notes, max(most, len(rows)))
    return (await request.service.codec.run(restore, request)).rows


async def _read_sample(request: Request, notes: Notes) -> tuple[Sample, Array]:
    """A POST may have `given` in its JSON body, and options beside it."""
    body = await receive_body(request) if request.scope["method"] == "POST" else b""
    if len(body) > LARGEST_WHOLE:
        raise InputError(f"the body is past the limit of {LARGEST_WHOLE:,} bytes for one condition")
    options = load_json(body) if body else {}
    if type(options) is not dict:
        raise InputError('expected a JSON object, such as {"given": {"age": 40}, "n": 10}')
    check_option_count(len(options))
    given = options.pop("given", None)
    kind = Sample if given in (None, {}) else SampleGiven
    sample = with_options(kind.parse(query_options(request.scope["query_string"])), options)
    request.service.settings.check_rows(sample.n)
    if not isinstance(sample, SampleGiven):
        return sample, sample.blank_rows()
    request.costed(sample).charge(sample.blank_rows())
    return sample, sample.rows_given(request.runtime, given, notes)


async def read_rows(
    request: Request,
    body: bytes,
    given: bytes,
    name: str,
    codec: Numbers,
    notes: Notes,
    limits: Limits,
) -> Body:
    """A body that could hold up the event loop is read in a thread."""
    service, schema = request.service, request.runtime.schema
    if given in schema.picture_types and isinstance(schema, PictureKind):
        return await _read_picture(request, body, codec, schema), {}
    if given == JSON:
        read = partial(read_json, body, name, codec, limits, notes)
    else:
        gaps = b"missing=nan" in request.headers[b"content-type"].lower().replace(b'"', b"")
        read = partial(_read_array, body, gaps, codec, limits, notes)
    is_quick = len(body) <= (LARGEST_INLINE if given == JSON else LARGEST_WHOLE)
    # The size of a body says little of what it costs to find every fault in it.
    return read() if is_quick and not notes.findings else await service.codec.run(read, request)


def _read_array(body: bytes, gaps: bool, codec: Numbers, limits: Limits, notes: Notes) -> Body:
    try:
        array = read_npy(body)
    except ValueError as error:
        raise Unparseable(f"the body is not a NumPy array: {error}") from None
    limits.check_rows(len(array) if array.ndim > 1 else 1)
    return codec.from_array(array, gaps, notes), {}


async def _read_picture(
    request: Request, body: bytes, codec: Numbers, schema: PictureKind
) -> Array:
    run = request.service.codec.run  # even a header may be slow to read, if it has many parts
    request.memory.hold(len(body) + await run(lambda: decoded_bytes(body, schema), request))
    rows = await run(lambda: codec.from_array(decode_picture(body, schema)[None]), request)
    request.memory.hold(len(body))
    return rows


@lru_cache(maxsize=256)
def body_type(name: str, picture_types: tuple[bytes, ...], content_type: bytes) -> bytes:
    given = content_type.lower().partition(b";")[0].strip()
    others = (NPY, *picture_types) if name == "x" else (NPY,)
    if given in JSON_TYPES:
        return JSON
    if given in others:
        return given
    offered = b", ".join((JSON, *others)).decode()
    raise UnsupportedType(f"Content-Type is {quote(given.decode('latin-1'))}; send {offered}")


@lru_cache(maxsize=256)
def reply_type(kind: type[AnyOperation], picture_types: tuple[bytes, ...], accept: bytes) -> bytes:
    offered = reply_types(kind, picture_types)
    wanted = replies.preferred(accept, offered)
    if wanted is None:
        raise NotAcceptable(f"this route gives {b' or '.join(offered).decode()}; change `Accept`")
    return wanted
