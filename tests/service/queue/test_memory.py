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
