"""Tensors as the Open Inference Protocol frames them: JSON, followed by any binary data."""

import math
from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, field_validator

from vaeserve_model.data.npy import PIECE, view_of
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array, Fields
from vaeserve_service.errors import TooLarge, Unparseable
from vaeserve_service.formats.json_bodies import LARGEST_WHOLE, load_json
from vaeserve_service.formats.replies import Reply, dumps

HEADER_LENGTH = b"inference-header-content-length"
BINARY = b"application/octet-stream"
LARGEST_JSON = 2 * LARGEST_WHOLE  # it is parsed whole, which holds up every other request
DATATYPES = {
    "FP16": "<f2", "FP32": "<f4", "FP64": "<f8", "BOOL": "?",
    "INT8": "i1", "INT16": "<i2", "INT32": "<i4", "INT64": "<i8",
    "UINT8": "u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8",
}  # fmt: skip
_NAMES = {np.dtype(code): name for name, code in DATATYPES.items()}
_JSON_TYPES: dict[str, set[type]] = {
    "f": {int, float, NoneType},  # JSON has no NaN, so clients write null for it
    "b": {bool},
    "i": {int},
    "u": {int},
}


class WithParameters(BaseModel):
    parameters: dict[str, Any] = Field(default_factory=dict)

    @field_validator("parameters", mode="before", json_schema_input_type=dict[str, Any] | None)
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        """MLServer's clients write null for whatever they leave out."""
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return {} if given is None else given


class Tensor(WithParameters):
    name: str


class Input(Tensor):
    shape: list[NonNegativeInt] = Field(min_length=2, max_length=4)
    datatype: str
    data: list[Any] | None = None


class InferenceRequest(WithParameters):
    """Its `parameters` are the route's options."""

    id: str | None = Field(None, max_length=1024)
    inputs: list[Input] = Field(min_length=1, max_length=1)
    outputs: list[Tensor] | None = Field(None, max_length=32)


def read_request(body: bytes, header_length: bytes | None) -> tuple[InferenceRequest, Array]:
    """The request, and its one input as an array."""
    claimed = header_length or b"%d" % len(body)
    if not claimed.isdigit() or len(claimed) > 12 or (length := int(claimed)) > len(body):
        raise Unparseable("Inference-Header-Content-Length is not a length within the body")
    if length > LARGEST_JSON:
        raise TooLarge(f"the JSON is over {LARGEST_JSON:,} bytes; send the tensor as binary data")
    try:
        request = InferenceRequest.model_validate(load_json(body[:length]))
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, error['loc'])) or 'the body'}: {error['msg']}"
        ) from None
    tensor = request.inputs[0]
    if tensor.datatype not in DATATYPES:
        raise InputError(
            f"the datatype is one of {', '.join(DATATYPES)}; a label goes as its index"
        )
    dtype, attached = np.dtype(DATATYPES[tensor.datatype]), len(body) - length
    if tensor.data is not None:
        values = _listed(tensor.data, dtype)
    elif tensor.parameters.get("binary_data_size") == attached and not attached % dtype.itemsize:
        values = view_of(body, dtype, length)
    else:
        raise InputError("the input has no `data`, and `binary_data_size` is not what follows")
    if not values.size:
        raise InputError("the tensor holds no values; send at least one row")
    if values.size != math.prod(tensor.shape):
        raise InputError(f"the tensor holds {values.size} values, which does not fit its shape")
    return request, values.reshape(tensor.shape)


def write_reply(envelope: Mapping[str, Any], fields: Fields, binary: Mapping[str, Any]) -> Reply:
    """The fields that `binary` names, each as binary data or as JSON according to its entry."""
    outputs, attached = [], []
    for name, as_binary in binary.items():
        array, output = np.ascontiguousarray(fields[name]), describe(name, fields[name])
        if as_binary:
            attached.append(_as_bytes(array))
            output["parameters"] = {"binary_data_size": len(attached[-1])}
        elif array.size > LARGEST_JSON // 8:
            raise InputError(f"the output {quote(name)} is too large for JSON; ask for binary data")
        else:
            output["data"] = array.ravel()
        outputs.append(output)
    header = dumps({**envelope, "outputs": outputs})
    if not attached:
        return Reply(header)
    parts, headers = [memoryview(header), *attached], [(HEADER_LENGTH, b"%d" % len(header))]
    size = sum(map(len, parts))
    if size <= PIECE:
        return Reply(b"".join(parts), BINARY, headers=headers)
    return Reply(_pieces(parts), BINARY, headers=[*headers, (b"content-length", b"%d" % size)])


def describe(name: str, array: Array) -> dict[str, Any]:
    datatype = "BYTES" if array.dtype.kind == "U" else _NAMES[array.dtype]
    return {"name": name, "datatype": datatype, "shape": array.shape}


def _as_bytes(array: Array) -> memoryview:
    """Numbers as they lie in memory, and each text after its length in four bytes."""
    if array.dtype.kind != "U":
        return array.data.cast("B")
    texts = (text.encode() for text in array.ravel().tolist())
    return memoryview(b"".join(len(text).to_bytes(4, "little") + text for text in texts))


def _listed(data: list[Any], dtype: np.dtype[Any]) -> Array:
    while data and all(type(inner) is list and len(inner) == len(data[0]) for inner in data):
        data = [value for inner in data for value in inner]
    if set(map(type, data)) <= _JSON_TYPES[dtype.kind]:
        try:
            return np.array(data, np.float64 if dtype.kind == "f" else dtype)
        except OverflowError:
            pass
    raise InputError("`data` must be a flat or evenly nested list of values of the datatype")


def _pieces(parts: list[memoryview]) -> Iterator[bytes]:
    for part in parts:
        yield from (bytes(part[start : start + PIECE]) for start in range(0, len(part), PIECE))
