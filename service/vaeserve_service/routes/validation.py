"""POST /validate. It is two jobs: scoring every row, and then explaining those that alert.

Explaining a row costs many times what scoring it does, so each job is charged for its own rows.
"""

from functools import partial

import numpy as np

from vaeserve_model.cells.findings import Findings
from vaeserve_model.cells.notes import Notes
from vaeserve_model.operations.limits import Limits, rows_within
from vaeserve_model.operations.validation.operation import Explain, Screen, with_causes
from vaeserve_model.operations.validation.verdict import texts_of
from vaeserve_model.types import Array, Fields
from vaeserve_service.formats import replies
from vaeserve_service.formats.options import operation_of, with_options
from vaeserve_service.formats.replies import JSON, NPZ, Reply
from vaeserve_service.http.request import Request
from vaeserve_service.http.upload import receive_body
from vaeserve_service.routes.inference import body_type, read_rows, reply_type

ALERT_VALUES = 50  # an alert takes as much memory as so many numbers
CELL_BYTES = 8


async def validate(request: Request) -> Reply:
    service, runtime = request.service, request.runtime
    wanted = reply_type(Screen, runtime.schema.picture_types, request.headers.get(b"accept", b""))
    operation, rows, notes = await _read(request)
    costed = request.costed(operation)
    fields = await service.scheduler.compute(costed, rows, request)
    service.metrics.note_unseen(costed.model, notes)
    fields = await _explained(request, operation, rows, fields)
    if wanted == NPZ:
        return await service.codec.run(partial(_as_arrays, fields), request)

    def reply() -> Reply:
        notes.skip(operation.context)
        return replies.as_summary(operation.result(runtime, fields, notes))

    request.memory.hold(request.memory.held + 8 * ALERT_VALUES * _most_alerts(fields, notes))
    return await service.codec.run(reply, request)


async def _read(request: Request) -> tuple[Screen, Array, Notes]:
    runtime, settings = request.runtime, request.service.settings
    operation = operation_of(Screen, request.scope["query_string"])
    assert isinstance(operation, Screen)
    given = body_type("x", runtime.schema.picture_types, request.headers.get(b"content-type", b""))
    body = await receive_body(request)
    # A record may leave out any of its cells, so a short body could stand for a huge matrix.
    columns = len(runtime.schema.fields) + len(texts_of(runtime.schema))
    limits: Limits = settings
    if columns and given == JSON:
        fitting = max(1, settings.max_body_bytes // (CELL_BYTES * columns))
        limits = Limits(max_rows=min(settings.max_rows, fitting))
    while True:
        notes = Notes(findings=Findings(max(1, settings.max_reply_values // ALERT_VALUES)))
        reader, decimal = operation.reader(runtime), operation.decimal
        rows, options = await read_rows(request, body, given, "x", reader, notes, limits)
        operation = with_options(operation, options)
        if operation.decimal == decimal:  # or else it stood beside the rows, which are read again
            return operation, rows, notes


async def _explained(request: Request, operation: Screen, rows: Array, fields: Fields) -> Fields:
    """As many rows as the limit of work allows, the most unusual first. The verdict needs none."""
    service, runtime, limits = request.service, request.runtime, request.service.settings
    costed = request.costed(Explain())
    most = rows_within(limits.max_work // runtime.work_per_pass, costed.operation, runtime)
    most = min(most, limits.max_reply_values // costed.reply_values)
    alerting = np.flatnonzero(fields["alerts"])
    if not (most and len(alerting)):
        return with_causes(fields, alerting, None)

    def choose() -> tuple[Array, Array]:
        worst = alerting[np.argsort(-fields["unusualness"][alerting], kind="stable")[:most]]
        return worst, runtime.schema.batch(rows, operation.context).modelled(worst)

    worst, modelled = await service.codec.run(choose, request)
    return with_causes(fields, worst, await service.scheduler.compute(costed, modelled, request))


def _most_alerts(fields: Fields, notes: Notes) -> int:
    """An unreadable cell is a gap too, and a left-out one alerts at most once."""
    assert notes.findings
    texts = sum(map(len, notes.findings.texts.values()))
    cells = np.count_nonzero(fields["gaps"]) + 3 * np.count_nonzero(fields["alerts"]) + texts
    return int(min(float(cells), notes.findings.most_alerts))


def _as_arrays(fields: Fields) -> Reply:
    """For a client, which joins the pieces of a batch and gives the verdict itself."""
    arrays = fields | {"causes": fields["causes"].astype(np.bytes_)}
    return replies.as_npz(arrays, {}, sum(array.nbytes for array in arrays.values()) // 4)
