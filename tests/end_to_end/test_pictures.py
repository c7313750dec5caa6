"""A pyramid, as its users meet it."""

import numpy as np
import pytest

import vaeserve
from tests.support import data
from tests.support.servers import serving_in_thread

PICTURES = data.blobs(40, 14, 20, colour=True, seed=1)


@pytest.fixture(scope="module")
def model(pyramid_bundle):
    return vaeserve.load(pyramid_bundle)


def test_z_is_one_flat_vector_that_rebuilds_its_picture(model):
    described, mean = model.describe(), model.encode(PICTURES).mean
    assert described["global_latents"] < described["latent_dim"] == mean.shape[1]
    error = model.decode(mean).x.reshape(PICTURES.shape) - PICTURES / 255
    assert error.std() < 0.1 * PICTURES.std() / 255


def test_its_bounds_stand_in_order(model):
    plain, refined = model.elbo(PICTURES[:4]), model.elbo(PICTURES[:4], refine=20)
    assert (plain.elbo < plain.log_likelihood).all()
    assert (plain.elbo < refined.elbo).all()
    assert (refined.log_likelihood < 0).all()  # of a probability
    assert (refined.anomaly_score == plain.anomaly_score).all()


def test_a_small_defect_is_flagged_and_pointed_at(model):
    marked = PICTURES.copy()
    marked[:, 8:11, 3:6] ^= 128
    usual, scores = model.elbo(PICTURES), model.elbo(marked, explain=True)
    assert np.mean(usual.p_value <= 0.05) < 0.2
    assert np.mean(scores.p_value <= 0.05) > 0.9
    heat = scores.surprise.reshape(marked.shape).sum(3)
    assert (heat[:, 7:12, 2:7].max((1, 2)) == heat.max((1, 2))).all()


def test_the_service_refuses_more_draws_than_it_can_hold(pyramid_bundle):
    with serving_in_thread(pyramid_bundle) as (http, _):
        reply = http.post("/elbo?samples=10000", json={"x": (PICTURES[:1] / 255).tolist()})
    assert reply.status_code == 422
    assert "'samples' is past the limit" in reply.text
