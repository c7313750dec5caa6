"""The Open Inference Protocol (KServe V2, REST), with its binary tensor extension.

Each model appears under its name and, below its own path, each operation as a model.
Requests pass through the same checks, limits and queue as those to the native routes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

import numpy as np
import orjson

from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations import OPERATIONS, AnyOperation, Elbo
from vaeserve_model.operations.result import outputs_of
from vaeserve_model.types import Array
from vaeserve_service.errors import NotFound
from vaeserve_service.formats import tensors
from vaeserve_service.formats.options import check_option_count
from vaeserve_service.formats.replies import PIECE_VALUES, Reply
from vaeserve_service.http.endpoint import Endpoint
from vaeserve_service.http.request import Request
from vaeserve_service.http.upload import receive_body
from vaeserve_service.routes import status
from vaeserve_service.routes.inference import LARGEST_INLINE, with_absent_steps
from vaeserve_service.served import Served
from vaeserve_service.service import Service

# Where a route has None for this, each request chooses its operation.
OperationType = type[AnyOperation]

# The protocol takes one tensor of rows, and gives tensors with an entry for each row.
SERVED = tuple(kind for kind in OPERATIONS if kind.takes and not kind.summarises)
VERSION = "1"
# Parameters that Triton's and MLServer's clients add, which are taken and not used.
UNUSED = ("timeout", "priority", "content_type", "headers")


def endpoints(service: Service, model: Served | None) -> Iterator[Endpoint]:
    endpoint: Callable[..., Endpoint] = partial(Endpoint, service, model, explain=error_reply)
    yield endpoint("GET", "/v2", _server)
    yield endpoint("GET", "/v2/health/live", _live, needs_key=False)
    yield endpoint("GET", "/v2/health/ready", _ready, needs_key=False)
    for kind in SERVED:
        yield from _as_model(endpoint, kind.route, kind)


def by_name(service: Service, model: Served) -> Iterator[tuple[str, Endpoint]]:
    """A model under its own name, where each request chooses the operation."""
    for endpoint in _as_model(partial(Endpoint, service, model, explain=error_reply), "NAME", None):
        yield endpoint.path.replace("NAME", model.name), endpoint


def _as_model(
    endpoint: Callable[..., Endpoint], name: str, kind: OperationType | None
) -> Iterator[Endpoint]:
    for path in (f"/v2/models/{name}", f"/v2/models/{name}/versions/{VERSION}"):
        yield endpoint("GET", path, partial(_metadata, kind))
        yield endpoint("GET", f"{path}/ready", partial(_model_ready, kind), needs_key=False)
        yield endpoint("POST", f"{path}/infer", partial(_infer, kind))


def error_reply(code: int, detail: str) -> Reply:
    """The protocol has its own form of error, and no 422."""
    return Reply(orjson.dumps({"error": detail}), status=400 if code == 422 else code)


async def _server(request: Request) -> Reply:
    server = {"name": "vaeserve", "version": version("vaeserve")}
    return Reply(orjson.dumps({**server, "extensions": ["binary_tensor_data"]}))


def _require(kind: OperationType, request: Request) -> None:
    if not kind.is_offered(request.runtime):
        raise NotFound(f"the model being served cannot {kind.route}")


def _name(kind: OperationType | None, request: Request) -> str:
    if kind:
        return kind.route
    return request.model.name if request.model else ""


async def _live(request: Request) -> Reply:
    return Reply(orjson.dumps(status.liveness(request) | {"live": True}))


async def _ready(request: Request) -> Reply:
    """Unlike /readyz, it speaks for all the models, and the protocol's "no" is a 4xx status."""
    readiness = status.readiness(request)
    if readiness.get("not_served"):
        return error_reply(400, "not every model is served; GET /models says why")
    return Reply(orjson.dumps(readiness | {"ready": True}))


async def _model_ready(kind: OperationType | None, request: Request) -> Reply:
    _require(kind or Elbo, request)
    named = {"name": _name(kind, request), "ready": True}
    return Reply(orjson.dumps(status.readiness(request) | named))


async def _metadata(fixed: OperationType | None, request: Request) -> Reply:
    kind, runtime = fixed or Elbo, request.runtime
    _require(kind, request)
    codec = kind.codec(runtime)
    taken = {kind.takes or "": np.empty((0, codec.width), codec.dtype)}
    inputs, outputs = (
        [
            tensors.describe(name, array) | {"shape": [-1, *array.shape[1:]]}
            for name, array in side.items()
        ]
        for side in (taken, kind().outputs(runtime))
    )
    metadata = {
        "name": _name(fixed, request),
        "versions": [VERSION],
        "platform": "onnxruntime_onnx",
    }
    return Reply(orjson.dumps(metadata | {"inputs": inputs, "outputs": outputs}))


async def _infer(fixed: OperationType | None, request: Request) -> Reply:
    _require(fixed or Elbo, request)
    service, body, notes = request.service, await receive_body(request), Notes()
    read = partial(_read, fixed, request, body, notes)
    quick = len(body) <= LARGEST_INLINE
    kind, message, rows = read() if quick else await service.codec.run(read, request)
    check_option_count(len(message.parameters))
    options = {k: v for k, v in message.parameters.items() if k not in UNUSED}
    all_binary = options.pop("binary_data_output", False)
    costed = request.costed(kind.parse(options, strict=True))
    rows = await with_absent_steps(request, costed.operation, rows, notes)
    fields = await service.scheduler.compute(costed, rows, request)
    service.metrics.note_unseen(costed.model, notes)

    wanted = message.outputs or ()
    binary = {output.name: output.parameters.get("binary_data", all_binary) for output in wanted}
    if unknown := binary.keys() - fields.keys():
        raise InputError(f"there is no output {quote(min(unknown))}; there are {', '.join(fields)}")
    envelope = {"model_name": _name(fixed, request), "model_version": VERSION}
    envelope |= {"id": message.id} if message.id else {}
    binary = binary or dict.fromkeys(fields, all_binary)
    write = partial(tensors.write_reply, envelope, fields, binary)
    small = sum(fields[name].size for name in binary if not binary[name]) <= PIECE_VALUES
    return write() if small else await service.codec.run(write, request)


def _read(
    fixed: OperationType | None, request: Request, body: bytes, notes: Notes
) -> tuple[OperationType, tensors.InferenceRequest, Array]:
    message, array = tensors.read_request(body, request.headers.get(tensors.HEADER_LENGTH))
    kind = fixed or _chosen(message)
    notes.echo = kind.echoes
    if (name := message.inputs[0].name) != kind.takes:
        raise InputError(f"the input of {kind.route} is called '{kind.takes}', not {quote(name)}")
    request.service.settings.check_rows(len(array))
    gaps = message.parameters.get("missing") == "nan"
    if gaps:
        del message.parameters["missing"]
    return kind, message, kind.codec(request.runtime).from_array(array, gaps, notes)


def _chosen(message: tensors.InferenceRequest) -> OperationType:
    """By the parameter `operation`, or else by the names of the tensors."""
    if (asked := message.parameters.pop("operation", None)) is not None:
        if kind := next((kind for kind in SERVED if kind.route == asked), None):
            return kind
        routes = ", ".join(kind.route for kind in SERVED)
        raise InputError(f"`operation` is one of {routes}, not {quote(asked)}")
    wanted = {output.name for output in message.outputs or ()}
    able = [kind for kind in SERVED if kind.takes == message.inputs[0].name]
    named = (kind for kind in able if wanted & outputs_of(kind.gives).keys())
    return next(named, able[0] if len(able) == 1 else Elbo)
