import io

import pytest
from PIL import Image

from tests.support import data
from tests.support.servers import serving_in_thread, settled, wait_for
from tests.support.wire import (
    NPY,
    ONE,
    answer,
    connect,
    metric,
    npy,
    overloaded,
    post_head,
    refusal,
)
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import decoded_bytes

ROWS = data.measurements(5000, seed=1)


def test_bytes_in_flight_are_bounded_and_given_back(numeric_bundle):
    body = npy(ROWS)
    with serving_in_thread(numeric_bundle, max_bytes_in_flight=300_000) as (http, service):
        with connect(http) as connection:
            connection.sendall(post_head("/encode", len(body)) + body[:200_000])
            wait_for(lambda: metric(http, "bytes_in_flight") == 200_000)
            for content in (body, iter([body])):
                assert "bytes" in overloaded(http.post("/encode", content=content, headers=NPY))
            assert "bytes" in overloaded(http.get("/sample?n=5000"))
            answer(http.post("/elbo", json=ONE))
        wait_for(lambda: settled(service))
        # Alone, a request may take more than the bound.
        answer(http.post("/elbo?per_feature=true&samples=1", content=body, headers=NPY))
        refusal(http.post("/elbo", content=body[:-1], headers=NPY), 400)
        wait_for(lambda: settled(service))


def test_a_modest_request_passes_uploads_that_fill_the_bound(numeric_bundle):
    most = 4 * 2**20
    with (
        serving_in_thread(numeric_bundle, max_bytes_in_flight=most) as (http, _),
        connect(http) as full,
    ):
        full.sendall(post_head("/encode", most + 1) + bytes(most))
        wait_for(lambda: metric(http, "bytes_in_flight") == most)
        answer(http.post("/encode", content=npy(ROWS[:1500]), headers=NPY))
        overloaded(http.post("/encode", content=npy(ROWS.repeat(2, 0)), headers=NPY))


def test_a_pictures_decoded_size_counts():
    Image.new("L", (6000, 3000)).save(file := io.BytesIO(), "PNG")
    schema = PictureKind(shape=(8, 8), likelihood="pixel", resize="cover")
    assert decoded_bytes(file.getvalue(), schema) == 6000 * 3000
    with pytest.raises(InputError, match="resize it first"):
        decoded_bytes(file.getvalue(), schema.changed(resize="none"))
