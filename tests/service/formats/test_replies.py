import io

import numpy as np
import pytest
from PIL import Image

from tests.support import data
from tests.support.wire import (
    CUSTOMER,
    NPZ,
    answer,
    assert_same,
    npz,
)
from vaeserve_service.formats import replies

ROWS = data.measurements(4, seed=1).round()
PNG = {"Accept": "image/png"}


@pytest.mark.parametrize("route", ["/elbo?per_feature=true", "/encode", "/impute"])
def test_npz_holds_the_numeric_fields(numeric, route):
    body = {"x": ROWS.tolist()}
    expected = answer(numeric.post(route, json=body))
    expected.pop("columns", None)
    assert_same(npz(numeric.post(route, json=body, headers=NPZ)), expected)


def test_a_large_npz_is_streamed_and_whole(image):
    response = image.get("/sample?n=5000&seed=4", headers=NPZ)
    assert response.headers["transfer-encoding"] == "chunked"
    arrays = npz(response)
    assert (arrays["x"].shape, arrays["seed"]) == ((5000, 120), 4)
    last = answer(image.get("/sample?n=2&seed=4&offset=4998"))
    np.testing.assert_allclose(arrays["z"][-2:], last["z"], rtol=1e-6)


@pytest.mark.parametrize("kind", ["table", "numeric", "image"])
def test_streamed_json_equals_json_written_at_once(request, monkeypatch, kind):
    http = request.getfixturevalue(kind)
    drawn = answer(http.get("/sample?n=23&seed=1"))
    calls = [
        ("GET", "/sample?n=23&seed=1", None),
        ("POST", "/decode?parameters=true", {"z": drawn["z"]}),
        ("POST", "/encode", {"x": drawn["x"]}),
        ("POST", "/elbo?per_feature=true", {"x": drawn["x"]}),
    ]
    if kind == "table":
        rows = [CUSTOMER | {"plan": f"new {number}", "age": None} for number in range(23)]
        calls.append(("POST", "/impute", {"x": rows}))
    whole = [http.request(method, path, json=body) for method, path, body in calls]
    monkeypatch.setattr(replies, "PIECE_VALUES", 20)
    for (method, path, body), expected in zip(calls, whole, strict=True):
        response = http.request(method, path, json=body)
        assert "content-length" in expected.headers.keys() - response.headers.keys()
        assert answer(response) == answer(expected)


def test_sample_and_decode_draw_a_grid(image):
    response = image.get("/sample?n=4&mean=true", headers=PNG)
    assert response.headers["content-type"] == "image/png"
    drawn = answer(image.get(f"/sample?n=4&mean=true&seed={response.headers['x-seed']}"))
    for png in (response, image.post("/decode", json={"z": drawn["z"]}, headers=PNG)):
        grid = np.asarray(Image.open(io.BytesIO(png.content)))
        assert grid.shape == (22, 26)
        np.testing.assert_allclose(grid[12:, 14:].ravel() / 255, drawn["x"][3], atol=0.003)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        (b"", replies.JSON),
        (b"text/html,image/webp,*/*;q=0.8", replies.JSON),
        (b"text/html, image/gif, *; q=.2, */*; q=.2", replies.JSON),
        (b"*/*, image/png", replies.PNG),
        (b"image/*", replies.PNG),
        (b"application/x-npz, application/json", replies.NPZ),
        (b"application/json;q=1, application/x-npz;q=1.0", replies.JSON),
        (b"application/json;q=0.5, Application/X-NPZ", replies.NPZ),
        (b"application/json;q=0, application/*", replies.NPZ),
        (b"text/csv", None),
    ],
)
def test_accept(accept, expected):
    assert replies.preferred(accept, (replies.JSON, replies.NPZ, replies.PNG)) == expected
