"""All that follows from an operation's declaration, once it is listed in `OPERATIONS`."""

import sys

import numpy as np
import pytest
import tritonclient.http as triton
from openapi_spec_validator import validate

import vaeserve
from tests.support import servers, verdict
from tests.support.wire import NPZ, answer, npz, refusal
from vaeserve._api.call import Call

ROWS = np.arange(-2.0, 3).repeat(6).reshape(5, 6)
EXPECTED = {"total": [-12, -6, 0, 6, 12], "words": ["low"] * 4 + ["très élevé"]}


@pytest.fixture(scope="module")
def http(numeric_bundle):
    with servers.serving(numeric_bundle, program=[sys.executable, verdict.__file__]) as server:
        yield server.http


def test_it_has_a_route_with_its_options_in_json_and_npz(http):
    body = {"x": ROWS.tolist()}
    assert answer(http.post("/verdict?most=6", json=body)) == EXPECTED
    arrays = npz(http.post("/verdict", json=body | {"most": 6}, headers=NPZ))
    assert {name: array.tolist() for name, array in arrays.items()} == EXPECTED
    assert "/verdict takes most" in refusal(http.post("/verdict?least=1", json=body), 422)
    assert "verdict" in answer(http.get("/model"))["operations"]


def test_openapi_describes_it(http):
    validate(document := answer(http.get("/openapi.json")))
    route = document["paths"]["/verdict"]["post"]
    assert route["summary"] == "Whether each row adds up to much"
    assert [option["name"] for option in route["parameters"]] == ["most"]
    assert "/Verdicts" in route["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
    words = document["components"]["schemas"]["Verdicts"]["properties"]["words"]
    assert (words["items"], words["description"]) == ({"type": "string"}, "What to make of it.")


@pytest.mark.parametrize("binary", [True, False])
def test_the_protocol_promises_text_and_gives_it(http, binary):
    x = triton.InferInput("x", ROWS.shape, "FP64").set_data_from_numpy(ROWS)
    wanted = [triton.InferRequestedOutput("words", binary)]
    with triton.InferenceServerClient(http.base_url.netloc.decode()) as client:
        promised = client.get_model_metadata("verdict")["outputs"]
        words = client.infer("verdict", [x], outputs=wanted, parameters={"most": 6})
    assert {"name": "words", "datatype": "BYTES", "shape": [-1]} in promised
    given = [word.decode() if binary else word for word in words.as_numpy("words")]
    assert given == EXPECTED["words"]


def test_its_result_is_a_frame_and_no_text_is_cut_to_that_of_the_first_chunk(http, numeric_bundle):
    model = vaeserve.load(numeric_bundle)
    model._runtime.chunk_draws = 2
    with vaeserve.Client(str(http.base_url), trust_env=False) as client:
        for either in (model, client):
            result = either._perform(Call(verdict.Verdict(most=6), ROWS))
            assert result.to_pandas().to_dict("list") == EXPECTED
            assert result.to_polars().to_dict(as_series=False) == EXPECTED
