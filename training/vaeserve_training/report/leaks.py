"""What the report shows of the leak test."""

from collections.abc import Sequence

from vaeserve_model.evidence import LeakTest
from vaeserve_training.report.html import bullets, section, table

MEANING = (
    "Can someone who holds the samples learn about the rows that the model was trained on? Each "
    "attack is tried on training rows, and on held-out rows that the model never learnt from. What "
    "works as well on both is general knowledge. What works better on training rows has leaked."
)
NOTES = (
    "Spotting ranks rows, from 0% to 100%, by how closely samples crowd around them. With "
    "confidence, it is the share of rows that rank above all but 1% of held-out ones.",
    "Guessing copies a cell from the sample that is most like the rest of the row. The figure is "
    "the share of cells that it gets right, or for a number nearly right.",
    "Rows with rare values are those with the rarest labels and the most extreme numbers.",
    "The advantage is the difference in points, ± its standard error. Its limit allows a few "
    "points, plus what luck could add. So luck fails at most 1 model in 100.",
)
HEADER = "attack", "training rows", "held-out rows", "advantage", "limit", "result"


def leak_section(tests: Sequence[LeakTest]) -> str:
    lines = [
        (
            test.name,
            f"{test.training:.0%} (of {test.rows[0]:,})",
            f"{test.held_out:.0%} (of {test.rows[1]:,})",
            f"{round(100 * test.advantage)} ± {100 * test.std_error:.0f}",
            f"{100 * test.limit:.0f}",
            "✗ failed" if test.failed else "✓ passed",
        )
        for test in tests
    ]
    return section("Leak test", MEANING, table(HEADER, lines) + bullets(NOTES))
