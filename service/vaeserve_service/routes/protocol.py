"""The Open Inference Protocol (KServe V2, REST), with its binary tensor extension.

Each operation appears as a model of its own name, with one input tensor. Requests pass through
the same checks, limits and queue as those to the native routes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

import numpy as np
import orjson

from vaeserve_model.data.notes import Notes
from vaeserve_model.errors import InputError, quote
from vaeserve_model.inference.operations import Decode, Drift, Elbo, Encode, Impute, Operation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_service.errors import NotFound
from vaeserve_service.formats import tensors
from vaeserve_service.formats.options import check_option_count
from vaeserve_service.formats.replies import PIECE_VALUES, Reply
from vaeserve_service.http.endpoint import Endpoint
from vaeserve_service.http.request import Request
from vaeserve_service.http.upload import receive_body
from vaeserve_service.routes import status
from vaeserve_service.routes.inference import LARGEST_INLINE, codec_of
from vaeserve_service.service import Service

KINDS: tuple[type[Operation], ...] = (Encode, Decode, Elbo, Impute)
VERSION = "1"


def endpoints(service: Service) -> Iterator[Endpoint]:
    endpoint: Callable[..., Endpoint] = partial(Endpoint, service, explain=error_reply)
    yield endpoint("GET", "/v2", _server)
    yield endpoint("GET", "/v2/health/live", status.live, needs_key=False)
    yield endpoint("GET", "/v2/health/ready", status.ready, needs_key=False)
    for kind in KINDS:
        for path in (f"/v2/models/{kind.route}", f"/v2/models/{kind.route}/versions/{VERSION}"):
            yield endpoint("GET", path, partial(_metadata, kind))
            yield endpoint("GET", f"{path}/ready", partial(_ready, kind), needs_key=False)
            yield endpoint("POST", f"{path}/infer", partial(_infer, kind))


def error_reply(code: int, detail: str) -> Reply:
    """The protocol has its own form of error, and no 422."""
    return Reply(orjson.dumps({"error": detail}), status=400 if code == 422 else code)


def offers(runtime: Runtime, kind: type[Operation]) -> bool:
    if kind is Drift:
        return runtime.baseline is not None
    return kind is not Impute or "impute" in runtime.sessions


async def _server(request: Request) -> Reply:
    server = {"name": "vaeserve", "version": version("vaeserve")}
    return Reply(orjson.dumps({**server, "extensions": ["binary_tensor_data"]}))


def _require(kind: type[Operation], request: Request) -> None:
    if not offers(request.runtime, kind):
        raise NotFound(f"the model being served cannot {kind.route}")


async def _ready(kind: type[Operation], request: Request) -> Reply:
    _require(kind, request)
    return await status.ready(request)


async def _metadata(kind: type[Operation], request: Request) -> Reply:
    _require(kind, request)
    runtime = request.runtime
    codec = codec_of(kind, runtime)
    taken = {kind.takes or "": np.empty((0, codec.width), codec.dtype)}
    inputs, outputs = (
        [
            tensors.describe(name, array) | {"shape": [-1, *array.shape[1:]]}
            for name, array in side.items()
        ]
        for side in (taken, _default_outputs(kind, runtime))
    )
    metadata = {"name": kind.route, "versions": [VERSION], "platform": "onnxruntime_onnx"}
    return Reply(orjson.dumps(metadata | {"inputs": inputs, "outputs": outputs}))


def _default_outputs(kind: type[Operation], runtime: Runtime) -> Fields:
    fields: Fields
    latent = runtime.latent_dim
    if kind is Encode:
        fields = dict.fromkeys(("mean", "log_var"), np.empty((0, latent), "f4"))
        full = {"scale_tril": np.empty((0, latent, latent), "f4")}
        return fields | full if runtime.posterior == "full" else fields
    if kind is Elbo:
        names = ("elbo", "reconstruction", "kl", "std_error", "log_likelihood")
        fields = dict.fromkeys(names, np.empty(0, "f4"))
        fields |= {"p_value": np.empty(0)} if runtime.manifest.calibration else {}
        return (
            fields | {"anomaly_score": np.empty(0, "f4")}
            if "anomaly" in runtime.sessions
            else fields
        )
    return {"x": runtime.example[:0]}


async def _infer(kind: type[Operation], request: Request) -> Reply:
    _require(kind, request)
    service, body = request.service, await receive_body(request)
    notes = Notes(kind.echoes)
    read = partial(_read, kind, request, body, notes)
    quick = len(body) <= LARGEST_INLINE
    message, rows = read() if quick else await service.codec_thread.run(read, request)
    check_option_count(len(message.parameters))
    options = dict(message.parameters)
    all_binary = options.pop("binary_data_output", False)
    costed = request.costed(kind.parse(options, strict=True))
    fields = await service.scheduler.compute(costed, rows, request)
    service.metrics.note_rows(costed.operation, costed.runtime, rows, notes)

    binary = {out.name: out.parameters.get("binary_data", all_binary) for out in message.outputs}
    if unknown := binary.keys() - fields.keys():
        raise InputError(f"there is no output {quote(min(unknown))}; there are {', '.join(fields)}")
    envelope = {"model_name": kind.route, "model_version": VERSION}
    envelope |= {"id": message.id} if message.id else {}
    binary = binary or dict.fromkeys(fields, all_binary)
    write = partial(tensors.write_reply, envelope, fields, binary)
    small = sum(fields[name].size for name in binary if not binary[name]) <= PIECE_VALUES
    return write() if small else await service.codec_thread.run(write, request)


def _read(
    kind: type[Operation], request: Request, body: bytes, notes: Notes
) -> tuple[tensors.InferenceRequest, Array]:
    message, array = tensors.read_request(body, request.headers.get(tensors.HEADER_LENGTH))
    if (name := message.inputs[0].name) != kind.takes:
        raise InputError(f"the input of {kind.route} is called '{kind.takes}', not {quote(name)}")
    request.service.settings.check_rows(len(array))
    gaps = message.parameters.get("missing") == "nan"
    if gaps:
        del message.parameters["missing"]
    return message, codec_of(kind, request.runtime).from_array(array, gaps, notes)
