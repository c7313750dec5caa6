"""How alerts become events, on alerts that are written by hand."""

import json

import numpy as np
import pytest

from vaeserve_model.cells.notes import Notes
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.operations.events.blame import Blame
from vaeserve_model.operations.events.chronicle import Chronicle

SERIES = Series(time="t", window=8, step=1, changes={"walk": Change(memory=0)})


def alert(time, column="flow", age=0, jump=0, surprise=5, stands_out=True):
    return time, Blame(column, "", surprise, stands_out, age, jump, 0.01, 1)


def echoes(time, column="flow", **options):
    """The alerts of the rows that have that time in their window."""
    return [alert(time + age, column, age, surprise=9, **options) for age in range(1, 8)]


@pytest.mark.parametrize(
    ("alerts", "expected"),
    [
        ([alert(3), *echoes(3)], [("flow", 3, 3, 3)]),
        ([alert(3), alert(4, surprise=6), alert(5), *echoes(5)], [("flow", 3, 4, 5)]),
        ([alert(3), alert(3.1, age=1, surprise=9)], [("flow", 3, 3, 3.1)]),
        ([alert(3), alert(7)], [("flow", 3, 3, 7)]),
        ([alert(3), *echoes(3)[:4], alert(8)], [("flow", 3, 3, 3), ("flow", 8, 8, 8)]),
        ([alert(3), *echoes(3, "heat", stands_out=False)], [("flow", 3, 3, 3)]),
        ([alert(3), alert(5, "heat", stands_out=False)], [("flow", 3, 3, 3), ("heat", 5, 5, 5)]),
        ([alert(3, "walk", jump=4), alert(4, "walk", 0, -4, 9)], [("walk", 3, 3, 3)]),
        ([alert(3, "walk", jump=4), alert(4, "walk", 0, 4, 9)], [("walk", 3, 4, 4)]),
    ],
    ids=["spike", "run", "burst", "near", "far", "vague", "vague but new", "recovery", "again"],
)
def test_alerts_in_any_order_give_these_columns_starts_peaks_and_ends(alerts, expected):
    chronicle = Chronicle(SERIES)
    for time, blame in reversed(alerts):
        fields = {"alerts": True, "key": 0, "time": time, "level": 0.01}
        fields = {name: np.array([value]) for name, value in fields.items()}
        chronicle.add(fields | {"blames": [json.dumps([blame])]}, Notes(written={"t": [time]}))
    assert [(own.column, own.start, own.peak, own.end) for own in chronicle.events()] == expected
