"""What people type into the explorer page, and the files that they give it."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import data
from tests.support.marks import long
from tests.support.pages import field, fits, press, settle, visit
from tests.support.servers import serving_in_thread

CUT_BOXES = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(box => box.value)"


@pytest.fixture(scope="module")
def orders(orders_bundle):
    with serving_in_thread(orders_bundle) as (http, _):
        yield http


@pytest.fixture(scope="module")
def pumps(series_bundle):
    with serving_in_thread(series_bundle) as (http, _):
        yield http


def fix(page, name):
    page.locator(".conditions select").first.select_option(label=name)
    press(page, "#samples", "Add")
    return page.locator(".condition :is(input, select)").last


def note(page, name):
    return page.locator(f".cells label:has(span:text-is('{name}')) small")


def choose(page, text, encoding="utf-8"):
    file = {"name": "pumps.csv", "mimeType": "text/csv", "buffer": text.encode(encoding)}
    page.set_input_files("#series [type=file]", file)
    settle(page)


def test_a_fixed_cell_is_kept_as_typed_or_refused(page, table):
    visit(page, table.base_url)
    page.click(".conditions summary")
    fix(page, "plan").select_option(label="pro")
    spend, problem = fix(page, "spend"), page.locator("#samples .problem")
    spend.fill("57.125")  # the column has two decimals
    spend.press("Enter")
    for place, text in ((2, "pro"), (6, "57.125")):
        expect(page.locator(f"tbody td:nth-child({place})")).to_have_text([text] * 6)
    press(page, "#samples", "Score it")
    expect(field(page, "spend")).to_have_value("57.125")

    for typed, remedy in {
        "5.7.1": "mend it",
        "5; --x": "mend it",
        "57,5": "write it with a decimal point and no other mark",
        "1,250": "write it with a decimal point and no other mark",
    }.items():
        spend.clear()
        spend.press_sequentially(f"{typed}\n")
        said = f"^Column 'spend': '{re.escape(typed)}' [^-;]+; {remedy}, or leave it blank.$"
        expect(problem).to_have_text(re.compile(said))

    for label, typed in {"Temperature": "0,5", "Seed": "abc"}.items():
        page.get_by_label(label).clear()
        page.get_by_label(label).press_sequentially(f"{typed}\n")
        expect(problem).to_contain_text(f"A {label.lower()} is a")


def test_fills_follow_the_cells_that_were_typed(page, table):
    visit(page, table.base_url)
    press(page, "#score", "Clear")
    field(page, "visits").fill("N/A")
    blank = dict.fromkeys(table.get("/model").json()["columns"])
    for age in (30, 65):
        field(page, "age").fill(str(age))
        expect(page.locator(".cells")).not_to_contain_text("Likely")
        press(page, "#score", "Fill gaps")
        [row] = table.post("/impute", json={"x": [blank | {"age": age}]}).json()["x"]
        filled = dict(zip(blank, row, strict=True))
        expect(field(page, "balance")).to_have_value(f"{filled['balance']:.2f}")
        expect(field(page, "visits")).to_have_value(str(filled["visits"]))
        expect(page.locator(".filled")).to_have_count(len(blank) - 1)


def test_dates_fit_their_boxes_and_their_ranges_are_in_order(page, orders):
    visit(page, orders.base_url)
    page.click(".conditions summary")
    fix(page, "packed").fill("2023-06-05 10:30:00")
    for width in (1280, 700, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".field input").evaluate_all(CUT_BOXES) == []
        assert fits(page)

    press(page, "#score", "Clear")
    press(page, "#score", "Fill gaps")
    reply = orders.post("/impute?draws=100&samples=128", json={"x": [[None] * 11]}).json()
    drawn = [row[reply["columns"].index("placed")] for row in reply["x"][0]]
    drawn.sort(key=lambda text: pd.to_datetime(text, dayfirst=True))
    expect(note(page, "placed")).to_have_text(f"Likely {drawn[5]} to {drawn[-6]}")


def test_every_series_of_a_file_is_scored_however_it_was_saved(page, pumps):
    rows = data.sensors(3, seed=1)
    rows.loc[201, "heat"] = 70.5
    rows.loc[11, "heat"] = None
    records = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    level = max(0.01, 1 / (pumps.get("/model").json()["held_out"]["rows"] + 1))
    alerts = sum(p <= level for p in pumps.post("/elbo", json={"x": records}).json()["p_value"])
    page.set_viewport_size({"width": 360, "height": 640})
    visit(page, pumps.base_url)
    for text, encoding in (
        (rows.to_csv(index=False), "utf-8-sig"),
        ("Heat in °C\r\n\r\n" + rows.to_csv(sep=";", decimal=",", lineterminator="\r\n"), "cp1252"),
        (rows[:99].to_csv(sep="\t", na_rep="NA") + rows[99:].to_csv(sep="\t"), "utf-16"),
    ):
        choose(page, "")
        choose(page, text, encoding)
        said = f"{alerts} alerts in 288 rows, over 2 series"
        expect(page.locator("#series .outcome:visible")).to_contain_text(said)
        expect(page.locator("#series option:checked")).to_contain_text("west")
        worst = page.locator(".events tbody tr").first.locator("td[title]")
        assert worst.all_inner_texts()[:6] == ["west", "heat", *[rows.time[201]] * 3, "1"]
        expect(page.locator(".traces figcaption").last).to_contain_text("to 70.5")
        assert page.locator(".traces .line").last.get_attribute("d").count("M") == 2  # the gap
    assert fits(page)
    page.locator("#series select").select_option(index=1)
    hottest = rows.heat[rows.pump == "east"].max()
    expect(page.locator(".traces figcaption").last).to_contain_text(f"to {hottest}")


@long
def test_a_large_file_in_any_order_is_drawn_in_time_order_with_all_its_events(page, series_bundle):
    rows = data.sensors(1, seed=1)
    rows.loc[40, "flow"], rows.loc[61, "heat"] = 20, 70.5
    with serving_in_thread(series_bundle, max_rows=50) as (http, _):
        visit(page, http.base_url)
        shown = []
        for each in (rows, rows.sample(frac=1, random_state=0)):
            choose(page, "")
            choose(page, each.to_csv(index=False))
            shown.append(page.locator("#series .findings:visible").inner_html())
        assert shown[0] == shown[1]
        page.locator(".events tbody tr", has_text=rows.time[40]).filter(
            has_text="east"
        ).first.click()
        expect(page.locator("#series option:checked")).to_contain_text("east")
        expect(page.locator(".traces .chosen").nth(1)).to_have_attribute("d", re.compile("M19.5 "))
        choose(page, rows.assign(pump="east").to_csv(index=False))
        command = f"vaeserve score {series_bundle.name} pumps.csv --events"
        expect(page.locator("#series .problem")).to_contain_text(command)


def test_a_files_errors_give_its_line_and_a_remedy_that_needs_no_flag(page, pumps):
    lines = data.sensors(1).assign(remark="").to_csv(index=False).splitlines()
    lines[2] += '"two\nlines"'
    visit(page, pumps.base_url)
    for bad, said in {
        "2024-03-01 20:00,west,?!,53,": ", column 'flow': '?!' is not a number; mend it, or leave",
        "soon,west,10,53,": ", column 'time': 'soon' is not a date; write it as 2024-12-31",
        '2024-03-01 20:00,west,"10,5",53,': ", column 'flow': '10,5' cannot be read; write it with",
        "2024-03-01 20:00,west,10": " has 3 cells, and its header 5. Mend or remove that line.",
    }.items():
        choose(page, "\n".join(["Pumps", *lines[:40], "", ",,,,", bad, *lines[40:]]))
        expect(page.locator("#series .problem")).to_contain_text(f"Line 45 of pumps.csv{said}")
        expect(page.locator("#series .problem")).not_to_contain_text(re.compile("--|null"))
    choose(page, "\ntime,pump,flow\n2024-03-01,west,10")
    expect(page.locator("#series .problem")).to_contain_text("Line 2 of pumps.csv lacks the column")
