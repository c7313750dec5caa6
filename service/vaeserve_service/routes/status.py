"""The routes that tell about the service: its model, its health and its metrics."""

from prometheus_client import CONTENT_TYPE_LATEST

from vaeserve_model.inference.description import describe
from vaeserve_service.http.problems import Unavailable
from vaeserve_service.http.request import Exchange, Reply


async def model(exchange: Exchange) -> Reply:
    description = describe(exchange.runtime, exchange.service.settings)
    return Reply(description.model_dump_json(exclude_none=True).encode())


async def live(exchange: Exchange) -> Reply:
    if fault := exchange.service.fault():
        raise Unavailable(fault)
    return Reply(b'{"status":"ok"}')


async def ready(exchange: Exchange) -> Reply:
    if exchange.service.draining:
        raise Unavailable("the service is shutting down")
    return await live(exchange)


async def metrics(exchange: Exchange) -> Reply:
    service = exchange.service
    service.update_metrics()
    return Reply(service.metrics.text(), CONTENT_TYPE_LATEST.encode())
