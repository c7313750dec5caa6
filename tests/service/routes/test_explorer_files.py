"""The explorer's check of a table's file."""

import gzip

import pytest
from playwright.sync_api import expect

from tests.support import data
from tests.support.pages import fits, settle, visit
from tests.support.servers import serving_in_thread

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def limited(table_bundle):
    with serving_in_thread(table_bundle, max_rows=50, max_body_bytes=50_000) as (http, _):
        yield http


def choose(page, content, name="new.csv"):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files(".drop input", {"name": name, "mimeType": "text/csv", "buffer": content})
    settle(page)


def marked(page, line):
    return page.locator(f".rows li:has(b:text-is('Line {line}')) mark")


def test_a_file_gets_the_services_verdict_however_it_was_saved(page, limited):
    rows = data.customers(30, seed=5)
    page.set_viewport_size({"width": 360, "height": 640})
    visit(page, limited.base_url)
    choose(page, rows.to_csv(index=False))
    expect(page.locator(".outcome strong")).to_have_text("new.csv passed")

    rows.loc[3, "customer_id"] = MARKUP
    rows.loc[20, "balance"] = 99_999.5
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    result = limited.post("/validate", json={"x": records}).json()
    reason = next(alert["reason"] for alert in result["alerts"] if alert["row"] == 20)
    untidy = rows.rename(columns=str.upper).to_csv(sep=";", decimal=",", lineterminator="\r\n")
    for text, above in (rows.to_csv(index=False), 1), (f"\ufeffMarch\r\n;;\r\n{untidy};;\r\n", 3):
        choose(page, "")
        choose(page, text)
        expect(page.locator(".outcome:visible")).to_contain_text(
            f"{result['alerting_rows']} of 30 rows"
        )
        expect(page.locator(".problems li")).to_have_text(result["problems"])
        expect(marked(page, above + 4)).to_have_text(f"customer_id {MARKUP}")
        expect(marked(page, above + 21).first).to_contain_text("balance 99999")
        expect(page.locator(".rows")).to_contain_text(f"Line {above + 21} {reason}")
    assert fits(page)

    choose(page, rows.assign(age=["old", *rows.age[1:]]).to_csv(index=False) + "\nC1,pro\n")
    expect(page.locator(".rows")).to_contain_text("age cannot be read: 'old' is not a number")
    expect(page.locator(".rows")).not_to_contain_text("--missing")
    expect(page.locator(".outcome strong")).to_have_text("new.csv failed")
    expect(page.locator(".rows")).to_contain_text("Line 33 has 2 cells, and its header 10")


def test_a_file_that_the_page_cannot_take_gets_the_cause(page, limited):
    text = data.customers(51).to_csv(index=False)
    command = "Check it from a terminal: vaeserve validate table 'a b.csv'"
    visit(page, limited.base_url)
    for content, said in {
        text: f"more than this service's limit of 50 rows. {command}",
        text * 20: f"more than this service takes at once. {command}",
        gzip.compress(text.encode()): f"this page reads no other kind. {command}",
        '[{"plan": "pro"}]': "is not a CSV file",
        "plan;spend\npro;1.250": "Line 2 of a b.csv has 1.250, which could mean 1.250 or 1250.",
        "plan,plan\npro,pro": "Line 1 of a b.csv has two columns plan.",
        "a,b\n1,2": "names no column plan.",
    }.items():
        choose(page, content, "a b.csv")
        expect(page.locator("#validation .problem")).to_contain_text(said)
