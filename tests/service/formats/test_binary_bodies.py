"""Arrays and pictures, in and out."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support import data
from tests.support.wire import CUSTOMER, NPY, NPZ, answer, assert_same, npy, npz, refusal
from vaeserve_service.formats import replies

ROWS = data.measurements(4, seed=1).round()
PIXELS = data.blobs(3, seed=1)
PNG = {"Accept": "image/png"}


def picture(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return {"content": file.getvalue(), "headers": {"Content-Type": f"image/{kind}"}}


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">f4", "<f2", ">i4", "i1", "longdouble"])
@pytest.mark.parametrize("order", "CF")
def test_an_array_scores_as_its_json_does(numeric, dtype, order):
    response = numeric.post("/elbo", content=npy(ROWS.astype(dtype, order)), headers=NPY)
    assert answer(response) == answer(numeric.post("/elbo", json={"x": ROWS.tolist()}))


@pytest.mark.parametrize("shape", [(3, 120), (3, 10, 12), (3, 10, 12, 1)])
def test_8_bit_pixels_run_to_255(image, shape):
    response = image.post("/encode", content=npy(PIXELS.reshape(shape)), headers=NPY)
    assert_same(
        answer(response), answer(image.post("/encode", json={"x": (PIXELS / 255).tolist()}))
    )


def test_nan_is_a_gap_only_where_the_caller_says_so(table):
    labels = {f["name"]: f["labels"] for f in answer(table.get("/model"))["features"]}
    row = CUSTOMER | {name: labels[name].index(CUSTOMER[name]) for name in ("plan", "region")}
    body = npy([list((row | {"age": np.nan}).values())])
    detail = refusal(table.post("/elbo", content=body, headers=NPY), 422)
    assert detail.startswith("row 0, column 'age'")
    headers = {"Content-Type": "application/x-npy; missing=nan"}
    expected = answer(table.post("/elbo", json={"x": [CUSTOMER | {"age": None}]}))
    assert answer(table.post("/elbo", content=body, headers=headers)) == expected


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        pytest.param(npy(np.array([{}]), allow_pickle=True), 400, "plain numbers", id="pickle"),
        pytest.param(npy(ROWS)[:-1], 400, "does not match its length", id="cut short"),
        pytest.param(b'{"x": []}', 400, "not a NumPy array", id="JSON"),
        pytest.param(npy(ROWS[0]), 422, "(n, 6), but got shape (6,)", id="one axis"),
        pytest.param(npy(np.float32(1)), 422, "but got shape ()", id="no axis"),
        pytest.param(npy(ROWS.T), 422, "but got shape (6, 4)", id="transposed"),
        pytest.param(npy(ROWS[:0]), 422, "no rows", id="no rows"),
        pytest.param(npy(np.empty((2**40, 0))), 422, "limit of 100,000", id="empty rows"),
        pytest.param(npy(ROWS + np.inf), 422, "row 0, column 'x0'", id="infinite"),
        pytest.param(npy(ROWS + 1e39), 422, "float32", id="past float32"),
    ],
)
def test_a_wrong_array_is_explained(numeric, body, status, words):
    assert words in refusal(numeric.post("/elbo", content=body, headers=NPY), status)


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


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_picture_scores_as_its_pixels_do(image, kind):
    body = picture(PIXELS[0], kind)
    pixels = np.asarray(Image.open(io.BytesIO(body["content"])))
    expected = answer(image.post("/elbo", content=npy(pixels[None]), headers=NPY))
    assert answer(image.post("/elbo", **body)) == expected


def test_a_wrong_picture_is_explained(image):
    body = picture(PIXELS[0], "png")
    assert "Content-Type" in refusal(image.post("/decode", **body), 415)
    assert "damaged" in refusal(
        image.post("/elbo", **body | {"content": body["content"][:60]}), 400
    )
    assert "10 × 12; resize" in refusal(image.post("/elbo", **picture(PIXELS[0].T, "png")), 422)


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
