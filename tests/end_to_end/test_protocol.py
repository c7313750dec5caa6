"""The Open Inference Protocol, through tritonclient at its default settings and as plain JSON."""

from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import NPZ, answer, npy, npz

ROWS = data.measurements(5, seed=1)
KEY = {"Authorization": "Bearer open-sesame"}
TENSOR = {"name": "x", "datatype": "FP32", "shape": [2, 6], "data": [0.5] * 12}


def client_of(http):
    return closing(triton.InferenceServerClient(f"{http.base_url.host}:{http.base_url.port}"))


@pytest.fixture(scope="module")
def http(numeric_bundle):
    with serving_in_thread(numeric_bundle, max_rows=50_000) as (http, _):
        yield http


@pytest.fixture
def client(http):
    with client_of(http) as client:
        yield client


def tensor(name, array, binary=True):
    made = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    return [made.set_data_from_numpy(array, binary_data=binary)]


def native(http, route, array, **options):
    headers = NPZ | {"Content-Type": "application/x-npy; missing=nan"}
    return npz(http.post(route, params=options, content=npy(array), headers=headers))


def outputs(result):
    return {out["name"]: result.as_numpy(out["name"]) for out in result.get_response()["outputs"]}


def test_health_and_server_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("elbo")
    assert client.is_model_ready("elbo", "1")
    assert not client.is_model_ready("elbo", "2")
    assert not client.is_model_ready("other")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]


@pytest.mark.parametrize("route", ["encode", "decode", "elbo", "impute"])
@pytest.mark.parametrize("binary", [True, False])
def test_it_gives_what_the_native_route_does_and_the_metadata_promises(http, client, route, binary):
    metadata = client.get_model_metadata(route)
    (taken,) = metadata["inputs"]
    rows = ROWS[:, : taken["shape"][1]].astype({"FP32": "f4", "FP64": "f8"}[taken["datatype"]])
    result = client.infer(route, tensor(taken["name"], rows, binary), request_id="mine")
    np.testing.assert_equal(outputs(result), native(http, route, rows))
    reply = result.get_response()
    assert (reply["model_name"], reply["id"]) == (route, "mine")
    given = {out["name"]: (out["datatype"], [-1, *out["shape"][1:]]) for out in reply["outputs"]}
    assert given == {out["name"]: (out["datatype"], out["shape"]) for out in metadata["outputs"]}


def test_parameters_are_options_and_outputs_are_chosen(http, client):
    options = {"samples": 4, "seed": 2, "per_feature": True}
    wanted = [triton.InferRequestedOutput("per_feature"), triton.InferRequestedOutput("kl", False)]
    result = client.infer("elbo", tensor("x", ROWS), "1", wanted, parameters=options)
    expected = native(http, "elbo", ROWS, **options)
    assert "data" in result.get_output("kl")
    np.testing.assert_equal(outputs(result), {n: expected[n] for n in ("per_feature", "kl")})


def test_nan_is_a_gap_only_on_request(http, client):
    rows = np.where(np.eye(5, 6), np.nan, ROWS)
    with pytest.raises(InferenceServerException, match="row 0, column 'x0'"):
        client.infer("impute", tensor("x", rows))
    result = client.infer("impute", tensor("x", rows), parameters={"missing": "nan"})
    np.testing.assert_equal(outputs(result), native(http, "impute", rows))


def test_large_tensors_and_the_row_limit(http, client):
    rows = data.measurements(50_001)
    result = client.infer("encode", tensor("x", rows[1:]))
    np.testing.assert_equal(outputs(result), native(http, "encode", rows[1:]))
    with pytest.raises(InferenceServerException, match="limit of 50,000 rows"):
        client.infer("encode", tensor("x", rows))


def test_json_tensors_may_be_flat_or_nested(http):
    flat, nested = (
        answer(http.post("/v2/models/elbo/infer", json={"inputs": [TENSOR | {"data": values}]}))
        for values in ([0.5] * 12, [[0.5] * 6] * 2)
    )
    assert flat == nested
    expected = answer(http.post("/elbo", json={"x": [[0.5] * 6] * 2}))
    assert {out["name"]: out["data"] for out in flat["outputs"]} == expected


@pytest.mark.parametrize("parameters", [None, {"content_type": "np", "headers": None}])
@pytest.mark.parametrize("model", ["elbo", "numeric"])
def test_what_mlservers_clients_add_changes_nothing(http, parameters, model):
    path, added = f"/v2/models/{model}/infer", {"parameters": parameters}
    plain = answer(http.post(path, json={"inputs": [TENSOR]}))
    request = {"id": None, "inputs": [TENSOR | added], "outputs": None, **added}
    assert answer(http.post(path, json=request)) == plain
    chosen = answer(http.post(path, json=request | {"outputs": [{"name": "elbo", **added}]}))
    assert chosen["outputs"] == plain["outputs"][:1]


def test_null_in_a_json_tensor_is_nan(http):
    request = {"inputs": [TENSOR | {"data": [None] + [0.5] * 11}]}
    assert "row 0, column 'x0'" in http.post("/v2/models/elbo/infer", json=request).json()["error"]
    request["parameters"] = {"missing": "nan"}
    scores = answer(http.post("/v2/models/elbo/infer", json=request))["outputs"][0]["data"]
    assert scores == answer(http.post("/elbo", json={"x": [[None] + [0.5] * 5, [0.5] * 6]}))["elbo"]


@pytest.mark.parametrize(
    ("change", "envelope", "words"),
    [
        ({"name": "input"}, {}, "is called 'x', not 'input'"),
        ({"datatype": "BYTES"}, {}, "a label goes as its index"),
        ({"shape": [3, 6]}, {}, "does not fit its shape"),
        ({"shape": [10**30, 10**30]}, {}, "does not fit its shape"),
        ({"shape": [3, 4]}, {}, "6 values each"),
        ({"shape": [12]}, {}, "inputs.0.shape"),
        ({"shape": [0, 6], "data": []}, {}, "at least one row"),
        ({"data": ["1"] * 12}, {}, "`data` must be"),
        ({"data": [[0] * 5, [0] * 7]}, {}, "`data` must be"),
        ({"datatype": "UINT8", "data": [256] * 12}, {}, "`data` must be"),
        ({"data": [1e39] * 12}, {}, "row 0, column 'x0'"),
        ({"data": None, "parameters": {"binary_data_size": 48}}, {}, "binary_data_size"),
        ({}, {"inputs": []}, "inputs"),
        ({}, {"parameters": {"draws": 1}}, "unknown option 'draws'"),
        ({}, {"parameters": {"samples": 10_001}}, "past its limit"),
        ({}, {"outputs": [{"name": "score"}]}, "no output 'score'; there are elbo"),
    ],
)
def test_errors_have_the_protocols_form(http, change, envelope, words):
    response = http.post("/v2/models/elbo/infer", json={"inputs": [TENSOR | change], **envelope})
    assert response.status_code == 400
    assert response.json().keys() == {"error"}
    assert words in response.json()["error"]


@pytest.mark.parametrize("length", ["-1", "3", "many", "9" * 5000])
def test_a_wrong_header_length_is_400(http, length):
    headers = {"Inference-Header-Content-Length": length}
    response = http.post("/v2/models/elbo/infer", content=b"{}", headers=headers)
    assert response.status_code == 400
    assert "Inference-Header-Content-Length" in response.json()["error"]


def test_an_image_model_behind_a_key(image_bundle):
    pixels = data.blobs(3, seed=1)
    with (
        serving_in_thread(image_bundle, api_key="open-sesame") as (http, _),
        client_of(http) as client,
    ):
        assert client.is_model_ready("elbo")
        with pytest.raises(InferenceServerException, match=r"401.*API key"):
            client.infer("elbo", tensor("x", pixels))
        http.headers.update(KEY)
        result = client.infer("elbo", tensor("x", pixels), headers=KEY)
        np.testing.assert_equal(outputs(result), native(http, "elbo", pixels))
        assert not client.is_model_ready("impute")
        for model in ("impute", "other"):
            with pytest.raises(InferenceServerException, match="404"):
                client.get_model_metadata(model, headers=KEY)
