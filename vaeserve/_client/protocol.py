"""What a client says to the service, apart from how it is sent.

A conversation yields requests, and numbers of seconds to wait, so that one piece of logic serves
both the blocking and the asynchronous client.
"""

import io
import random
import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import numpy as np
from pydantic import TypeAdapter

from vaeserve._api.call import Call
from vaeserve_model.data.bins import Baseline
from vaeserve_model.data.npy import write_npy
from vaeserve_model.data.schema import Schema
from vaeserve_model.data.series import Timeline
from vaeserve_model.data.signature import DefaultSamples, Signature
from vaeserve_model.data.windows import MOST_AHEAD
from vaeserve_model.errors import InputError, VaeserveError
from vaeserve_model.inference.limits import Limits
from vaeserve_model.inference.operations import Operation, Sample, SampleGiven
from vaeserve_model.types import Array, Fields

R = TypeVar("R")
Talk = Generator[httpx.Request | float, Any, R]

PIECE_BYTES = 2**23  # larger pieces are no faster, and take more of a shared service's memory
PIECE_WORK = 2**20
NPY_HEADER_BYTES = 256
MOST_RESTARTS = 3


class ServiceError(VaeserveError):
    """The service refused a request, or could not be reached, in which case `status` is None."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail if status is None else f"{detail} (HTTP {status})")
        self.detail, self.status = detail, status


class RejectedError(ServiceError, InputError):
    """The service found fault with the input, as a model in process would have."""


class _ModelChanged(Exception):
    pass


@dataclass(frozen=True)
class _Served:
    id: str
    signature: Signature
    limits: Limits


class Conversation:
    def __init__(self, http: httpx.Client | httpx.AsyncClient, retries: int) -> None:
        self._http, self._retries = http, retries
        self._served: _Served | None = None

    def describe(self) -> Talk[dict[str, Any]]:
        response = yield from self._send(self._http.build_request("GET", "model"))
        if "x-model-id" not in response.headers:
            raise ServiceError(f"{self._http.base_url} is not a vaeserve service")
        return response.json()  # type: ignore[no-any-return]

    def perform(self, call: Call[R]) -> Talk[R]:
        """If the model is replaced part way, start again: one result comes from one model."""
        for _ in range(MOST_RESTARTS):
            served, fresh = self._served, self._served is None
            if served is None:
                served = self._served = _read_description((yield from self.describe()))
            try:
                return call.result(served.signature, (yield from self._in_pieces(call, served)))
            except _ModelChanged:
                self._served = None
            except InputError as error:
                if fresh or isinstance(error, RejectedError):
                    raise
                self._served = None  # the rows may suit a model that has since been loaded
        raise ServiceError("the service keeps answering with different models")

    def _in_pieces(self, call: Call[R], served: _Served) -> Talk[Fields]:
        operation, rows = call.operation, call.rows(served.signature)
        size = _piece_rows(operation, served, rows[0].nbytes)
        windows = served.signature.windows
        if windows and operation.takes == "x" and len(rows) > size:
            return (yield from self._in_stretches(call, served, windows.timeline(rows), size))
        parts = []
        for start in range(0, len(rows), size):
            parts.append((yield from self._ask(call, served, rows[start : start + size], start)))
        return _joined(parts)

    def _in_stretches(
        self, call: Call[R], served: _Served, timeline: Timeline, size: int
    ) -> Talk[Fields]:
        """A series goes in time order, each piece with the rows around it that its windows need."""
        order, before, parts = timeline.order, timeline.series.window - 1, []
        size = max(1, min(size, _body_rows(served, timeline.rows[0].nbytes) - before) - MOST_AHEAD)
        for start in range(0, len(order), size):
            first = max(0, start - before)
            rows = timeline.rows[order[first : start + size + MOST_AHEAD]]
            part = yield from self._ask(call, served, rows, first, context=start - first)
            parts.append({name: values[:size] for name, values in part.items()})
        answered = timeline.ranks[call.operation.unanswered :]
        return {name: values[answered] for name, values in _joined(parts).items()}

    def _ask(
        self, call: Call[R], served: _Served, rows: Array, start: int, **options: Any
    ) -> Talk[Fields]:
        response = yield from self._send(
            self._request(call, rows, start, options), served.id, start
        )
        with np.load(io.BytesIO(response.content), allow_pickle=False) as arrays:
            return {name: array for name, array in arrays.items() if name != "seed"}

    def _request(
        self, call: Call[R], rows: Array, start: int, options: dict[str, Any]
    ) -> httpx.Request:
        # Options that were left alone are not sent, so that an older service need not know them.
        operation, headers = call.operation, {"Accept": "application/x-npz; fields=all"}
        options = operation.model_dump(exclude_defaults=True) | options
        if operation.goes_by_place:
            options["offset"] = start
        if isinstance(operation, Sample):
            body = {"given": call.cells} if isinstance(operation, SampleGiven) else None
            method, options["n"] = "POST" if body else "GET", len(rows)
            return self._http.build_request(
                method, operation.route, params=options, headers=headers, json=body
            )
        headers["Content-Type"] = "application/x-npy; missing=nan"
        return self._http.build_request(
            "POST", operation.route, params=options, headers=headers, content=write_npy(rows)
        )

    def _send(
        self, request: httpx.Request, model: str | None = None, first_row: int = 0
    ) -> Talk[httpx.Response]:
        response: httpx.Response = yield request
        for _ in range(self._retries):
            if response.status_code != 503:
                break
            seconds = response.headers.get("retry-after", "")
            # The jitter keeps callers that were refused together from returning together.
            yield (int(seconds) if seconds.isdecimal() else 1) * random.uniform(1, 1.25)
            response = yield request
        if model and response.headers.get("x-model-id", model) != model:
            raise _ModelChanged
        if not response.is_success:
            raise _error(response, first_row)
        return response


def _piece_rows(operation: Operation, served: _Served, row_bytes: int) -> int:
    limits, signature = served.limits, served.signature
    sizes = (
        _body_rows(served, row_bytes),
        min(limits.max_work, PIECE_WORK) // operation.passes(signature),
        min(limits.max_reply_values, PIECE_BYTES) // operation.reply_values(signature),
    )
    return max(1, min(sizes))


def _body_rows(served: _Served, row_bytes: int) -> int:
    room = min(served.limits.max_body_bytes - NPY_HEADER_BYTES, PIECE_BYTES)
    return min(served.limits.max_rows, room // max(1, row_bytes))


def _joined(parts: list[Fields]) -> Fields:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _read_description(model: dict[str, Any]) -> _Served:
    # The first release's service has no `data`, and gives its parts beside the other fields.
    data = model.get("data") or {**model, "columns": model.get("features")}
    schema: Schema = TypeAdapter(Schema).validate_python(data)
    baseline = Baseline(**model["baseline"]) if model.get("baseline") else None
    samples = DefaultSamples(**model["default_samples"])
    signature = Signature(
        schema, model["latent_dim"], model["posterior"], model["parameters"], samples, baseline
    )
    limits = Limits(**{name: model["limits"][name] for name in Limits.model_fields})
    return _Served(model["id"], signature, limits)


def _error(response: httpx.Response, first_row: int) -> ServiceError:
    is_problem = response.headers.get("content-type") == "application/problem+json"
    detail = response.json()["detail"] if is_problem else response.reason_phrase
    detail = re.sub(r"^row (\d+)", lambda row: f"row {int(row[1]) + first_row}", detail)
    kind = RejectedError if response.status_code == 422 else ServiceError
    return kind(detail, response.status_code)
