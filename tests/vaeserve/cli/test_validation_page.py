"""The page that `validate --report` writes."""

import re
from dataclasses import replace

from vaeserve._cli.validation_page import validation_page
from vaeserve_model.estimators.drift import Shift
from vaeserve_model.operations.validation.result import Alert, ColumnCheck, Validation

MARKUP = "<script>&"
ESCAPED = "&lt;script&gt;&amp;"
QUIET = ColumnCheck(False, 0, 0, 0, None)
PASSED = Validation(True, [], [], 2000, 0, 19.6, 0.01, 0.001, {"fare": QUIET}, None, [])


def failed(name, rows):
    drift = Shift(0.3, 1e-9, True, f"{name}: 1.0% in training, 31.0% now", "values")
    return replace(
        PASSED,
        passed=False,
        problems=[f"column {name} has drifted"],
        notes=[f"not checked: {name}"],
        alerting_rows=140,
        columns={"fare": QUIET, name: ColumnCheck(True, 140, 0, 0, drift)},
        alerts=[Alert(row, name, 0.001, f"{name} is odd", "unusual") for row in rows],
    )


def words(page):
    return " ".join(re.sub("<[^>]+>", " ", page.partition("</style>")[2]).split())


def test_a_batch_that_passed_has_nothing_to_mend():
    said = words(validation_page(PASSED, "taxis", "march.csv", {}))
    for part in ("Passed", "The data can be used", "Found: 0 By chance: about 20", "none failed"):
        assert part in said
    assert "Row 1" not in said


def test_the_worst_rows_come_first_with_their_wrong_cell_marked():
    wide = {f"c{place}": "1" for place in range(50)}
    page = validation_page(
        failed("zone", [41, *range(20)]), "taxis", "march.csv", {41: wide | {"zone": "x" * 999}}
    )
    said = words(page)
    assert "Failed column zone has drifted" in said
    assert "zone 140 alerts Failed; zone: 1.0% in training, 31.0% now" in said
    assert "The worst 6 of 140 rows" in said
    assert re.findall(r"Row (\d+) zone is odd", said) == ["42", "1", "2", "3", "4", "5"]
    assert re.findall("<mark>(.*?)</mark>", page) == [f"zone <bdi>{'x' * 40}…</bdi>"]
    assert "and 35 more" in said


def test_a_reader_is_spared_the_flags():
    alert = Alert(0, "fare", 0.001, "'a; b' is not a number; name it with --missing", "unreadable")
    page = validation_page(replace(PASSED, alerting_rows=1, alerts=[alert]), "taxis", "a.csv", {})
    assert words(page).endswith("Row 1 &#x27;a; b&#x27; is not a number")


def test_users_text_stays_text_and_the_page_needs_no_other_file():
    page = validation_page(failed(MARKUP, [0]), MARKUP, MARKUP, {0: {MARKUP: MARKUP}})
    assert "<script" not in page
    assert page.count(ESCAPED) == 10
    assert not re.search(r"src=|href=|url\(", page)
