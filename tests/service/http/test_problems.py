"""Each refusal has the right status, and says where the fault is and what to do."""

import json

import numpy as np
import pytest

from tests.support.servers import serving_in_thread
from tests.support.wire import CUSTOMER, NPY, answer, npy, refusal

ROW = [0.5] * 6


def with_cell(text):
    """Two rows of six, with `text` in row 1, column x2."""
    return b'{"x": [[1, 2, 3, 4, 5, 6], [1, 2, %b, 4, 5, 6]]}' % text.encode()


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        *((cell, "is not a number") for cell in ("true", '"old"', "[3]", "{}")),
        (json.dumps("long " * 20_000), "is not a number"),
        *(
            (cell, "a finite number")
            for cell in (
                "NaN",
                "Infinity",
                "-Infinity",
                "1e39",
                "-1e39",
                "1e999",
                '"1e39"',
                '"inf"',
            )
        ),
        *(("9" * digits, "a finite number") for digits in (40, 400, 5000)),
    ],
    ids=lambda text: f"{text[:10]} ({len(text)})",
)
def test_a_bad_cell_is_named_by_row_and_column(numeric, cell, problem):
    detail = refusal(numeric.post("/elbo", content=with_cell(cell)), 422)
    assert detail.startswith("row 1, column 'x2': ")
    assert problem in detail
    assert "null" in detail


@pytest.mark.parametrize(("text", "cell"), [('"1.5"', "1.5"), ('"nan"', "null"), ('""', "null")])
def test_text_means_what_it_would_in_a_file(numeric, text, cell):
    spelt, plain = (numeric.post("/elbo", content=with_cell(given)) for given in (text, cell))
    assert answer(spelt) == answer(plain)


@pytest.mark.parametrize("cell", ["NaN", "1e39", "true", '"1.5"', "null", "9" * 400])
def test_a_bad_latent_is_named_by_row_and_place(numeric, cell):
    response = numeric.post("/decode", content=f'{{"z": [[0, 0], [0, {cell}]]}}')
    assert refusal(response, 422).startswith("row 1: value 1 is")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"x": [ROW, ROW[:5]]}, "row 1: expected 6 values, got 5"),
        ({"x": [ROW, ROW[:5], [*ROW, 1]]}, "row 1: expected 6 values, got 5"),
        ({"x": [[ROW]]}, "row 0: expected 6 values, got 1"),
        ({"x": [[[value] for value in ROW]]}, "row 0, column 'x0'"),
        ({"x": [[[1, 2], [], 3, 4, 5, 6]]}, "row 0, column 'x0'"),
        ({"x": ROW}, "send a list of rows, also for one row"),
        ({"x": []}, "no rows"),
        ({"x": [[]]}, "expected 6 values, got 0"),
        ({"x": None}, '"x" is a list of rows'),
        ({"z": [ROW]}, '"x" is a list of rows'),
        ([ROW], '"x" is a list of rows'),
        ({"x": [ROW], "sample": 3}, "unknown option 'sample'; /elbo takes samples, seed"),
        ({"x": [ROW], "samples": "3"}, "option 'samples' should be a valid integer"),
        ({"x": [ROW], "samples": True}, "option 'samples' should be a valid integer"),
        ({"x": [ROW], "samples": 1.5}, "option 'samples' should be a valid integer"),
        ({"x": [ROW], "seed": 2**63}, "option 'seed' should be less than or equal"),
        ({"x": [ROW], "explain": 1}, "option 'explain' should be a valid boolean"),
        ({"x": [ROW], "\ud800": 1}, "option"),
    ],
)
def test_a_wrong_body_is_explained(numeric, body, words):
    assert words in refusal(numeric.post("/elbo", content=json.dumps(body)), 422)


def test_a_row_too_extreme_to_fill_is_named(numeric):
    reply = numeric.post("/impute", json={"x": [ROW, [None] + [3e38] * 5]})
    assert "row 1: the input is so extreme" in refusal(reply, 422)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/elbo?sample=3", "unknown option 'sample'"),
        ("/elbo?samples=0", "option 'samples' should be greater than or equal to 1"),
        ("/elbo?samples=many", "option 'samples' should be a valid integer"),
        ("/elbo?samples=2&samples=3", "option 'samples' is given twice"),
        ("/elbo?seed=2", "option 'seed' differs between the query and the body"),
        ("/elbo?%ff=1", "unknown option"),
        ("/sample?count=3", "unknown option 'count'"),
        ("/sample?temperature=nan", "option 'temperature'"),
        ("/sample?n=" + "9" * 30, "limit of 100,000 rows"),
    ],
)
def test_a_wrong_query_is_explained(numeric, path, words):
    method = "GET" if path.startswith("/sample") else "POST"
    assert words in refusal(numeric.request(method, path, json={"x": [ROW], "seed": 1}), 422)


def test_thousands_of_options_are_refused_as_a_whole(numeric):
    options = {f"o{number}": 1 for number in range(2000)}
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 6], "data": ROW}
    for response in (
        numeric.post("/elbo", json={"x": [ROW], **options}),
        numeric.post("/elbo", json={"x": [ROW]}, params=options),
        numeric.post("/v2/models/elbo/infer", json={"inputs": [tensor], "parameters": options}),
    ):
        assert response.is_client_error
        assert "there are 2,000 options" in response.text


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (CUSTOMER | {"colour": 1}, "row 0, column 'colour': the model has no such column"),
        (
            dict(list(CUSTOMER.items())[1:]),
            "row 0, column 'plan': this column is absent; give null",
        ),
        (CUSTOMER | {"plan": ["pro"]}, "row 0, column 'plan': a list is not a category's label"),
        (CUSTOMER | {"age": "old"}, "row 0, column 'age': 'old' is not a number"),
    ],
)
def test_a_wrong_object_row_is_explained(table, row, words):
    assert refusal(table.post("/elbo", json={"x": [row]}), 422).startswith(words)


def test_wrong_images_are_explained(image):
    pixels = np.zeros((2, 10, 12))
    assert "expected 120" in refusal(image.post("/elbo", json={"x": pixels.mT.tolist()}), 422)
    assert "table" in refusal(image.post("/impute", json={"x": pixels.tolist()}), 422)
    pixels[1, 0, 7] = 255
    detail = refusal(image.post("/elbo", json={"x": pixels.tolist()}), 422)
    assert detail.startswith("row 1: value 7 is 255")
    assert "divide 8-bit values by 255" in detail


@pytest.mark.parametrize(
    ("body", "words"),
    [
        pytest.param(b"", "not valid JSON", id="empty"),
        pytest.param(b'{"x": [[1, 2', "line 1 column 13", id="cut short"),
        pytest.param(b"{'x': [[1]]}", "double quotes", id="Python"),
        pytest.param(with_cell("3") + b"{}", "Extra data", id="two documents"),
        pytest.param(b'{"x": [["caf\xe9"]]}', "UTF-8", id="Latin-1"),
        pytest.param(with_cell("3").decode().encode("utf-16"), "UTF-8", id="UTF-16"),
        pytest.param(npy([ROW]), "set Content-Type", id="unlabelled array"),
        pytest.param(b'{"x":' + b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b'{"x":' * 1_000_000, "nested too deeply", id="deep and large"),
    ],
)
def test_what_cannot_be_parsed_is_400(numeric, body, words):
    assert words in refusal(numeric.post("/elbo", content=body), 400)


@pytest.mark.parametrize(
    "content_type",
    ["application/x-www-form-urlencoded", "text/plain;charset=UTF-8", "Application/JSON ; a=b"],
)
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("cell", ["3", "null"])
def test_json_is_read_as_common_tools_send_it(numeric, content_type, mark, cell):
    headers = {"Content-Type": content_type}
    response = numeric.post("/elbo", content=mark + with_cell(cell), headers=headers)
    assert answer(response) == answer(numeric.post("/elbo", content=with_cell(cell)))


@pytest.mark.parametrize(
    ("headers", "status", "words"),
    [
        ({"Content-Type": "text/csv"}, 415, "'text/csv'; send application/json, application/x-npy"),
        ({"Content-Type": "image/png"}, 415, "send application/json"),
        ({"Content-Encoding": "gzip"}, 415, "without Content-Encoding"),
        ({"Accept": "image/png"}, 406, "application/json or application/x-npz"),
    ],
)
def test_other_types_are_refused(numeric, headers, status, words):
    assert words in refusal(numeric.post("/elbo", content=with_cell("3"), headers=headers), status)


@pytest.fixture(scope="module")
def limited(numeric_bundle):
    limits = {"max_body_bytes": 2000, "max_rows": 10, "max_samples": 50, "max_refine": 3}
    with serving_in_thread(numeric_bundle, **limits, max_work=200, max_reply_values=72) as served:
        yield served[0]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit_is_413(limited, chunked):
    def post(size):
        body = with_cell("3").ljust(size)
        return limited.post("/elbo", content=iter([body[:900], body[900:]]) if chunked else body)

    assert ("content-length" in post(2000).request.headers) != chunked
    assert post(2000).status_code == 200
    for size in (2001, 3_000_000):
        assert "limit of 2,000 bytes; send fewer rows" in refusal(post(size), 413)


@pytest.mark.parametrize(
    ("within", "past", "words"),
    [
        ((10, ""), (11, ""), "limit of 10 rows; send fewer"),
        ((1, "samples=50"), (1, "samples=51"), "'samples' is past its limit of 50"),
        ((1, "refine=3"), (1, "refine=4"), "'refine' is past its limit of 3"),
        ((4, "samples=50"), (5, "samples=50"), "work limit of 200"),
        ((3, "refine=1"), (4, "refine=1"), "keep to 3 rows a request, or lower 'refine'"),
        ((5, "per_feature=true"), (6, "per_feature=true"), "limit of 72 values"),
    ],
)
@pytest.mark.parametrize("binary", [False, True])
def test_each_limit_is_exact(limited, within, past, words, binary):
    def post(count, query):
        rows = [ROW] * count
        body = {"content": npy(rows), "headers": NPY} if binary else {"json": {"x": rows}}
        return limited.post(f"/elbo?{query}", **body)

    assert post(*within).status_code == 200
    assert words in refusal(post(*past), 422)


def test_limits_hold_for_samples_too(limited):
    assert limited.get("/sample?n=9").status_code == 200
    assert "72 values" in refusal(limited.get("/sample?n=10"), 422)
    assert "10 rows" in refusal(limited.get("/sample?n=11"), 422)
