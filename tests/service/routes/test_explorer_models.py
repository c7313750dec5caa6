"""The explorer page, while the service behind it stops, restarts and changes its models."""

import pytest
from playwright.sync_api import expect

from tests.release.observations import FIXTURES
from tests.support.pages import field, press, settle, visit
from tests.support.servers import serving_in_thread

PINNED = FIXTURES / "format2"


@pytest.fixture(scope="module")
def lone():
    with serving_in_thread(PINNED / "table") as (http, _):
        yield http


@pytest.fixture(scope="module")
def both():
    with serving_in_thread([PINNED / "image", PINNED / "table"]) as (http, _):
        yield http


def restart(page, old, new):
    """From now on, `new` answers at the address of `old`."""

    def forward(route):
        path = route.request.url.removeprefix(str(old.base_url))
        route.fulfill(response=route.fetch(url=f"{new.base_url}{path}"))

    page.route("**/*", forward)


def menu(page):
    return page.get_by_label("Model", exact=True)


def test_a_model_that_gains_a_neighbour_stays_on_show(page, lone, both):
    visit(page, lone.base_url)
    expect(page.locator("h1")).to_have_text("table A table of 9 columns")
    expect(menu(page)).to_be_hidden()
    field(page, "age").fill("31")
    restart(page, lone, both)
    press(page, "#score", "Score")
    expect(page.locator(".problem:not(:empty), #notice:visible, .stale")).to_have_count(0)
    expect(field(page, "age")).to_have_value("31")
    expect(menu(page).locator("option")).to_have_text(["image", "table"])
    expect(menu(page)).to_have_value("table")


def test_a_model_that_has_gone_is_named_and_another_offered(page, lone, both):
    visit(page, f"{both.base_url}/#image")
    restart(page, both, lone)
    press(page, "#samples", "Draw")
    expect(page.locator("#samples .problem")).to_have_text("The service no longer serves image.")
    expect(menu(page).locator(":checked")).to_have_text("image (not served)")
    press(page, "#notice", "Load table")
    expect(page).to_have_title("table · vaeserve explorer")
    expect(page.locator("#notice")).to_be_hidden()
    settle(page)


def test_a_new_model_under_the_same_name_is_noticed_and_loaded(page, lone, table):
    visit(page, lone.base_url)
    restart(page, lone, table)
    press(page, "#samples", "Draw")
    new = table.get("/model").json()["id"]
    expect(page.locator("#notice")).to_contain_text(new)
    press(page, "#notice", "Load table")
    expect(page.locator("#identity")).to_contain_text(new)
    settle(page)


def test_a_switch_while_offline_waits_for_the_service(page, both):
    visit(page, both.base_url)
    page.context.set_offline(True)
    menu(page).select_option("table")
    expect(page.locator("#notice")).to_contain_text("cannot be reached. The page still shows image")
    expect(menu(page)).to_have_value("image")
    page.context.set_offline(False)
    expect(page.locator("h1")).to_contain_text("table")
    expect(menu(page)).to_have_value("table")
    assert page.url.endswith("#table")


def test_after_an_outage_the_page_is_current_again(page, table):
    page.add_init_script(
        "const real = AbortSignal.timeout.bind(AbortSignal);"
        "AbortSignal.timeout = (ms) => real(window.hurry ? 50 : 6 * ms)"
    )
    visit(page, table.base_url)
    page.evaluate("window.hurry = true")
    page.route("**/sample*", lambda route: None)  # never answered
    press(page, "#samples", "Draw")
    expect(page.locator("#samples .problem")).to_contain_text("did not answer")
    page.evaluate("window.hurry = false")
    page.route("**/decode", lambda route: route.abort())
    page.get_by_role("slider").first.press("End")
    expect(page.locator("#latents .problem")).to_contain_text("cannot be reached")

    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("main .problem:not(:empty)")).to_have_count(0)
    press(page, "#latents", "Score it")
    shown = page.locator(".record dd").nth(3).inner_text()
    expect(field(page, "balance")).to_have_value(shown)
