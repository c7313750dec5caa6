"""The Open Inference Protocol (KServe V2, REST), with its binary tensor extension.

Each operation appears as a model of its own name, with one input tensor. Requests pass through
the same checks, limits and queue as those to the native routes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

import numpy as np
import orjson

from vaeserve_model.errors import InputError, quote
from vaeserve_model.inference.operations import Decode, Elbo, Encode, Impute, Operation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_service.formats import tensors
from vaeserve_service.formats.json_bodies import check_option_count
from vaeserve_service.formats.replies import PIECE_VALUES
from vaeserve_service.http.endpoint import Endpoint
from vaeserve_service.http.problems import NotFound
from vaeserve_service.http.request import Exchange, Reply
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
    return kind is not Impute or "impute" in runtime.sessions


async def _server(exchange: Exchange) -> Reply:
    server = {"name": "vaeserve", "version": version("vaeserve")}
    return Reply(orjson.dumps({**server, "extensions": ["binary_tensor_data"]}))


def _require(kind: type[Operation], exchange: Exchange) -> None:
    if not offers(exchange.runtime, kind):
        raise NotFound(f"the model being served cannot {kind.route}")


async def _ready(kind: type[Operation], exchange: Exchange) -> Reply:
    _require(kind, exchange)
    return await status.ready(exchange)


async def _metadata(kind: type[Operation], exchange: Exchange) -> Reply:
    _require(kind, exchange)
    runtime = exchange.runtime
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
        return fields | {"p_value": np.empty(0)} if runtime.manifest.calibration else fields
    return {"x": runtime.example[:0]}


async def _infer(kind: type[Operation], exchange: Exchange) -> Reply:
    _require(kind, exchange)
    body = await exchange.body()
    read = partial(_read, kind, exchange, body)
    request, rows = read() if len(body) <= LARGEST_INLINE else await exchange.in_thread(read)
    check_option_count(len(request.parameters))
    options = dict(request.parameters)
    all_binary = options.pop("binary_data_output", False)
    fields = await exchange.run(exchange.plan(kind.parse(options, strict=True)), rows)

    binary = {out.name: out.parameters.get("binary_data", all_binary) for out in request.outputs}
    if unknown := binary.keys() - fields.keys():
        raise InputError(f"there is no output {quote(min(unknown))}; there are {', '.join(fields)}")
    envelope = {"model_name": kind.route, "model_version": VERSION}
    envelope |= {"id": request.id} if request.id else {}
    binary = binary or dict.fromkeys(fields, all_binary)
    write = partial(tensors.write_reply, envelope, fields, binary)
    small = sum(fields[name].size for name in binary if not binary[name]) <= PIECE_VALUES
    return write() if small else await exchange.in_thread(write)


def _read(
    kind: type[Operation], exchange: Exchange, body: bytes
) -> tuple[tensors.InferenceRequest, Array]:
    request, array = tensors.read_request(body, exchange.headers.get(tensors.HEADER_LENGTH))
    if (name := request.inputs[0].name) != kind.takes:
        raise InputError(f"the input of {kind.route} is called '{kind.takes}', not {quote(name)}")
    exchange.service.settings.check_rows(len(array))
    gaps = request.parameters.get("missing") == "nan"
    if gaps:
        del request.parameters["missing"]
    return request, codec_of(kind, exchange.runtime).from_array(array, gaps)
