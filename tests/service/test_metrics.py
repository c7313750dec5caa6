import json
import shutil
import subprocess

import numpy as np
import pytest

from tests.support import data
from tests.support.servers import serving_in_thread, wait_for
from tests.support.wire import CUSTOMER, ONE, answer, metric, refusal, samples


def elbo_sum(http):
    positive, negative = (metric(http, "elbo_nats_total", sign=s) for s in ("positive", "negative"))
    return positive - negative


def test_metrics_count_requests_batches_and_scores(numeric_bundle):
    with serving_in_thread(numeric_bundle) as (http, _):
        rows = data.measurements(50, seed=1) * np.linspace(1, 3, 50)[:, None]
        scores = answer(http.post("/elbo", json={"x": rows.tolist()}))
        refusal(http.post("/elbo", json={"x": []}), 422)
        assert metric(http, "requests_total", route="/elbo", status="200") == 1
        assert metric(http, "request_duration_seconds_count", route="/elbo") == 2
        assert metric(http, "batch_rows_sum") == 50
        assert metric(http, "window") == 1
        assert [metric(http, "batch_rows_bucket", le=n) for n in ("16.0", "64.0")] == [0, 1]
        assert elbo_sum(http) == pytest.approx(sum(scores["elbo"]))
        for bound in (0.05, 0.5, 1.0):
            expected = sum(p_value <= bound for p_value in scores["p_value"])
            assert metric(http, "p_value_bucket", le=str(bound)) == expected


def test_requests_cannot_add_metric_series(numeric):
    def series_after(number):
        for path in (f"/nowhere/{number}", f"/v2/models/m{number}", f"/sample?n{number}=1"):
            numeric.request(("GET", "PUT")[number % 2], path)
        return {(sample.name, *sample.labels.values()) for sample in samples(numeric)}

    series_after(0)
    assert series_after(1) == series_after(2) == series_after(3)


def test_wrong_paths_and_methods_are_counted(numeric):
    def counts():
        return np.array([metric(numeric, "requests_total", status=s) for s in ("404", "405")])

    before = counts()
    for path in ("/nowhere", "/v2/models/absent", "/swagger/absent.js", "/elbo"):
        numeric.get(path)
    numeric.post("/docs")
    assert (counts() - before).tolist() == [3, 2]


def test_counters_only_rise_whatever_is_scored_or_reloaded(numeric_bundle):
    def counters():
        rising = (s for s in samples(http) if s.name.endswith(("_total", "_sum", "_count")))
        return {(s.name, *s.labels.values()): s.value for s in rising}

    with serving_in_thread(numeric_bundle) as (http, service):
        answer(http.post("/elbo", json=ONE))
        before = counters()
        service.ask_for_reload()
        wait_for(lambda: metric(http, "reloads_total"))
        assert answer(http.post("/elbo", json={"x": [[50] * 6]}))["elbo"][0] < 0
        after = counters()
    assert [name for name in before if after[name] < before[name]] == []


def test_metrics_give_the_shift_that_drift_reports(table_bundle):
    rows = data.customers(300, seed=1).assign(plan="pro")
    body = {"x": json.loads(rows.to_json(orient="records"))}
    with serving_in_thread(table_bundle) as (http, _):
        report = answer(http.post("/drift", json=body))
        answer(http.post("/elbo", json=body))
        series = [sample for sample in samples(http) if "bin" in sample.labels]
    assert report["drifted"] == ["plan"]
    for column, shift in report["columns"].items():
        now, before = (
            np.array([s.value for s in series if (s.name, s.labels["column"]) == (name, column)])
            for name in ("vaeserve_column_cells_total", "vaeserve_column_baseline")
        )
        assert now.sum() == 300
        assert np.abs(now / 300 - before / before.sum()).sum() / 2 == pytest.approx(shift["shift"])


def test_an_absurd_row_does_not_swamp_the_sum_of_elbos(numeric):
    before = elbo_sum(numeric)
    answer(numeric.post("/elbo", json={"x": [[1e15] * 6]}))
    assert -1100 < elbo_sum(numeric) - before < -1000


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_finds_no_fault(table):
    answer(table.post("/elbo", json={"x": [CUSTOMER]}))
    text = table.get("/metrics").text
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert lint.returncode == 0, lint.stderr
