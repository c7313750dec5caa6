"""What the report shows of a table's columns."""

import math
from collections.abc import Sequence

import numpy as np

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.category import Category
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.types import Array
from vaeserve_training.recipes.table.relations import FEWEST_ROWS
from vaeserve_training.report.charts import Axis, bars, heat_map, histogram
from vaeserve_training.report.html import grid, section

MOST_COLUMNS, MOST_RELATED, MOST_BARS = 24, 12, 8


def column_section(columns: Sequence[Field], real: Array, sampled: Array) -> str:
    shown = columns[:MOST_COLUMNS]
    meaning = "Grey is real rows, and blue is samples, which the model makes up. They should match."
    if len(shown) < len(columns):
        meaning += f" These are the first {len(shown)} of {len(columns):,} columns."
    return section("Real and sampled columns", meaning, grid(map(_chart, shown, real.T, sampled.T)))


def relation_section(columns: Sequence[Field], real: Array, sampled: Array) -> str:
    """`real` and `sampled` hold the strengths. Of many columns, the most related are shown."""
    shown = np.sort(np.argsort(-np.nanmax(real, 1), kind="stable")[:MOST_RELATED])
    names, pairs = [columns[place].name for place in shown], np.ix_(shown, shown)
    maps = [heat_map("Real", names, real[pairs]), heat_map("Sampled", names, sampled[pairs])]
    meaning = "The darker a square, the more its two columns go together. The maps should match."
    if len(shown) < len(columns):
        meaning += f" These are the {len(shown)} columns with the strongest relations."
    return section("Real and sampled relations", meaning, grid(maps, "wide"))


def _chart(column: Field, real: Array, sampled: Array) -> str:
    real, sampled = real[~np.isnan(real)], sampled[~np.isnan(sampled)]
    if not len(real):
        return ""
    if isinstance(column, Category):
        return _category_bars(column, real, sampled)
    if not (ends := shared_range(real, column.protect)):
        return ""
    low, high = np.quantile(np.r_[real, sampled], [0.005, 0.995]).clip(*ends).tolist()
    across = Axis.over(low, high, column.is_whole)
    edges = np.linspace(across.low, across.high, min(30, math.isqrt(len(real))) + 1)
    if column.is_whole:  # each bar covers equally many whole numbers
        width = math.ceil(edges[1] - edges[0])
        edges = np.arange(round(low) - 0.5, round(high) + width, width)
        across = Axis.over(edges[0], edges[-1], whole=True)
    if isinstance(column, DateField):
        unit = DAY if high - low > 4 * DAY else 1
        ends = math.ceil(low / unit) * unit, math.floor(high / unit) * unit
        across = Axis(across.low, across.high, {end: column.shown(end) for end in ends})
    return histogram(column.name, {"real": real, "model": sampled}, across, edges)


def _category_bars(column: Category, real: Array, sampled: Array) -> str:
    """The commonest labels. A label that few rows have is never named."""
    counts = np.array([(side[:, None] == column.categories).sum(0) for side in (real, sampled)])
    shown = np.argsort(-counts[0], kind="stable")[:MOST_BARS]
    shown = shown[counts[0, shown] >= FEWEST_ROWS]
    shown = np.sort(shown) if column.levels else shown
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    note, rest = "", np.delete(shares, shown, 1).sum(1)
    if others := len(column.categories) - len(shown):
        note = f"{others:,} more: {rest[0]:.0%} of real rows, {rest[1]:.0%} of samples"
    names = [column.category_names[place] for place in shown]
    return bars(column.name, names, shares[:, shown], note)
