"""The routes that tell about the service: its models, its health and its metrics."""

import orjson
from prometheus_client import CONTENT_TYPE_LATEST

from vaeserve_model.operations.description import describe
from vaeserve_service.errors import Unavailable
from vaeserve_service.formats.replies import Reply
from vaeserve_service.http.request import Request


async def model(request: Request) -> Reply:
    description = describe(request.runtime, request.service.settings)
    return Reply(description.model_dump_json(exclude_none=True).encode())


async def models(request: Request) -> Reply:
    listed = []
    for name, model in request.service.models.items():
        entry: dict[str, object] = {"name": name, "ready": bool(model.loaded)}
        if runtime := model.loaded and model.loaded.runtime:
            entry |= {
                "id": runtime.manifest.id,
                "kind": runtime.schema.kind,
                "device": runtime.device,
            }
        listed.append(entry | {"error": model.refusal} if model.refusal else entry)
    return Reply(orjson.dumps({"models": listed}))


async def live(request: Request) -> Reply:
    return Reply(orjson.dumps(liveness(request)))


async def ready(request: Request) -> Reply:
    return Reply(orjson.dumps(readiness(request)))


def liveness(request: Request) -> dict[str, object]:
    if fault := request.service.fault():
        raise Unavailable(fault)
    return {"status": "ok"}


def readiness(request: Request) -> dict[str, object]:
    """Of one model, or else of the service, which is ready as long as it serves any."""
    if request.service.draining:
        raise Unavailable("the service is shutting down")
    if request.model:
        request.require_loaded()
        return liveness(request)
    models = request.service.models.items()
    return liveness(request) | {
        "served": [name for name, model in models if model.loaded],
        "not_served": [name for name, model in models if not model.loaded],
    }


async def metrics(request: Request) -> Reply:
    service = request.service
    service.update_metrics()
    return Reply(service.metrics.text(), CONTENT_TYPE_LATEST.encode())
