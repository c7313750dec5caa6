"""The report's charts, as inline SVG. They are to be drawn under `STYLE`."""

import io
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from vaeserve_model.fields import Field
from vaeserve_model.manifest import Latent
from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_model.types import Array
from vaeserve_training.fit.progress import Round

REAL, MODEL, SOFT, LINE = "#b4bccc", "#4f46e5", "#616a7e", "#cdd2de"
ALARM = "#c8321f"
MOST_BARS = 12
STYLE: dict[Any, Any] = {
    "axes.edgecolor": LINE,
    "axes.labelcolor": SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser has the fonts for any script
    "svg.hashsalt": "vaeserve",  # the same run gives the same file
    "text.parse_math": False,  # a column may be called $x$
    "xtick.color": LINE,
    "xtick.labelcolor": SOFT,
    "ytick.color": LINE,
    "ytick.labelcolor": SOFT,
}


def curves(history: Sequence[Round]) -> Iterator[str]:
    epochs = [past.epoch for past in history]
    for title, field in (("ELBO", "elbo"), ("Reconstruction", "reconstruction"), ("KL", "kl")):
        axes = panel(title)
        if field == "elbo":
            axes.plot(
                epochs, [past.training_elbo for past in history], ".-", color=REAL, label="training"
            )
        axes.plot(
            epochs,
            [getattr(past, field) for past in history],
            ".-",
            color=MODEL,
            label="validation",
        )
        axes.set_xlabel("epoch")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        for before, after in itertools.pairwise(history):
            if before.stage != after.stage:  # the curves may jump here
                axes.axvline(before.epoch, color=SOFT, ls=":", lw=1, label=f"{after.stage} stage")
        if field == "elbo":
            axes.legend()
        yield svg(axes)


def latents(described: Sequence[Latent]) -> str:
    """A bar for each latent's spread over rows, by which it counts as active or not."""
    axes = panel("How much each latent varies")
    spreads = np.array([latent.spread for latent in described])
    least = math.sqrt(ACTIVE_VARIANCE)
    axes.bar(range(len(spreads)), spreads, color=np.where(spreads > least, MODEL, REAL))
    axes.axhline(least, color=SOFT, ls=":", lw=1)
    axes.set_xlabel("latent; those above the line are active")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return svg(axes)


def scores(title: str, values: Sequence[float]) -> str:
    axes = panel(title)
    axes.hist(
        np.clip(values, *np.quantile(values, [0.01, 0.99])),
        _bin_count(len(values)),
        color=MODEL,
        rwidth=0.9,
    )
    axes.locator_params(axis="y", integer=True)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("the outer 1% are in the outer bars")
    return svg(axes)


def column(described: Field, real: Array, sampled: Array) -> str:
    axes, (seen, made) = (
        panel(shortened(described.name, 36)),
        (v[~np.isnan(v)] for v in (real, sampled)),
    )
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.set_position((0.05, 0.25, 0.9, 0.6))
    axes.locator_params(axis="x", nbins=4, integer=described.is_whole)
    if described.categories:
        _category_bars(axes, described, seen, made)
    elif len(seen):
        low, high = np.quantile(np.concatenate([seen, made]), [0.005, 0.995])
        bins = np.linspace(low, high + (high == low), _bin_count(len(seen)) + 1)
        if described.is_whole and high - low < 30:
            bins = np.arange(round(low) - 0.5, high + 1)
        if described.is_text:
            ends = np.quantile([low, high], [0.15, 0.85])
            axes.set_xticks(ends, [text[:10] for text in described.write(ends)])
        for values, colour, fill in ((seen, REAL, True), (made, MODEL, False)):
            shares = np.histogram(values, bins)[0] / len(values)
            axes.stairs(shares, bins, color=colour, fill=fill, lw=0 if fill else 1.5)
    return svg(axes)


def relations(title: str, names: Sequence[str], strengths: Array) -> str:
    axes, places = panel(title, (4, 4)), np.arange(len(names))
    axes.set_position((0.3, 0.28, 0.66, 0.64))
    shades = LinearSegmentedColormap.from_list("", ["#f3f4f8", MODEL])
    axes.pcolormesh(places, places, strengths, cmap=shades, vmin=0, vmax=1, edgecolor="white")
    short = [shortened(name, 14) for name in names]
    axes.set_xticks(places, short, rotation=90)
    axes.set_yticks(places, short)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return svg(axes)


def _category_bars(axes: Axes, column: Field, seen: Array, made: Array) -> None:
    real, model = (
        (side[:, None] == column.categories).sum(0) / max(1, len(side)) for side in (seen, made)
    )
    shown = np.sort(np.argsort(-real)[:MOST_BARS])
    places, names = np.arange(len(shown)), column.features[0].category_names
    axes.bar(places - 0.2, real[shown], 0.4, color=REAL)
    axes.bar(places + 0.2, model[shown], 0.4, color=MODEL)
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "size": 8} if len(shown) > 3 else {}
    axes.set_xticks(places, [shortened(names[i], 9 if slanted else 12) for i in shown], **slanted)


def _bin_count(values: int) -> int:
    return min(30, round(2 * math.sqrt(values)))


def panel(title: str, size: tuple[float, float] = (3.2, 2.3)) -> Axes:
    """A figure of its own, so that the page can set it wherever there is room."""
    axes: Axes = Figure(figsize=size).add_axes((0.17, 0.2, 0.79, 0.67))
    axes.set_title(title)
    return axes


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def svg(axes: Axes) -> str:
    file, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    with warnings.catch_warnings(action="ignore"):  # of glyphs that only the browser needs
        figure.savefig(
            file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return file.getvalue()[file.getvalue().index("<svg") :]
