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

from vaeserve._api.call import Call, R
from vaeserve_model.data.batch import Cut, Piece
from vaeserve_model.data.npy import write_npy
from vaeserve_model.data.signature import DefaultSamples, Estimation, Signature
from vaeserve_model.errors import InputError, VaeserveError
from vaeserve_model.fields.bins import Baseline
from vaeserve_model.kinds import KINDS
from vaeserve_model.operations import AnyOperation, Impute, Sample, SampleGiven
from vaeserve_model.operations.limits import Limits, rows_within
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.types import Array, Fields

T = TypeVar("T")
Talk = Generator[httpx.Request | float, Any, T]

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
    work_per_pass: int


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
                return call.result(served.signature, (yield from self._in_lots(call, served)))
            except _ModelChanged:
                self._served = None
            except InputError as error:
                if fresh or isinstance(error, RejectedError):
                    raise
                self._served = None  # the rows may suit a model that has since been loaded
        raise ServiceError("the service keeps answering with different models")

    def _in_lots(self, call: Call[R], served: _Served) -> Talk[Fields]:
        answers = []
        for rows in call.lots(served.signature):
            answers.append((yield from self._in_pieces(call, served, rows)))
        return call.joined(served.signature, answers)

    def _in_pieces(self, call: Call[R], served: _Served, rows: Array) -> Talk[Fields]:
        operation = call.operation
        size, most = (
            _piece_rows(operation, served, rows[0].nbytes),
            _body_rows(served, rows[0].nbytes),
        )
        if operation.takes == "x":
            cut = served.signature.schema.cut(rows, size, most, operation.unanswered)
        else:
            cut = Cut.evenly(rows, size)
        schema = served.signature.schema
        if not isinstance(operation, Impute) or schema.rows_stand_alone or len(cut.pieces) == 1:
            return (yield from self._answers(call, served, cut))
        # A gap's sides may lie in any piece. Fills from them need no network, and are made here.
        x = (yield from _pausing(operation.from_other_rows(schema.batch(rows, operation.context))))[
            "x"
        ]
        if np.isnan(x).any():
            return {
                "x": np.where(np.isnan(x), (yield from self._answers(call, served, cut))["x"], x)
            }
        yield from self._send(self._http.build_request("GET", "model"), served.id)
        return {"x": x}

    def _answers(self, call: Call[R], served: _Served, cut: Cut) -> Talk[Fields]:
        parts: list[Fields] = []
        for piece in cut.pieces:
            response = yield from self._send(self._request(call, piece), served.id, piece.first)
            with np.load(io.BytesIO(response.content), allow_pickle=False) as arrays:
                parts.append({k: _kept(arrays[k], piece) for k in arrays if k != "seed"})
        return {
            name: np.concatenate([part[name] for part in parts])[cut.order] for name in parts[0]
        }

    def _request(self, call: Call[R], piece: Piece) -> httpx.Request:
        operation, rows, headers = call.operation, piece.rows, {"Accept": "application/x-npz"}
        options = operation.model_dump(exclude_defaults=True) | piece.options
        options.pop("fill_times", None)  # the rows have been added already
        if operation.goes_by_place:
            options["offset"] = options.get("offset", 0) + piece.first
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


def _pausing(steps: Steps) -> Talk[Fields]:
    """Work that waits for no time between its steps, so that other tasks get their turns."""
    try:
        while True:
            next(steps)
            yield 0.0
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def _kept(answers: Array, piece: Piece) -> Array:
    """Strings of bytes lose their padding, since most are empty and a few are long."""
    answers = answers[: piece.answers]
    return answers.astype(object) if answers.dtype.kind == "S" else answers


def _piece_rows(operation: AnyOperation, served: _Served, row_bytes: int) -> int:
    limits, signature = served.limits, served.signature
    passes = min(limits.max_work, PIECE_WORK) // served.work_per_pass
    sizes = (
        _body_rows(served, row_bytes),
        rows_within(passes, operation, signature),
        min(limits.max_reply_values, PIECE_BYTES) // operation.reply_values(signature),
    )
    return max(1, min(sizes))


def _body_rows(served: _Served, row_bytes: int) -> int:
    room = min(served.limits.max_body_bytes - NPY_HEADER_BYTES, PIECE_BYTES)
    return min(served.limits.max_rows, room // max(1, row_bytes))


def _read_description(model: dict[str, Any]) -> _Served:
    if "work_per_pass" not in model:
        raise ServiceError("the service is of an older release than this client; upgrade it")
    signature = Signature(
        KINDS.validate_python(model["data"]),
        model["latent_dim"],
        model["posterior"],
        model["parameters"],
        DefaultSamples(**model["default_samples"]),
        Estimation(**model["estimation"]),
        Baseline(**model["baseline"]) if "baseline" in model else None,
        has_anomaly_score=bool(model["anomaly_quantiles"]),
        excuses_cells=model.get("excuses_cells", False),
    )
    limits = Limits(**{name: model["limits"][name] for name in Limits.model_fields})
    return _Served(model["id"], signature, limits, model["work_per_pass"])


def _error(response: httpx.Response, first_row: int) -> ServiceError:
    is_problem = response.headers.get("content-type") == "application/problem+json"
    detail = response.json()["detail"] if is_problem else response.reason_phrase
    detail = re.sub(r"^row (\d+)", lambda row: f"row {int(row[1]) + first_row}", detail)
    kind = RejectedError if response.status_code == 422 else ServiceError
    return kind(detail, response.status_code)
