"""The OpenAPI description is valid and true, and no request finds a 500 or breaks it.

FUZZ_EXAMPLES=1000 makes a longer search.
"""

import json
import os
import re

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from openapi_spec_validator import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.servers import serving_in_thread
from tests.support.wire import NPY, answer, npy
from vaeserve_service.app import App

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10))
SMALL = {"max_rows": 50, "max_samples": 300, "max_refine": 5, "threads": 1}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ROUTES = ["/encode", "/decode", "/elbo", "/impute"]

extremes = st.sampled_from([1e39, 3e38, -3e38, 1e-45, 1e19, 2**63, 10**400, "\ud800", "", "NaN"])
cells = st.floats() | st.integers() | st.none() | st.booleans() | st.text(max_size=4) | extremes
values = st.recursive(
    cells, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=6
)


@pytest.fixture(scope="module", params=["table", "numeric", "image"])
def served(request):
    with serving_in_thread(request.getfixturevalue(f"{request.param}_bundle"), **SMALL) as served:
        yield served


@pytest.fixture(scope="module")
def http(served):
    return served[0]


@pytest.fixture(scope="module")
def document(http):
    return answer(http.get("/openapi.json"))


def assert_described(document, path, response):
    operation = document["paths"][path][response.request.method.lower()]
    assert response.status_code < 500, response.text
    content = operation["responses"][str(response.status_code)]["content"]
    content_type = response.headers["content-type"].partition(";")[0]
    schema = content[content_type]["schema"] | {"components": document["components"]}
    if content_type.endswith("json"):
        jsonschema_rs.validate(schema, response.json())
    if response.is_success and path.endswith(("/decode", "/elbo", "/encode", "/infer")):
        assert b"null" not in response.content  # which is how a NaN would be written


def example_of(document, path, method="post"):
    content = document["paths"][path][method].get("requestBody", {}).get("content", {})
    return content.get("application/json", {})


def assert_examples_work(http):
    document = answer(http.get("/openapi.json"))
    for path, method in ((p, method) for p in document["paths"] for method in document["paths"][p]):
        body = example_of(document, path, method)
        if method == "post":
            schema = body["schema"] | {"components": document["components"]}
            jsonschema_rs.validate(schema, body["example"])
        response = http.request(method, path, json=body.get("example"))
        assert response.status_code == 200, (path, response.text)
        assert_described(document, path, response)


def test_it_is_valid_and_describes_every_route(served, document):
    validate(document)
    # A lone model's routes are described once, at the root.
    named = f"/models/{served[1].lone.name}"
    endpoints = {path for _, path in App(served[1])._routes if named not in path}
    schema = served[1].lone.loaded.runtime.schema
    if schema.rows_stand_alone:
        endpoints.remove("/events")
    if schema.kind == "image":
        endpoints = {path for path in endpoints if "impute" not in path}
    assert document["paths"].keys() == endpoints


def test_its_examples_work(http):
    assert_examples_work(http)


@pytest.mark.parametrize("kind", ["table", "image"])
def test_docs_work_with_a_key_behind_a_prefix_and_without_a_cdn(request, kind):
    bundle = request.getfixturevalue(f"{kind}_bundle")
    with serving_in_thread(bundle, api_key="open-sesame", root_path="/vae") as (http, _):
        page = http.get("/docs").text
        assert "//" not in page.replace("// ", "")
        assets = re.findall(r'(?:src|href)="([^":]+)"', page)
        assert [http.get(asset).status_code for asset in assets] == [200, 200]
        assert answer(http.get("/openapi.json"))["servers"] == [{"url": "/vae"}]
        http.headers["Authorization"] = "Bearer open-sesame"
        assert_examples_work(http)


@pytest.mark.parametrize("path", [*ROUTES[:3], "/sample", "/v2/models/elbo/infer"])
def test_schemathesis_finds_no_fault(http, document, path):
    operations = schemathesis.openapi.from_dict(document)[path].values()
    cases = st.one_of(
        operation.as_strategy(generation_mode=mode)
        for operation in operations
        for mode in schemathesis.GenerationMode
    )

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        case.call_and_validate(base_url=str(http.base_url), checks=CHECKS)

    check()


def spoil(value, draw):
    """The same JSON with one part, at any depth, replaced."""
    if value and isinstance(value, dict | list) and draw(st.integers(0, 9)) < 9:
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[key] = spoil(value[key], draw)
        return value
    return draw(cells | values)


@settings(max_examples=10 * EXAMPLES)
@given(st.data())
def test_spoilt_examples_find_no_fault(http, document, data):
    paths = [p for p, methods in document["paths"].items() if "post" in methods and "1" not in p]
    path = data.draw(st.sampled_from(paths))
    body = spoil(example_of(document, path)["example"], data.draw)
    if isinstance(body, dict):
        names = st.sampled_from(["samples", "seed", "explain", "refine", "parameters", "id"])
        body |= data.draw(st.dictionaries(names, st.integers(0, 3) | values, max_size=1))
    assert_described(document, path, http.post(path, content=json.dumps(body)))


@settings(max_examples=5 * EXAMPLES)
@given(st.data())
def test_any_array_finds_no_fault(served, document, data):
    http, service = served
    path = data.draw(st.sampled_from([path for path in ROUTES if path in document["paths"]]))
    width = (
        service.lone.loaded.runtime.latent_dim
        if path == "/decode"
        else service.lone.loaded.runtime.schema.width
    )
    shape = st.tuples(st.integers(1, 2), st.just(width)) | arrays.array_shapes(min_side=0)
    dtype = arrays.floating_dtypes() | arrays.unsigned_integer_dtypes() | arrays.scalar_dtypes()
    headers = data.draw(st.sampled_from([NPY, {"Content-Type": "application/x-npy; missing=nan"}]))
    body = npy(data.draw(arrays.arrays(dtype, shape)))
    assert_described(document, path, http.post(path, content=body, headers=headers))
