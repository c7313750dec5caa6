"""The explorer page, in a real browser against a real server."""

import io
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import data
from tests.support.pages import field, fits, press, settle, visit
from tests.support.servers import serving_in_thread
from vaeserve_model.kinds.picture.maps import overlaid

MARKUP = "<img src=x onerror=alert(1)>"
KEY = "open-sésame"
TO_PYTHON = str.maketrans({"\N{MINUS SIGN}": "-", ",": None})


def shown_elbo(page):
    return float(re.search(r"ELBO (\S+)", page.inner_text(".verdict"))[1].translate(TO_PYTHON))


def pixels(canvas):
    read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return np.reshape(canvas.evaluate(read), (-1, 4))[:, :3]


def png(array, name="spot.png"):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return {"name": name, "mimeType": "image/png", "buffer": file.getvalue()}


@contextmanager
def proxy(upstream, prefix):
    """Serves `upstream` under `prefix`, which it strips, and nothing outside it."""

    class Forwarder(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.removeprefix(prefix)
            headers = [(name, value.encode("latin-1")) for name, value in self.headers.items()]
            reply = upstream.request(self.command, path, content=body, headers=headers)
            self.send_response(reply.status_code)
            for name in reply.headers.keys() - {"transfer-encoding"}:
                self.send_header(name, reply.headers[name])
            self.end_headers()
            return self.wfile.write(reply.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}/"
        finally:
            server.shutdown()


def test_the_page_allows_only_its_own_files(table):
    policy = table.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r" ('\w+'|\S*[:*]\S*|'unsafe\S+)", policy)) == {
        "'none'",
        "'self'",
        "'script'",
    }
    assert table.get("/static/main.js").headers["content-type"].startswith("text/javascript")


def test_samples_are_the_services_and_go_to_the_other_panels(page, table):
    model = table.get("/model").json()
    drawn = table.get("/sample", params={"n": 3, "seed": 2**62 + 1, "temperature": 0.7}).json()
    visit(page, table.base_url)
    expect(page.locator("#identity")).to_contain_text(model["id"])

    for label, value in {"Count": 3, "Temperature": 0.7, "Seed": 2**62 + 1}.items():
        page.get_by_label(label).fill(str(value))
    press(page, "#samples", "Draw")
    balance, in_sample = model["columns"].index("balance"), drawn["columns"].index("balance")
    cells = page.locator(f"tbody td:nth-child({balance + 2})")
    expect(cells).to_have_text([f"{row[in_sample]:.2f}" for row in drawn["x"]])

    cells.nth(2).click()
    expect(page.locator("#samples footer")).to_contain_text(f"Sample 3 of seed {2**62 + 1}")
    press(page, "#samples", "Open in sliders")
    expect(page.locator("#latents footer")).to_contain_text("differs from the one that you opened")
    strongest = np.argmax([latent["kl"] for latent in model["latents"]])
    slider = page.get_by_role("slider").first
    expect(slider).to_have_accessible_name(f"Latent {strongest}")
    assert float(slider.input_value()) == pytest.approx(drawn["z"][2][strongest], abs=0.03)
    decoded = table.post("/decode", json={"z": drawn["z"][2:]}).json()["x"][0]
    expect(page.locator(".record dd").nth(balance)).to_have_text(f"{decoded[balance]:.2f}")

    press(page, "#samples", "Score it")
    scores = table.post("/elbo", json={"x": drawn["x"][2:]}).json()
    assert shown_elbo(page) == pytest.approx(scores["elbo"][0], abs=0.06)


def test_a_row_is_filled_scored_and_explained(page, table):
    visit(page, table.base_url)
    press(page, "#score", "Clear")
    field(page, "plan").select_option(label="plus")
    field(page, "age").fill("50")
    press(page, "#score", "Fill gaps")
    row = dict.fromkeys(table.get("/model").json()["columns"]) | {"plan": "plus", "age": 50}
    filled = dict(zip(row, table.post("/impute", json={"x": [row]}).json()["x"][0], strict=True))
    expect(field(page, "balance")).to_have_value(f"{filled['balance']:.2f}")
    expect(page.locator(".filled")).to_have_count(len(row) - 2)
    expect(page.locator(".verdict strong")).to_have_text("Typical")
    sure = page.locator(".cells label:has(span:text-is('balance')) small").inner_text()
    low, high = map(float, re.fullmatch(r"Likely (\S+) to (\S+)", sure).groups())
    assert low < filled["balance"] < high

    field(page, "age").fill("400")
    expect(page.locator(".result")).to_have_css("opacity", "0.35")
    press(page, "#score", "Score")
    expect(page.locator(".result")).to_have_css("opacity", "1")
    expect(page.locator(".reason")).to_have_text(re.compile(r"age is 400, where .* \d\d to \d\d\."))
    expect(page.locator(".verdict")).to_contain_text("more unusual than all")
    expect(page.locator(".ranking .name").first).to_have_text("age")

    field(page, "age").fill("1e300")
    press(page, "#score", "Score")
    expect(page.locator("#score .problem")).to_contain_text("float32's range; mend it, or leave")
    expect(page.locator(".verdict")).to_be_hidden()

    press(page, "#score", "Clear")
    press(page, "#score", "Score")
    expect(page.locator("#score .problem")).to_contain_text("nothing to score")
    expect(page.locator(".verdict")).to_be_hidden()


def test_a_picture_is_scored_as_the_service_scores_it(page, image):
    spot = np.zeros((10, 12), np.uint8)
    spot[2, 9] = spot[8, 1] = 255
    scores = image.post("/elbo?explain=true", json={"x": [(spot / 255).tolist()]}).json()
    visit(page, image.base_url)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose pictures").press("Enter")
    chooser.value.set_files(png(spot))
    expect(page.locator(".source")).to_have_text("Scored spot.png.")
    assert shown_elbo(page) == pytest.approx(scores["elbo"][0], abs=0.06)
    assert (pixels(page.get_by_role("img", name="Input"))[:, 0] == spot.ravel()).all()
    press(page, "#score", "Open in sliders")
    expect(page.locator("#latents footer")).to_contain_text("differs from the one that you opened")
    press(page, "#samples", "Open in sliders")  # a mean, which is what the sliders show too
    expect(page.locator("#latents footer .hint")).to_be_empty()
    scale = image.get("/model").json()["surprise_scale"]
    drawn = overlaid(spot, np.reshape(scores["surprise"], spot.shape), scale)
    expected = np.asarray(drawn, int)[10::21, 10::21].reshape(-1, 3)  # it enlarges 21 times
    assert abs(pixels(page.get_by_role("img", name="Surprise")) - expected).max() <= 3
    assert np.ptp(expected, axis=1).max() > 50

    Image.new("RGBA", (12, 10)).save(clear := io.BytesIO(), "WEBP", lossless=True)
    page.set_input_files(".drop input", png(spot) | {"buffer": clear.getvalue()})
    expect(page.locator(".source")).to_contain_text("transparent parts were laid over white")
    assert pixels(page.get_by_role("img", name="Input")).min() == 255

    page.set_input_files(".drop input", {"name": "a.png", "mimeType": "image/png", "buffer": b"no"})
    expect(page.locator("#score .problem")).to_contain_text("a.png is not a picture")


def test_a_dropped_colour_picture_of_another_size_is_scaled(page, trained):
    bundle = trained("explorer-colour", data.blobs(100, 6, 8, colour=True), epochs=1)
    dropped = png(np.full((30, 50, 3), (200, 100, 50), np.uint8))
    with serving_in_thread(bundle) as (http, _):
        page.goto(str(http.base_url))
        expect(page.locator(".drop")).to_be_visible()
        transfer = page.evaluate_handle(
            """bytes => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], "a.png", {type: "image/png"}));
                return transfer;
            }""",
            list(dropped["buffer"]),
        )
        page.dispatch_event(".drop", "drop", {"dataTransfer": transfer})
        expect(page.locator(".source")).to_contain_text("scaled in this page from 50 × 30 to 8 × 6")
        assert np.abs(pixels(page.get_by_role("img", name="Input")) - (200, 100, 50)).max() <= 1
        page.set_viewport_size({"width": 360, "height": 640})
        assert fits(page)


def test_a_pyramid_has_a_slider_for_each_global_latent_and_no_more(page, pyramid_bundle):
    with serving_in_thread(pyramid_bundle) as (http, _):
        page.goto(str(http.base_url))
        expect(page.locator("#samples footer")).to_be_visible()
        sliders = page.get_by_role("slider", include_hidden=True)
        expect(sliders).to_have_count(http.get("/model").json()["global_latents"])


def test_a_wide_table_with_hostile_names_stays_text_and_fits_a_phone(page, trained):
    frame = pd.DataFrame(data.measurements(200, 45)).add_prefix("x")
    frame.insert(0, MARKUP, np.resize([MARKUP, "__proto__"], 200))
    frame = frame.rename(columns={"x0": "__proto__", "x1": "constructor", "x2": "long" * 40})
    bundle = trained("explorer-hostile", frame, epochs=1, latent_dim=12, likelihood="gaussian")
    page.set_viewport_size({"width": 360, "height": 640})
    with serving_in_thread(bundle) as (http, _):
        visit(page, http.base_url)
        expect(page.locator(".record dt")).to_have_text(list(frame))
        expect(page.locator("th").first).to_have_text(MARKUP)
        expect(page.locator(".gallery")).to_contain_text("The first 40 of 46 columns")
        example = http.get("/sample?seed=0").json()["x"][0]
        shown = field(page, "constructor").input_value()
        assert float(shown) == pytest.approx(example[2], rel=1e-3)
        assert len(shown) < 10 < len(str(example[2]))
        assert page.get_by_role("slider").count() <= 8
        page.click("#latents summary")
        expect(page.get_by_role("slider")).to_have_count(12)

        field(page, MARKUP).select_option(label=MARKUP)
        page.get_by_role("searchbox").fill("PROTO")
        expect(page.locator(".cells label:visible")).to_have_count(1)
        field(page, "__proto__").fill("5000")
        with page.expect_request("**/elbo*") as sent:
            press(page, "#score", "Score")
        assert sent.value.post_data_json["x"][0][:2] == [MARKUP, "5000"]
        expect(page.locator(".ranking .name").first).to_have_text("__proto__")
        expect(page.locator("main img")).to_have_count(0)
        assert fits(page)


def test_the_keyboard_alone_gives_the_key_and_works_the_page_behind_a_prefix(page, image_bundle):
    urls, keys = [], page.keyboard
    page.on("request", lambda request: urls.append(request.url))
    with (
        serving_in_thread(image_bundle, api_key=KEY, root_path="/team/vae") as (http, _),
        proxy(http, "/team/vae") as url,
    ):
        page.goto(url)
        expect(page.locator("[type=password]")).to_be_focused()
        keys.press("Escape")
        expect(page.locator("#notice")).to_contain_text("This service needs its API key")
        page.get_by_role("button", name="Try again").press("Enter")
        expect(page.locator("[type=password]")).to_be_focused()
        keys.type("wrong\n")
        expect(page.get_by_role("dialog")).to_contain_text("That key was refused")
        keys.type(f"{KEY}\n")
        expect(page.locator(".verdict")).to_be_visible()
        settle(page)

        page.get_by_role("link").focus()
        for _ in range(6):  # four options and Draw come before the samples
            keys.press("Tab")
        keys.press("ArrowRight")
        expect(page.locator("#samples footer")).to_contain_text("Sample 2")
        keys.press("Tab")
        keys.press("Enter")
        expect(page.get_by_role("slider").first).to_be_focused()
        settle(page)
        with page.expect_response("**/decode") as decoded:
            keys.press("End")
        expected = 255 * np.array(decoded.value.json()["x"][0])
        settle(page)
        assert pixels(page.locator(".decoded canvas"))[:, 0] == pytest.approx(expected, abs=1)
        assert all(asked.startswith(url) and "open-" not in asked for asked in urls)

        page.get_by_role("link", name="API reference").press("Enter")
        expect(page.locator(".opblock-summary-path", has_text="/readyz")).to_be_visible()


def test_a_slow_reply_does_not_replace_a_newer_one(page, table):
    visit(page, table.base_url)
    held = []
    page.route(re.compile(r"seed=1\b"), lambda route: held.append(route))
    for seed in "12":
        page.get_by_label("Seed").fill(seed)
        page.get_by_label("Seed").press("Enter")
    expect(page.locator("#samples footer")).to_contain_text("of seed 2")
    with page.expect_request_finished(lambda request: "seed=1" in request.url):
        held[0].continue_()
    press(page, "#latents", "Reset")  # a later round trip, by whose end the page has read it
    assert "of seed 2" in page.inner_text("#samples footer")


def test_the_form_in_docs_takes_an_option_in_the_body(page, table):
    page.goto(f"{table.base_url}/docs#/Model%20and%20service/elbo")
    page.get_by_role("button", name="Try it out").click()
    body = page.locator("textarea")
    body.fill(body.input_value().replace("{", '{"explain": true,', 1))
    with page.expect_response("**/elbo*") as answered:
        page.get_by_role("button", name="Execute").click()
    assert "surprise" in answered.value.json()


def test_the_report_fits_a_phone(page, table_bundle):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto((table_bundle / "report.html").as_uri())
    assert fits(page)
    assert (
        max(
            page.locator("svg").evaluate_all("all => all.map(c => c.getBoundingClientRect().right)")
        )
        < 360
    )
