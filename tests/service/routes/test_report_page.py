"""The charts of report.html, in the browser that the explorer's tests use."""

import pytest

MEASURE = """words => words.map(word => {
    const own = word.getBoundingClientRect(), room = word.closest("figure").getBoundingClientRect();
    const next = word.matches(".across span") && word.nextElementSibling?.getBoundingClientRect();
    return {
        text: word.textContent,
        size: parseFloat(getComputedStyle(word).fontSize),
        clipped: own.left < room.left - 1 || own.right > room.right + 1,
        overlaps: Boolean(next) && next.left < own.right,
    };
})"""


@pytest.mark.parametrize("width", [390, 1200])
def test_every_label_of_a_chart_is_legible_and_whole(page, table_bundle, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((table_bundle / "report.html").as_uri())
    words = page.locator("figure :is(span, b, small, figcaption)").evaluate_all(MEASURE)
    assert {"balance", "north"} <= {word["text"] for word in words}
    assert [
        word for word in words if word["size"] < 12 or word["clipped"] or word["overlaps"]
    ] == []
