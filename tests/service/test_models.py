"""Several models in one process."""

import shutil

import numpy as np
import pytest
import tritonclient.http as triton
from openapi_spec_validator import validate

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread, wait_for
from tests.support.wire import CUSTOMER, ONE, answer, metric, refusal
from vaeserve_service.service import Service
from vaeserve_service.settings import ServiceSettings


@pytest.fixture(scope="module")
def folders(tmp_path_factory, numeric_bundle, table_bundle):
    root = tmp_path_factory.mktemp("models")
    sources = {"pump {1}": numeric_bundle, "customers": table_bundle, "broken": numeric_bundle}
    folders = [shutil.copytree(source, root / name) for name, source in sources.items()]
    (root / "broken/score.onnx").write_bytes(b"cut short")
    return folders


@pytest.fixture(scope="module")
def http(folders):
    with serving_in_thread(folders, watch=True, threads=1) as (http, _):
        yield http


def test_each_model_answers_under_its_name_as_it_does_alone(http, folders, numeric, table):
    for name, alone, body in (("pump {1}", numeric, ONE), ("customers", table, {"x": [CUSTOMER]})):
        for route in ("/elbo?explain=true", "/encode?refine=1", "/impute", "/drift"):
            shared, own = (
                http.post(f"/models/{name}{route}", json=body),
                alone.post(route, json=body),
            )
            assert answer(shared) == answer(own)
            assert shared.headers["x-model-id"] == own.headers["x-model-id"]
        assert metric(http, "requests_total", model=name, route="/elbo", status="200") == 1
    with vaeserve.Client(f"{http.base_url}/models/customers", trust_env=False) as client:
        assert client.sample(2, seed=1).x.tolist() == answer(table.get("/sample?n=2&seed=1"))["x"]


def test_the_root_routes_say_where_to_go(http):
    assert "/models/NAME/" in refusal(http.post("/elbo", json=ONE), 404)
    refusal(http.post("/models/absent/elbo", json=ONE), 404)
    assert "POST" in refusal(http.get("/models/customers/elbo"), 405)
    described = answer(http.get("/openapi.json"))
    validate(described)
    assert {"/models/customers/elbo", "/v2/models/customers/infer"} <= described["paths"].keys()


def test_a_lone_model_is_under_its_name_too(numeric, numeric_bundle):
    [listed] = answer(numeric.get("/models"))["models"]
    assert (listed["name"], listed["ready"]) == (numeric_bundle.name, True)
    named = numeric.post(f"/models/{numeric_bundle.name}/elbo", json=ONE)
    assert answer(named) == answer(numeric.post("/elbo", json=ONE))


def test_the_protocol_has_each_model_under_its_name(http, numeric):
    rows = data.measurements(3)
    x = triton.InferInput("x", rows.shape, "FP64").set_data_from_numpy(rows)
    with triton.InferenceServerClient(http.base_url.netloc.decode()) as client:
        assert client.is_model_ready("pump {1}")
        assert client.get_model_metadata("pump {1}")["name"] == "pump {1}"
        scores = client.infer("pump {1}", [x], timeout=10**6, priority=1)
        by_output = client.infer("pump {1}", [x], outputs=[triton.InferRequestedOutput("mean")])
        by_parameter = client.infer("pump {1}", [x], parameters={"operation": "encode"})
    body = {"x": rows.tolist()}
    np.testing.assert_allclose(
        scores.as_numpy("elbo"), answer(numeric.post("/elbo", json=body))["elbo"], 1e-5
    )
    for result in (by_output, by_parameter):
        np.testing.assert_allclose(
            result.as_numpy("mean"), answer(numeric.post("/encode", json=body))["mean"], 1e-5
        )


def test_a_damaged_bundle_is_named_and_served_once_it_is_mended(http, folders, numeric_bundle):
    def listed():
        return answer(http.get("/models"))["models"][2]

    assert answer(http.get("/readyz")) == {
        "status": "ok",
        "served": ["pump {1}", "customers"],
        "not_served": ["broken"],
    }
    assert http.get("/v2/health/ready").status_code == 400
    assert answer(http.get("/models/customers/v2/health/ready"))["ready"]
    assert "score.onnx is truncated" in listed()["error"]
    assert "'broken' is not served" in refusal(http.get("/models/broken/readyz"), 503)
    assert [metric(http, "model_served", model=name) for name in ("broken", "customers")] == [0, 1]

    shutil.copy(numeric_bundle / "score.onnx", folders[2])
    wait_for(lambda: listed()["ready"])
    assert answer(http.get("/v2/health/ready"))["ready"]
    (folders[2] / "decode.onnx").unlink()  # which it has not yet had to open
    wait_for(lambda: "error" in listed())
    answer(http.post("/models/broken/decode", json={"z": [[0, 0]]}))
    assert metric(http, "reloads_total", model="customers") == 0


def test_what_cannot_be_served_at_all_stops_the_start(tmp_path, numeric_bundle):
    with pytest.raises(vaeserve.BundleError, match=r"no model can be served: .*/a;.*/b;"):
        Service([tmp_path / "a", tmp_path / "b"], ServiceSettings())
    with pytest.raises(vaeserve.InputError, match="2 folders are called"):
        Service([numeric_bundle, tmp_path / numeric_bundle.name], ServiceSettings())
