import json
import logging

from tests.support.servers import wait_for
from tests.support.wire import BEARER, KEY, ONE, answer, refusal
from vaeserve_service import logs
from vaeserve_service.routes import inference


def test_logs_are_json_with_ids_and_hold_neither_rows_nor_the_key(private, caplog, monkeypatch):
    def post(request_id, body):
        return private.post("/elbo", json=body, headers=BEARER | {"X-Request-Id": request_id})

    caplog.set_level(logging.INFO, logs.logger.name)
    monkeypatch.setattr(caplog.handler, "formatter", logs.JsonFormatter())
    answer(post("good", ONE))
    assert "0.123456" in refusal(post("bad", {"x": [["0.123456 kg"] * 6]}), 422)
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
