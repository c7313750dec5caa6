"""The routes that tell about the service: its model, its health and its metrics."""

from prometheus_client import CONTENT_TYPE_LATEST

from vaeserve_model.inference.description import describe
from vaeserve_service.errors import Unavailable
from vaeserve_service.formats.replies import Reply
from vaeserve_service.http.request import Request


async def model(request: Request) -> Reply:
    description = describe(request.runtime, request.service.settings)
    return Reply(description.model_dump_json(exclude_none=True).encode())


async def live(request: Request) -> Reply:
    if fault := request.service.fault():
        raise Unavailable(fault)
    return Reply(b'{"status":"ok"}')


async def ready(request: Request) -> Reply:
    if request.service.draining:
        raise Unavailable("the service is shutting down")
    return await live(request)


async def metrics(request: Request) -> Reply:
    service = request.service
    service.update_metrics()
    return Reply(service.metrics.text(), CONTENT_TYPE_LATEST.encode())
