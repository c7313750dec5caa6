import asyncio
import dataclasses
import io
import socket
import warnings

import httpx
import numpy as np
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving, serving_in_thread
from tests.support.wire import npz

ROWS = data.customers(90, seed=2)
CALLS = {
    "encode": lambda model: model.encode(ROWS, refine=2),
    "decode": lambda model: model.decode(
        np.linspace(-1, 1, 50 * 9).reshape(50, 9), parameters=True
    ),
    "sample": lambda model: model.sample(70, seed=5, temperature=0.7),
    "elbo": lambda model: model.elbo(ROWS, samples=8, seed=3, per_feature=True, explain=True),
    "impute": lambda model: model.impute(ROWS.assign(plan=None, region="elsewhere"), samples=32),
    "drift": lambda model: model.drift(ROWS.assign(plan="pro"), level=0.05),
}


@pytest.fixture(scope="module")
def url(table_bundle):
    """Its limits are so low that every call above has to be split."""
    limits = ["--max-rows", 40, "--max-work", 2000, "--max-body-bytes", 2500]
    with serving(table_bundle, *limits, env={"VAESERVE_API_KEY": "key"}) as server:
        yield server.url


def assert_same(got, expected):
    if dataclasses.is_dataclass(expected):
        assert type(got) is type(expected)
        got, expected = vars(got), vars(expected)
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        for name in expected:
            assert_same(got[name], expected[name])
    elif isinstance(expected, np.ndarray):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        for cell, wanted in zip(got.flat, expected.flat, strict=True):
            assert cell == (
                wanted
                if isinstance(wanted, str)
                else pytest.approx(wanted, 1e-3, 0.011, nan_ok=True)
            )
    else:
        assert got == expected


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_both_clients_match_the_model_in_process(table_bundle, url, call, recwarn):
    warnings.simplefilter("always", vaeserve.DataWarning)

    async def awaited():
        async with vaeserve.AsyncClient(url, api_key="key") as client:
            return await call(client)

    expected = call(vaeserve.load(table_bundle))
    with vaeserve.Client(url, api_key="key") as client:
        assert_same(call(client), expected)
    assert_same(asyncio.run(awaited()), expected)
    said = [("'elsewhere' (90)" in str(each.message), each.filename) for each in recwarn]
    assert said == [(True, __file__)] * (3 if call is CALLS["impute"] else 0)


class FromTheFuture(httpx.HTTPTransport):
    """A later release's service, with a new field in every object and every reply."""

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        headers = {"x-model-id": response.headers["x-model-id"]}
        if request.url.path == "/model":
            model = response.json(object_hook=lambda fields: fields | {"novelty": ["new"]})
            del model["parameters"]["novelty"]  # its keys are data, not fields
            for rule in model["data"]["row_rules"]:
                rule.get("rounding", {}).pop("novelty", None)  # and so are these
            return httpx.Response(200, headers=headers, json=model)
        arrays, body = npz(response), io.BytesIO()
        np.savez(body, **arrays, novelty=np.zeros(3))
        return httpx.Response(200, headers=headers, content=body.getvalue())


@pytest.mark.parametrize("name", ["encode", "decode", "sample", "elbo"])
def test_fields_that_the_client_does_not_know_are_ignored(table_bundle, url, name):
    with vaeserve.Client(url, api_key="key", transport=FromTheFuture()) as client:
        assert "novelty" in client.describe()["data"]["columns"][0]
        assert_same(CALLS[name](client), CALLS[name](vaeserve.load(table_bundle)))


def test_errors_carry_the_services_explanation(url):
    with (
        vaeserve.Client(url) as client,
        pytest.raises(vaeserve.ServiceError, match="API key") as refused,
    ):
        client.sample()
    assert refused.value.status == 401
    with (
        vaeserve.Client(url, api_key="key") as client,
        pytest.raises(vaeserve.RejectedError, match="limit of 10,000"),
    ):
        client.elbo(ROWS, samples=20_000)


def test_a_row_is_named_by_its_place_in_the_whole_call(numeric_bundle):
    extreme = np.zeros((90, 6))
    extreme[77, :2] = 1e38, np.nan
    with (
        serving_in_thread(numeric_bundle, max_rows=40) as (http, _),
        vaeserve.Client(str(http.base_url)) as client,
        pytest.raises(vaeserve.InputError, match=r"^row 77: .* extreme"),
    ):
        client.impute(extreme)


def test_service_that_is_not_there_is_an_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = vaeserve.Client(f"http://127.0.0.1:{unused.getsockname()[1]}")
        with client, pytest.raises(vaeserve.ServiceError, match="no answer") as failed:
            client.sample()
    assert failed.value.status is None


class Overloaded(httpx.HTTPTransport):
    def __init__(self, times):
        super().__init__()
        self.times = times

    def handle_request(self, request):
        self.times -= 1
        if self.times >= 0:
            return httpx.Response(503, headers={"Retry-After": "4"})
        return super().handle_request(request)


def test_503_is_retried_after_the_time_that_it_names(url, monkeypatch):
    waits = []
    monkeypatch.setattr("vaeserve._client.clients.time.sleep", waits.append)
    with vaeserve.Client(url, api_key="key", transport=Overloaded(2)) as client:
        assert len(client.sample(3).x) == 3
    assert len(waits) == 2
    assert all(4 <= wait <= 5 for wait in waits)
    with (
        vaeserve.Client(url, retries=2, transport=Overloaded(3)) as client,
        pytest.raises(vaeserve.ServiceError, match="503"),
    ):
        client.sample()


def test_call_starts_again_when_the_model_is_replaced_part_way(url, numeric_bundle):
    with serving_in_thread(numeric_bundle) as (replacement, _):

        class Replaced(httpx.HTTPTransport):
            requests = 0

            def handle_request(self, request):
                self.requests += 1
                if self.requests > 2:  # after the description and the first piece
                    request.url = request.url.copy_with(port=replacement.base_url.port)
                return super().handle_request(request)

        with vaeserve.Client(url, api_key="key", transport=Replaced()) as client:
            assert_same(client.sample(70, seed=1), vaeserve.load(numeric_bundle).sample(70, seed=1))
