"""What each route gives, for a table and for images."""

import json

import numpy as np
import pandas as pd
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread
from tests.support.wire import CUSTOMER, answer, assert_same, refusal

ROW = list(CUSTOMER.values())
ROWS = data.measurements(5, seed=1).tolist()
PIXELS = data.blobs(3, seed=1) / 255
SCORES = {"elbo", "reconstruction", "kl", "std_error", "log_likelihood", "p_value", "anomaly_score"}


def test_elbo_is_that_of_the_model_in_process(numeric, numeric_bundle):
    reply = answer(numeric.post("/elbo?samples=32&seed=7", json={"x": ROWS}))
    local = vaeserve.load(numeric_bundle).elbo(np.array(ROWS), samples=32, seed=7)
    assert_same(reply, {name: getattr(local, name) for name in SCORES})
    np.testing.assert_allclose(
        reply["elbo"], np.subtract(reply["reconstruction"], reply["kl"]), rtol=1e-5
    )


def test_one_draw_has_no_standard_error(numeric):
    assert answer(numeric.post("/elbo?samples=1", json={"x": ROWS})).keys() == SCORES - {
        "std_error"
    }


def test_options_mean_the_same_in_the_query_and_in_the_body(numeric):
    query = answer(numeric.post("/elbo?samples=4&seed=3&per_feature=true", json={"x": ROWS}))
    body = {"samples": 4.0, "x": ROWS, "per_feature": True}
    assert answer(numeric.post("/elbo?seed=3&samples=4", json=body)) == query
    assert answer(numeric.post("/elbo?samples=4", json={"x": ROWS}))["elbo"] != query["elbo"]


def test_per_feature_adds_up_and_surprise_finds_the_odd_cell(table):
    rows = [CUSTOMER | {"age": None}, CUSTOMER | {"balance": 90_000}]
    reply = answer(table.post("/elbo", json={"x": rows, "per_feature": True, "explain": True}))
    parts = pd.DataFrame(reply["per_feature"], columns=reply["columns"])
    np.testing.assert_allclose(parts.sum(axis=1), reply["reconstruction"], rtol=1e-4)
    assert parts["age"][0] == 0
    assert reply["columns"][np.argmax(reply["surprise"][1])] == "balance"


def test_explain_gives_an_image_a_map_of_its_pixels(image):
    reply = answer(image.post("/elbo?explain=true", json={"x": PIXELS.tolist()}))
    assert np.shape(reply["surprise"]) == (3, 120)
    assert "columns" not in reply


def test_refinement_raises_the_mean_elbo_and_moves_the_posterior(image):
    def ask(route, steps):
        return answer(image.post(route, params={"refine": steps}, json={"x": PIXELS.tolist()}))

    assert np.mean(ask("/elbo", 50)["elbo"]) > np.mean(ask("/elbo", 0)["elbo"])
    assert ask("/encode", 5)["mean"] != ask("/encode", 0)["mean"]


def test_encode_gives_the_cholesky_factor_of_a_full_posterior_only(numeric, image):
    full = answer(numeric.post("/encode", json={"x": ROWS}))
    factor = np.array(full["scale_tril"])
    assert not np.triu(factor, 1).any()
    np.testing.assert_allclose(np.exp(full["log_var"]), (factor**2).sum(2), rtol=1e-4)
    diagonal = answer(image.post("/encode", json={"x": PIXELS.tolist()}))
    assert {name: np.shape(v) for name, v in diagonal.items()} == {
        "mean": (3, 4),
        "log_var": (3, 4),
    }


def test_decode_gives_labels_and_on_request_the_parameters(table):
    model = answer(table.get("/model"))
    body = {"z": [[0] * model["latent_dim"]] * 2}
    assert answer(table.post("/decode", json=body)).keys() == {"x", "columns"}
    reply = answer(table.post("/decode?parameters=true", json=body))
    assert set(pd.DataFrame(reply["x"], columns=reply["columns"])["plan"]) < {
        "basic",
        "plus",
        "pro",
    }
    widths = {name: len(rows[0]) for name, rows in reply["parameters"].items()}
    assert widths == {name: len(entries) for name, entries in model["parameters"].items()}


def test_a_sample_is_fresh_and_its_seed_repeats_it(table):
    first, second = (answer(table.get("/sample?n=20")) for _ in range(2))
    assert first["x"] != second["x"]
    assert answer(table.get("/sample", params={"n": 20, "seed": first["seed"]})) == first
    assert pd.DataFrame(first["x"], columns=first["columns"])["visits"].dtype == np.int64
    assert len(answer(table.post("/elbo", json={"x": first["x"]}))["elbo"]) == 20


def test_sample_options(numeric):
    means = answer(numeric.get("/sample?n=4&seed=1&mean=true"))
    decoded = answer(numeric.post("/decode", json={"z": means["z"]}))
    np.testing.assert_allclose(means["x"], decoded["x"], atol=1e-4)
    cool = answer(numeric.get("/sample?n=4&seed=1&temperature=0.5"))
    np.testing.assert_allclose(cool["z"], 0.5 * np.array(means["z"]), atol=1e-6)
    assert answer(numeric.get("/sample?n=2&seed=1&offset=2"))["z"] == means["z"][2:]


def test_impute_fills_the_gaps_and_leaves_every_other_cell_untouched(table):
    rows = [
        CUSTOMER | {"age": None, "balance": 0.1 + 0.2, "spend": 123.456789012345},
        CUSTOMER | {"plan": None, "region": " NORTH"},
        CUSTOMER | {"plan": 'new "]\\ \ud800', "region": 10**30, "visits": None},
        CUSTOMER | {"plan": True},
    ]
    reply = answer(table.post("/impute", content=json.dumps({"x": rows})))
    assert reply["columns"] == list(CUSTOMER)
    for row, filled in zip(rows, reply["x"], strict=True):
        assert None not in filled
        given = {name: value for name, value in row.items() if value is not None}
        assert given.items() <= dict(zip(CUSTOMER, filled, strict=True)).items()
    assert type(reply["x"][0][5]) is int
    assert reply["x"][1][0] in ("basic", "plus", "pro")


def test_object_rows_may_be_in_any_order_and_hold_ignored_columns(table):
    turned = dict(reversed(CUSTOMER.items())) | {"customer_id": "C1"}
    listed, keyed = (answer(table.post("/elbo", json={"x": [row]})) for row in (ROW, turned))
    assert keyed == listed


def test_a_label_that_training_never_saw_is_unlikely_and_no_error(table):
    rows = [CUSTOMER, CUSTOMER | {"region": "moon"}]
    usual, unseen = answer(table.post("/elbo", json={"x": rows}))["elbo"]
    assert unseen < usual - 3


def test_images_may_be_flat_or_nested_or_both(image):
    flat, nested = PIXELS.reshape(3, -1).tolist(), PIXELS.tolist()
    forms = flat, nested, [flat[0], *nested[1:]]
    first, *others = (answer(image.post("/elbo", json={"x": rows})) for rows in forms)
    assert others == [first, first]


def test_model_describes_a_table_and_an_image(table, image):
    response = table.get("/model")
    model = answer(response)
    assert model["id"] == response.headers["x-model-id"]
    assert (model["columns"], model["types"][0]) == (list(CUSTOMER), "categorical")
    assert (model["device"], model["prior"]) == ("cpu", "mixture")
    assert model["held_out"]["rows"] > 0
    defaults = {"max_body_bytes": 2**26, "max_rows": 100_000, "max_samples": 10_000}
    defaults |= {"max_work": 5_000_000, "max_reply_values": 20_000_000}
    assert defaults.items() <= model["limits"].items()
    assert answer(image.get("/model"))["shape"] == [10, 12]


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/health"])
def test_health(numeric, path):
    assert answer(numeric.get(path)) == {"status": "ok"}
    assert numeric.head(path).status_code == 200


def test_unknown_routes_and_methods_are_problems(numeric):
    assert "/docs" in refusal(numeric.get("/score"), 404)
    assert "/docs" in refusal(numeric.post("/elbo/"), 404)
    response = numeric.get("/elbo")
    assert "POST" in refusal(response, 405)
    assert response.headers["allow"] == "POST"
    assert response.headers["x-model-id"] == numeric.get("/healthz").headers["x-model-id"]


@pytest.mark.parametrize("kind", ["numeric", "image"])
def test_bound_buffers_give_the_same_answers(request, kind):
    plain, bundle = (request.getfixturevalue(name) for name in (kind, f"{kind}_bundle"))
    with serving_in_thread(bundle, bind=True, threads=1) as (bound, service):
        assert service.lone.loaded.runtime.bound
        for count in (1, 5, 300):
            query = {"n": count, "seed": 2, "mean": True}
            drawn = answer(plain.get("/sample", params=query))
            assert_same(answer(bound.get("/sample", params=query)), drawn)
            for route, name in (("/elbo", "x"), ("/encode?refine=2", "x"), ("/decode", "z")):
                body = {name: drawn[name]}
                assert_same(*(answer(http.post(route, json=body)) for http in (plain, bound)))
