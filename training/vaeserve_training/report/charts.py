"""The report's charts. Only their marks are SVG, which stretches to the room that there is.

All their words are HTML, so they keep the page's size on any screen, and wrap when they are long.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal, Self

import numpy as np

from vaeserve_model.types import Array

Colour = Literal["real", "model", "soft", "shade", "alarm"]  # each is a class in style.css
SIZE = 1000  # of a plot's side, in the SVG's own units


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def over(cls, low: float, high: float, whole: bool = False) -> Self:
        """With two to five ticks at round numbers, which are `whole` if asked."""
        if low == high:
            low, high = low - 1 - abs(low) / 10, high + 1 + abs(high) / 10
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * times for times in (1, 2, 5, 10, 20) if high - low < 5 * power * times)
        ticks = _multiples(low, high, step, whole)
        longest = max(map(len, ticks.values()), default=0)
        if longest > 7 or longest * len(ticks) > 24:  # then only the two ends have room
            ticks = _multiples(low, high, step / 10, whole)
            ticks = {end: ticks[end] for end in (min(ticks), max(ticks))}
        return cls(low, high, ticks)

    def place(self, values: Array | float) -> Array:
        """From 0 at the low end to 1 at the high end."""
        return np.asarray((values - self.low) / (self.high - self.low)).clip(0, 1)


@dataclass(frozen=True)
class Mark:
    """Points that are joined by a line, drawn as dots, or the edge of an area. NaN is a break."""

    shape: Literal["line", "dots", "area"]
    colour: Colour
    x: Array
    y: Array

    def svg(self, across: Axis, up: Axis) -> str:
        known = ~np.isnan(self.x + self.y)
        joined = np.r_[False, known[:-1]][known] & (self.shape != "dots")
        x, y = SIZE * across.place(self.x[known]), SIZE * (1 - up.place(self.y[known]))
        # A stroke of no length shows as a dot, so a point with no neighbour is not lost.
        path = "".join(
            f"L{a:.0f} {b:.0f}" if joins else f"M{a:.0f} {b:.0f}h0"
            for a, b, joins in zip(x.tolist(), y.tolist(), joined.tolist(), strict=True)
        )
        return f'<path class="{self.shape} {self.colour}" d="{path}"/>'


def steps(shape: Literal["line", "area"], colour: Colour, edges: Array, heights: Array) -> Mark:
    """The outline of a histogram."""
    return Mark(shape, colour, edges.repeat(2), np.r_[0, heights.repeat(2), 0])


def plot(title: str, across: Axis, up: Axis, marks: Iterable[Mark], note: str = "") -> str:
    paths = "".join(mark.svg(across, up) for mark in marks)
    drawing = f'<svg viewBox="0 0 {SIZE} {SIZE}" preserveAspectRatio="none">{paths}</svg>'
    body = f'<div class="plot">{_ticks("up", up)}{drawing}{_ticks("across", across)}</div>'
    return figure(title, body, note)


def histogram(title: str, sides: Mapping[Colour, Array], across: Axis, edges: Array) -> str:
    """The first side is filled, and any other is a line. Outer values join the outer bars."""
    shares = {
        colour: np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / max(1, len(values))
        for colour, values in sides.items()
    }
    marks = [
        steps("line" if place else "area", colour, edges, heights)
        for place, (colour, heights) in enumerate(shares.items())
    ]
    return plot(title, across, Axis(0, max(map(max, shares.values())), {}), marks)


def bars(title: str, names: Sequence[str], shares: Array, note: str) -> str:
    """`shares` has a row for the real rows and one for samples, and a column for each name."""
    lengths = shares / shares.max(initial=1e-9)
    lines = (
        f'<span>{escape(name)}</span><span><i class="real" style="width:{real:.1%}"></i>'
        f'<i class="model" style="width:{sampled:.1%}"></i></span>'
        for name, real, sampled in zip(names, *lengths, strict=True)
    )
    return figure(title, f'<div class="bars">{"".join(lines)}</div>', note)


def heat_map(title: str, names: Sequence[str], strengths: Array) -> str:
    """Each row has its name and a number, by which the columns go."""
    cells = ["<span></span>", *(f"<b>{number + 1}</b>" for number in range(len(names)))]
    for number, (name, row) in enumerate(zip(names, strengths, strict=True), 1):
        wrapping = escape(name).replace("_", "_<wbr>")
        cells.append(f"<span>{wrapping}&nbsp;<b>{number}</b></span>")
        cells += [
            "<u></u>" if np.isnan(value) else f'<i title="{value:.2f}" style="--v:{value:.0%}"></i>'
            for value in row
        ]
    return figure(title, f'<div class="map" style="--n:{len(names)}">{"".join(cells)}</div>')


def figure(title: str, body: str, note: str = "") -> str:
    note = note and f"<small>{escape(note)}</small>"
    return f"<figure><figcaption>{escape(title)}</figcaption>{body}{note}</figure>"


def _multiples(low: float, high: float, step: float, whole: bool) -> dict[float, str]:
    step = max(step, 1.0) if whole else step
    values = (step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return {value: f"{value:,.15g}" for value in values}


def _ticks(side: str, axis: Axis) -> str:
    texts = (
        f'<span style="--at:{axis.place(value):.1%}">{escape(text)}</span>'
        for value, text in axis.ticks.items()
    )
    longest = max(map(len, axis.ticks.values()), default=0)
    return f'<div class="{side}" style="--longest:{longest}ch">{"".join(texts)}</div>'
