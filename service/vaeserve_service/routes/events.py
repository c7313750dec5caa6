"""POST /events. It is two jobs: scoring every row, and then explaining those that alert.

Explaining a row costs many times what scoring it does, so each job is charged for its own rows.
"""

from functools import partial

import numpy as np

from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError
from vaeserve_model.operations.events.operation import (
    BLAME_VALUES,
    BlameAlerts,
    ScreenRows,
    with_blames,
)
from vaeserve_model.operations.limits import rows_within
from vaeserve_model.types import Array, Fields
from vaeserve_service.formats import replies
from vaeserve_service.formats.options import operation_of, with_options
from vaeserve_service.formats.replies import NPZ, Reply
from vaeserve_service.http.request import Request
from vaeserve_service.http.upload import receive_body
from vaeserve_service.routes.inference import body_type, read_rows, reply_type


async def events(request: Request) -> Reply:
    service, runtime, headers, notes = request.service, request.runtime, request.headers, Notes()
    wanted = reply_type(ScreenRows, (), headers.get(b"accept", b""))
    operation = operation_of(ScreenRows, request.scope["query_string"])
    assert isinstance(operation, ScreenRows)
    reader, given = operation.reader(runtime), body_type("x", (), headers.get(b"content-type", b""))
    rows, options = await read_rows(
        request, await receive_body(request), given, "x", reader, notes, service.settings
    )
    operation = with_options(operation, options)
    costed = request.costed(operation)
    fields = await service.scheduler.compute(costed, rows, request)
    service.metrics.note_unseen(costed.model, notes)
    fields = with_blames(fields, await _blamed(request, operation, rows, fields["alerts"]))
    if wanted == NPZ:
        service.settings.check_reply(len(fields["alerts"]) * BLAME_VALUES)
        return await service.codec.run(partial(_as_arrays, fields), request)
    notes.skip(operation.context)
    return await service.codec.run(
        lambda: replies.as_summary(operation.result(runtime, fields, notes)), request
    )


async def _blamed(
    request: Request, operation: ScreenRows, rows: Array, alerts: Array
) -> Fields | None:
    """All of the alerts or none, since events that were made of only some would be wrong."""
    if not (count := np.count_nonzero(alerts)):
        return None
    runtime, limits = request.runtime, request.service.settings
    costed = request.costed(BlameAlerts(**operation.model_dump(exclude={"context"})))
    most = rows_within(limits.max_work // runtime.work_per_pass, costed.operation, runtime)
    if count > most:
        raise InputError(
            f"{count:,} of the rows alert, and explaining more than {most:,} is past the work "
            "limit; send fewer rows, or use the Python client, which sends them in pieces"
        )
    marked = np.column_stack([rows, np.pad(alerts, (operation.context, 0))])
    return await request.service.scheduler.compute(costed, marked, request)


def _as_arrays(fields: Fields) -> Reply:
    """For a client, which joins the pieces of a job and gathers the events itself."""
    arrays = fields | {"blames": fields["blames"].astype(np.bytes_)}
    return replies.as_npz(arrays, {}, sum(array.nbytes for array in arrays.values()) // 4)
