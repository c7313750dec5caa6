"""What a user does on the explorer page."""

from playwright.sync_api import expect


def visit(page, url):
    page.goto(str(url))
    expect(page.locator(".verdict")).to_be_visible()
    settle(page)


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def press(page, panel, name):
    page.locator(panel).get_by_role("button", name=name, exact=True).click()
    settle(page)


def field(page, name):
    return page.locator(f".cells span:text-is('{name}') + *")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
