"""Health, and the memory of a replaced model."""

import gc
import weakref

from tests.support import data
from tests.support.servers import serving_in_thread, wait_for
from tests.support.wire import (
    ONE,
    answer,
    held,
    overloaded,
    refusal,
)


def test_health_fails_while_inference_is_stuck(numeric_bundle, callers):
    with serving_in_thread(numeric_bundle, stuck_seconds=0.1) as (http, service):
        with held(service):
            stuck = callers.submit(http.post, "/elbo", json=ONE)
            wait_for(lambda: http.get("/healthz").status_code == 503)
            assert "stuck" in refusal(http.get("/readyz"), 503)
            assert "stuck" in overloaded(http.post("/elbo", json=ONE))
        answer(stuck.result())
        answer(http.get("/healthz"))


def test_health_fails_while_inference_does_and_recovers_without_traffic(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, service):
        session = service.lone.loaded.runtime.sessions["elbo"]
        session.run = None
        assert "inference failed" in refusal(http.post("/elbo", json=ONE), 503)
        assert "failing" in refusal(http.get("/healthz"), 503)
        del session.run
        wait_for(lambda: http.get("/healthz").status_code == 200)


def test_health_fails_once_the_scheduler_is_dead(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, service):
        scheduler = service._tasks[0]
        scheduler.get_loop().call_soon_threadsafe(scheduler.cancel)
        wait_for(scheduler.done)
        assert "not running" in refusal(http.get("/healthz"), 503)


def test_a_replaced_model_is_freed_without_the_garbage_collector(numeric_bundle):
    """The server freezes what it holds at start, so a cycle would keep a model for ever."""
    rows = data.measurements(3000).tolist()
    gc.disable()
    try:
        with serving_in_thread(numeric_bundle) as (http, service):
            old = [
                weakref.ref(service.lone.loaded.runtime),
                weakref.ref(service.lone.loaded.runtime.sessions["elbo"]),
            ]
            for last in ([0] * 6, [3e38] * 6, ["bad"] * 6):
                for before in ([], rows):
                    http.post("/elbo?per_feature=true", json={"x": [*before, last]})
            for path in ("/sample", "/model", "/openapi.json", "/v2/models/elbo", "/nowhere"):
                http.get(path)
            service.ask_for_reload()
            wait_for(lambda: not any(reference() for reference in old), 15)
            answer(http.post("/elbo", json=ONE))
    finally:
        gc.enable()
