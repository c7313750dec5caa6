import pytest

from tests.support import data
from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_training.fit.design import Design
from vaeserve_training.recipes.picture.dataset import picture_kind
from vaeserve_training.settings import Settings


def design_for(side, **options):
    settings = Settings(**options)
    schema = picture_kind(Images(data.blobs(10, side, side)), settings.likelihood)
    return Design.of(settings, schema, rows=5000)


@pytest.mark.parametrize(
    ("side", "options", "architecture"),
    [
        (8, {}, "mlp"),
        (28, {}, "pyramid"),
        (28, {"likelihood": "bernoulli"}, "deep"),
        (64, {"likelihood": "bernoulli"}, "conv"),
        (28, {"latent_dim": 5}, "mlp"),
        (64, {"hidden": (8, 8)}, "conv"),
        (28, {"posterior": "full"}, "mlp"),
    ],
)
def test_the_network_fits_the_pictures_and_the_flags(side, options, architecture):
    assert design_for(side, **options).architecture == architecture


def test_a_strip_too_long_for_a_pyramid_still_gets_a_network():
    schema = picture_kind(Images(data.blobs(10, 4, 200)), "auto")
    assert Design.of(Settings(), schema, rows=5000).architecture == "deep"


def test_more_time_buys_a_wider_network():
    assert design_for(64, time_limit=30).hidden < design_for(64, time_limit=3600).hidden


def test_a_pyramid_refuses_a_number_of_latents():
    with pytest.raises(InputError, match="no --latent-dim"):
        design_for(28, architecture="pyramid", latent_dim=5)


@pytest.mark.parametrize(("likelihood", "coupled"), [("auto", True), ("pixel", False)])
def test_only_auto_couples_colours(likelihood, coupled):
    assert picture_kind(Images(data.blobs(10, colour=True)), likelihood).coupled == coupled
