"""The Open Inference Protocol (KServe V2, REST), with its binary tensor extension.

Each operation appears as a model of its own name, with one input tensor. Requests pass through
the same checks, limits and queue as those to the native routes.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations import Decode, Elbo, Encode, Impute, Operation
from vaeserve_model.runtime import Runtime
from vaeserve_model.schema import Array
from vaeserve_model.sessions import Fields
from vaeserve_service import status
from vaeserve_service.endpoint import Endpoint
from vaeserve_service.exchange import Exchange, Reply
from vaeserve_service.inference import LARGEST_INLINE, codec_of
from vaeserve_service.json_bodies import LARGEST_WHOLE, load_json
from vaeserve_service.problems import TooLarge, Unparseable, UnsupportedType
from vaeserve_service.replies import PIECE_VALUES
from vaeserve_service.service import Service

KINDS: tuple[type[Operation], ...] = (Encode, Decode, Elbo, Impute)
VERSION = "1"
HEADER_LENGTH = b"inference-header-content-length"
LARGEST_JSON = 2 * LARGEST_WHOLE  # it is parsed whole, which holds up every other request
DATATYPES = {
    "FP16": "<f2", "FP32": "<f4", "FP64": "<f8", "BOOL": "?",
    "INT8": "i1", "INT16": "<i2", "INT32": "<i4", "INT64": "<i8",
    "UINT8": "u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8",
}  # fmt: skip


class Tensor(BaseModel):
    name: str
    parameters: dict[str, Any] = Field(default_factory=dict)


class Input(Tensor):
    shape: list[NonNegativeInt] = Field(min_length=2, max_length=4)
    datatype: str
    data: list[Any] | None = None


class InferenceRequest(BaseModel):
    id: str | None = Field(None, max_length=1024)
    parameters: dict[str, Any] = Field(default_factory=dict, description="The route's options.")
    inputs: list[Input] = Field(min_length=1, max_length=1)
    outputs: list[Tensor] = Field(default_factory=list, max_length=32)


def endpoints(service: Service) -> Iterator[Endpoint]:
    endpoint: Callable[..., Endpoint] = partial(Endpoint, service, explain=error_reply)
    yield endpoint("GET", "/v2", _server)
    yield endpoint("GET", "/v2/health/live", status.live, needs_key=False)
    yield endpoint("GET", "/v2/health/ready", status.ready, needs_key=False)
    for kind in KINDS:
        for path in (f"/v2/models/{kind.route}", f"/v2/models/{kind.route}/versions/{VERSION}"):
            yield endpoint("GET", path, partial(_metadata, kind))
            yield endpoint("GET", f"{path}/ready", status.ready, needs_key=False)
            yield endpoint("POST", f"{path}/infer", partial(_infer, kind))


def error_reply(code: int, detail: str) -> Reply:
    """The protocol has its own form of error, and no 422."""
    return Reply(orjson.dumps({"error": detail}), status=400 if code == 422 else code)


async def _server(exchange: Exchange) -> Reply:
    return Reply(
        orjson.dumps(
            {
                "name": "vaeserve",
                "version": version("vaeserve"),
                "extensions": ["binary_tensor_data"],
            }
        )
    )


async def _metadata(kind: type[Operation], exchange: Exchange) -> Reply:
    runtime = exchange.runtime
    codec = codec_of(kind, runtime)
    taken = {kind.takes or "": np.empty((0, codec.width), codec.dtype)}
    inputs, outputs = (
        [_describe(name, array) | {"shape": [-1, *array.shape[1:]]} for name, array in side.items()]
        for side in (taken, _default_outputs(kind, runtime))
    )
    metadata = {"name": kind.route, "versions": [VERSION], "platform": "onnxruntime_onnx"}
    return Reply(orjson.dumps(metadata | {"inputs": inputs, "outputs": outputs}))


def _default_outputs(kind: type[Operation], runtime: Runtime) -> Fields:
    latent = runtime.latent_dim
    if kind is Encode:
        full = (
            {"scale_tril": np.empty((0, latent, latent), "f4")}
            if runtime.posterior == "full"
            else {}
        )
        return dict.fromkeys(("mean", "log_var"), np.empty((0, latent), "f4")) | full
    if kind is Elbo:
        names = ("elbo", "reconstruction", "kl", "std_error", "log_likelihood")
        return dict.fromkeys(names, np.empty(0, "f4")) | {"p_value": np.empty(0)}
    return {"x": runtime.example[:0]}


async def _infer(kind: type[Operation], exchange: Exchange) -> Reply:
    if b"content-encoding" in exchange.headers:
        raise UnsupportedType("a compressed body is not read; send it without Content-Encoding")
    body = await exchange.body()
    read = partial(_read, kind, exchange, body)
    request, rows = read() if len(body) <= LARGEST_INLINE else await exchange.in_thread(read)
    options = dict(request.parameters)
    all_binary = options.pop("binary_data_output", False)
    operation = kind.parse(options, strict=True)
    fields = await exchange.run(operation, rows)

    binary = {out.name: out.parameters.get("binary_data", all_binary) for out in request.outputs}
    if unknown := binary.keys() - fields.keys():
        raise InputError(f"there is no output {quote(min(unknown))}; there are {', '.join(fields)}")
    write = partial(_write, kind, request, fields, binary or dict.fromkeys(fields, all_binary))
    small = sum(array.size for array in fields.values()) <= PIECE_VALUES
    return write() if small else await exchange.in_thread(write)


def _read(kind: type[Operation], exchange: Exchange, body: bytes) -> tuple[InferenceRequest, Array]:
    claimed = exchange.headers.get(HEADER_LENGTH, b"%d" % len(body))
    if not claimed.isdigit() or len(claimed) > 12 or (length := int(claimed)) > len(body):
        raise Unparseable("Inference-Header-Content-Length is not a length within the body")
    if length > LARGEST_JSON:
        raise TooLarge(f"the JSON is over {LARGEST_JSON:,} bytes; send the tensor as binary data")
    try:
        request = InferenceRequest.model_validate(load_json(body[:length]), strict=False)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, error['loc'])) or 'the body'}: {error['msg']}"
        ) from None
    tensor, codec = request.inputs[0], codec_of(kind, exchange.runtime)
    if tensor.name != kind.takes:
        raise InputError(
            f"the input of {kind.route} is called '{kind.takes}', not {quote(tensor.name)}"
        )
    if tensor.datatype not in DATATYPES:
        raise InputError(
            f"the datatype is one of {', '.join(DATATYPES)}; a label goes as its index"
        )
    exchange.service.settings.check_rows(tensor.shape[0])
    values = _values(tensor, memoryview(body)[length:])
    if not values.size or values.size != math.prod(tensor.shape):
        raise InputError(f"the tensor holds {values.size} values, which does not fit its shape")
    gaps = request.parameters.pop("missing", None) == "nan"
    return request, codec.from_array(values.reshape(tensor.shape), gaps)


def _values(tensor: Input, attached: memoryview) -> Array:
    dtype = np.dtype(DATATYPES[tensor.datatype])
    if tensor.data is None:
        if (
            tensor.parameters.get("binary_data_size") != len(attached)
            or len(attached) % dtype.itemsize
        ):
            raise InputError("the input has no `data`, and `binary_data_size` is not what follows")
        return np.frombuffer(attached, dtype)
    data = tensor.data
    while data and all(type(inner) is list and len(inner) == len(data[0]) for inner in data):
        data = [value for inner in data for value in inner]
    allowed = {"f": {int, float}, "b": {bool}}.get(dtype.kind, {int})
    if set(map(type, data)) <= allowed:
        try:
            return np.array(data, np.float64 if dtype.kind == "f" else dtype)
        except OverflowError:
            pass
    raise InputError(f"`data` must be a flat or evenly nested list of {tensor.datatype} values")


def _write(
    kind: type[Operation], request: InferenceRequest, fields: Fields, binary: dict[str, Any]
) -> Reply:
    outputs, attached = [], []
    for name, as_binary in binary.items():
        array, output = fields[name], _describe(name, fields[name])
        if as_binary:
            attached.append(array.tobytes())
            output["parameters"] = {"binary_data_size": array.nbytes}
        elif array.size > LARGEST_JSON // 8:
            raise InputError(f"the output {quote(name)} is too large for JSON; ask for binary data")
        else:
            output["data"] = array.ravel()
        outputs.append(output)
    reply = {"model_name": kind.route, "model_version": VERSION, "outputs": outputs}
    header = orjson.dumps(
        reply | ({"id": request.id} if request.id else {}), option=orjson.OPT_SERIALIZE_NUMPY
    )
    if not attached:
        return Reply(header)
    return Reply(
        b"".join([header, *attached]),
        b"application/octet-stream",
        headers=[(HEADER_LENGTH, b"%d" % len(header))],
    )


def _describe(name: str, array: Array) -> dict[str, Any]:
    return {"name": name, "datatype": f"FP{8 * array.itemsize}", "shape": array.shape}
