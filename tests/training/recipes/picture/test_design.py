import pytest
import torch

from tests.support import data
from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_training.reading.pictures import picture_kind
from vaeserve_training.recipes import recipe_for
from vaeserve_training.recipes.picture.design import picture_design
from vaeserve_training.settings import Settings


def design_for(side, **options):
    settings = Settings(**options)
    schema = picture_kind(Images(data.blobs(10, side, side)), settings.likelihood)
    return picture_design(schema, settings, rows=5000)


@pytest.mark.parametrize(
    ("side", "options", "architecture"),
    [
        (8, {}, "mlp"),
        (28, {}, "pyramid"),
        (28, {"likelihood": "bernoulli"}, "deep"),
        (64, {"likelihood": "bernoulli"}, "conv"),
        (28, {"hidden": (8,)}, "pyramid"),
        (28, {"architecture": "mlp", "latent_dim": 5}, "mlp"),
    ],
)
def test_the_network_fits_the_pictures_and_the_flags(side, options, architecture):
    assert design_for(side, **options).architecture == architecture


def test_a_strip_too_long_for_a_pyramid_still_gets_a_network():
    schema = picture_kind(Images(data.blobs(10, 4, 200)), "auto")
    assert picture_design(schema, Settings(), rows=5000).architecture == "deep"


def test_more_time_buys_a_wider_network():
    assert design_for(64, time_limit=30).hidden < design_for(64, time_limit=3600).hidden


@pytest.mark.parametrize("options", [{"latent_dim": 5}, {"hidden": (8, 8)}, {"posterior": "full"}])
def test_a_pyramid_refuses_the_flags_of_other_networks(options):
    with pytest.raises(InputError, match="add --architecture mlp or conv"):
        design_for(28, **options)


@pytest.mark.parametrize(("likelihood", "coupled"), [("auto", True), ("pixel", False)])
def test_only_auto_couples_colours(likelihood, coupled):
    assert picture_kind(Images(data.blobs(10, colour=True)), likelihood).coupled == coupled


@pytest.mark.parametrize("architecture", ["deep", "mlp", "conv"])
def test_no_weights_make_the_encoder_run_away(architecture):
    settings = Settings(likelihood="bernoulli", architecture=architecture, latent_dim=4)
    recipe = recipe_for(Images(data.blobs(40, 12, 12)), settings)
    vae = recipe.build(recipe.design(settings, 30)).requires_grad_(False)
    for weight in vae.encoder.parameters():
        weight *= 30
    q = vae.encode(vae.likelihood.observe(torch.from_numpy(recipe.dataset.rows(slice(40)))))
    assert q.scale.max() <= 2.72
    assert q.kl_to_standard().max() <= 4 * (10**2 / 2 + 14)  # the farthest and narrowest q
