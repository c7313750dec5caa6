"""Arrays and pictures as bodies."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support import data
from tests.support.wire import (
    CUSTOMER,
    NPY,
    answer,
    assert_same,
    npy,
    refusal,
)

ROWS = data.measurements(4, seed=1).round()
PIXELS = data.blobs(3, seed=1)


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
    labels = {f["name"]: f["labels"] for f in answer(table.get("/model"))["data"]["columns"]}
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
