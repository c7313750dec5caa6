"""The explorer with several pictures at once, and with a model that draws none."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import photographs
from tests.support.pages import fits, settle, visit
from tests.support.servers import serving_in_thread
from vaeserve_model.kinds.picture.maps import overlaid


def png(name, pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return {"name": name, "mimeType": "image/png", "buffer": file.getvalue()}


@pytest.fixture(scope="module")
def http(backbone_bundle):
    with serving_in_thread(backbone_bundle) as (http, _):
        yield http


def test_several_pictures_come_worst_first_with_the_maps_that_python_draws(page, http):
    good = photographs.cloth(2, seed=1)
    stained = photographs.stained(good, 4, 1)[0].repeat(6, 0).repeat(4, 1)
    files = [png("a.png", good[0]), png("b.png", good[1]) | {"buffer": b"no"}]
    files += [png("<b>c.png", stained), png("d.png", good[1])]
    page.goto(str(http.base_url))
    page.set_input_files(".drop input", files)
    cards = page.locator(".cards li")
    expect(cards).to_have_count(4)
    settle(page)
    expect(page.locator("#samples, #latents, [name=open]")).to_have_count(0)
    expect(cards.first).to_contain_text("<b>c.png")
    expect(cards.first).to_contain_text("bottom left")
    expect(cards.last).to_contain_text("b.png is not a picture")
    expect(page.locator(".source")).to_contain_text("Scored <b>c.png")

    headers = {"Content-Type": "image/png"}
    scores = http.post("/elbo?explain=true", content=files[2]["buffer"], headers=headers).json()
    scale = http.get("/model").json()["surprise_scale"]
    expected = np.asarray(overlaid(stained, np.array(scores["surprise"][0]), scale), int)
    read = "c => [...c.getContext('2d').getImageData(0, 60, c.width, 180).data]"
    drawn = np.reshape(cards.first.locator("canvas").evaluate(read), (180, -1, 4))[..., :3]
    assert abs(drawn - expected[60:]).max() < 16 < abs(expected - stained).max() / 4

    page.get_by_role("img", name="d.png, with its map").click()
    expect(page.locator(".source")).to_contain_text("Scored d.png")
    page.set_viewport_size({"width": 360, "height": 640})
    assert fits(page)
    page.set_input_files(".drop input", files[0])
    expect(page.locator(".sheet")).to_be_hidden()


def test_the_pages_own_example_is_ordinary(page, image_bundle):
    with serving_in_thread(image_bundle) as (http, _):
        visit(page, http.base_url)
        expect(page.locator(".verdict strong")).to_have_text("Typical")
