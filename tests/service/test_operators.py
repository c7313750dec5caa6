"""What an operator relies on: the key, metrics, logs and the memory of a replaced model."""

import gc
import json
import logging
import weakref

import numpy as np
import pytest

from tests.support import data
from tests.support.servers import serving_in_thread, wait_for
from tests.support.wire import answer, metric, refusal, samples
from vaeserve_model.errors import InputError
from vaeserve_service import logs
from vaeserve_service.routes import inference
from vaeserve_service.settings import ServiceSettings

KEY = "open-sesame"
BEARER = {"Authorization": f"Bearer {KEY}"}
ONE = {"x": [[0.123456] * 6]}


@pytest.fixture(scope="module")
def private(numeric_bundle):
    with serving_in_thread(numeric_bundle, api_key=f"{KEY}\n", access_log=True) as (http, _):
        yield http


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer open", f"Bearer {KEY}!", f"Basic {KEY}", KEY, b"Bearer \xff"]
)
def test_a_wrong_key_is_401(private, given):
    response = private.post("/elbo", json=ONE, headers={"Authorization": given} if given else {})
    assert "Authorization: Bearer" in refusal(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"


def test_only_health_routes_are_open(private):
    answer(private.post("/elbo", json=ONE, headers={"Authorization": f"bearer  {KEY}"}))
    for path, methods in answer(private.get("/openapi.json"))["paths"].items():
        ((method, described),) = methods.items()
        is_health = "health" in path or "ready" in path
        assert private.request(method, path).status_code == (200 if is_health else 401), path
        assert ("security" in described) != is_health


def test_open_pages_do_not_name_the_columns_of_a_private_model(private, numeric):
    assert '"x3"' in numeric.get("/openapi.json").text
    assert '"x3"' not in private.get("/openapi.json").text


def test_a_blank_key_is_refused():
    with pytest.raises(InputError, match="--api-key should hold more than spaces"):
        ServiceSettings.checked(api_key=" \n")


def test_metrics_count_requests_batches_and_scores(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, _):
        rows = data.measurements(50, seed=1) * np.linspace(1, 3, 50)[:, None]
        scores = answer(http.post("/elbo", json={"x": rows.tolist()}))
        refusal(http.post("/elbo", json={"x": []}), 422)
        assert metric(http, "requests_total", route="/elbo", status="200") == 1
        assert metric(http, "request_duration_seconds_count", route="/elbo") == 2
        assert metric(http, "batch_rows_sum") == 50
        assert [metric(http, "batch_rows_bucket", le=n) for n in ("16.0", "64.0")] == [0, 1]
        assert metric(http, "elbo_sum") == pytest.approx(sum(scores["elbo"]))
        for bound in (0.05, 0.5, 1.0):
            expected = sum(p_value <= bound for p_value in scores["p_value"])
            assert metric(http, "scored_rows_total", le=str(bound)) == expected


def test_requests_cannot_add_metric_series(numeric):
    def series_after(number):
        for path in (f"/nowhere/{number}", f"/v2/models/m{number}", f"/sample?n{number}=1"):
            numeric.request(("GET", "PUT")[number % 2], path)
        return {(sample.name, *sample.labels.values()) for sample in samples(numeric)}

    series_after(0)
    assert series_after(1) == series_after(2) == series_after(3)


def test_a_request_id_is_kept_if_it_is_plain_and_made_otherwise(numeric):
    def id_for(given):
        return numeric.get("/healthz", headers={"X-Request-Id": given}).headers["x-request-id"]

    assert id_for("trace-1") == "trace-1"
    made = {id_for(given) for given in ("", "<b>", "a" * 200)}
    assert [len(request_id) for request_id in made] == [16] * 3


def test_logs_are_json_with_ids_and_hold_neither_rows_nor_the_key(private, caplog, monkeypatch):
    def post(request_id, body):
        return private.post("/elbo", json=body, headers=BEARER | {"X-Request-Id": request_id})

    caplog.set_level(logging.INFO, logs.logger.name)
    caplog.handler.setFormatter(logs.JsonFormatter())
    answer(post("good", ONE))
    refusal(post("bad", {"x": [["0.123456"] * 6]}), 422)
    monkeypatch.setattr(inference, "read_plain", lambda body, *_: float(body))
    assert "0.123456" not in refusal(post("bug", ONE), 500)
    wait_for(lambda: '"status":500' in caplog.text)

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    requests = {line["request_id"]: line["status"] for line in lines if line["event"] == "request"}
    assert {"good": 200, "bad": 422, "bug": 500}.items() <= requests.items()
    (fault,) = (line for line in lines if line["event"] == "internal error")
    assert (fault["request_id"], fault["error"]) == ("bug", "ValueError")
    assert "inference.py" in fault["traceback"]
    assert "0.123456" not in caplog.text
    assert KEY not in caplog.text


def test_a_replaced_model_is_freed_without_the_garbage_collector(numeric_bundle):
    """The server freezes what it holds at start, so a cycle would keep a model for ever."""
    rows = data.measurements(3000).tolist()
    gc.disable()
    try:
        with serving_in_thread(numeric_bundle) as (http, service):
            old = [weakref.ref(service.runtime), weakref.ref(service.runtime.sessions["score"])]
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
