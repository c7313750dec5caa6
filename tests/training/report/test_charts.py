"""Axes and marks, and the charts of a table's columns."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fields import field
from vaeserve_training.recipes.table.sections import column_section
from vaeserve_training.report.charts import Axis, Mark


@given(st.floats(-1e4, 1e4), st.just(0.0) | st.floats(1e-3, 1e4), st.sampled_from([1e-9, 1, 1e12]))
def test_an_axis_has_a_few_distinct_ticks_that_say_where_they_are(low, width, unit):
    axis = Axis.over(low * unit, (low + width) * unit)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6
    for value, text in axis.ticks.items():
        written = float(text.replace(",", ""))
        assert axis.place(written) == pytest.approx(axis.place(value), abs=1e-3)


def test_a_line_breaks_at_a_gap():
    axis, y = Axis(0, 4, {}), np.array([0, 4, np.nan, 2, 2])
    path = Mark("line", "model", np.arange(5.0), y).svg(axis, axis)
    assert 'd="M0 1000h0L250 0M750 500h0L1000 500"' in path


def test_labels_are_written_whole_and_rare_ones_are_not_named():
    names = ["Upper East Side North", "Upper East Side South", "seen only four times"]
    rows = np.repeat([0.0, 1, 2], [60, 36, 4])[:, None]
    chart = column_section([field(name="zone", type="categorical", labels=names)], rows, rows)
    assert re.findall("<span>([^<]+)</span>", chart) == names[:2]
    assert "1 more: 4% of real rows, 4% of samples" in chart
    assert re.findall('real" style="width:(.*?)%', chart) == ["100.0", "60.0"]
