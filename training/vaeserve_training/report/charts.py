"""The report's charts, as inline SVG."""

import io
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vaeserve_model.bundle.manifest import Latent
from vaeserve_model.data.column import Column
from vaeserve_model.data.spelling import spell
from vaeserve_model.types import Array
from vaeserve_training.fit.progress import Round
from vaeserve_training.report.series import Stretch

REAL, MODEL, SOFT, LINE = "#b4bccc", "#4f46e5", "#616a7e", "#cdd2de"
ALARM = "#c8321f"
MOST_BARS = 12
MOST_TRACES = 8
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


@matplotlib.rc_context(STYLE)
def curves(history: Sequence[Round]) -> str:
    figure, (bound, reconstruction, kl) = _panels(3, 3)
    epochs = [past.epoch for past in history]
    bound.plot(epochs, [past.training_elbo for past in history], ".-", color=REAL, label="training")
    for axes, title, field in (
        (bound, "ELBO", "elbo"),
        (reconstruction, "Reconstruction", "reconstruction"),
        (kl, "KL", "kl"),
    ):
        axes.plot(
            epochs,
            [getattr(past, field) for past in history],
            ".-",
            color=MODEL,
            label="validation",
        )
        axes.set(title=title, xlabel="epoch")
        for before, after in itertools.pairwise(history):
            if before.stage != after.stage:  # the curves may jump here
                axes.axvline(before.epoch, color=SOFT, ls=":", lw=1, label=f"{after.stage} stage")
    bound.legend()
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def latents_and_scores(latents: Sequence[Latent], scores: Sequence[float]) -> str:
    figure, (bars, histogram) = _panels(2, 2)
    bars.bar(range(len(latents)), [latent.kl for latent in latents], color=MODEL)
    bars.set(title="KL for each latent", xlabel="latent", ylabel="nats")
    bars.locator_params(axis="x", integer=True)
    clipped = np.maximum(scores, np.quantile(scores, 0.01))
    histogram.hist(clipped, bins=_bin_count(len(scores)), color=MODEL, rwidth=0.9)
    histogram.locator_params(axis="y", integer=True)
    histogram.set(
        title="Held-out scores (the lowest 1% in the first bar)", xlabel="ELBO", ylabel="rows"
    )
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def columns(described: Sequence[Column], real: Array, sampled: Array) -> str:
    figure, panels = _panels(len(described), 4, height=2.1)
    for axes, column, *sides in zip(panels, described, real.T, sampled.T, strict=False):
        seen, made = (side[~np.isnan(side)] for side in sides)
        axes.set(title=_short(column.name, 28), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=4)
        if column.categories:
            _category_bars(axes, column, seen, made)
        elif len(seen):
            low, high = np.quantile(np.concatenate([seen, made]), [0.005, 0.995])
            few = column.decimals == 0 and high - low < 30
            bins = (
                np.arange(low - 0.5, high + 1)
                if few
                else np.linspace(low, high + (high == low), _bin_count(len(seen)) + 1)
            )
            if column.calendar:
                ends = np.array([low, high])
                axes.set_xticks(ends, [text[:10] for text in column.write(ends)])
            for values, colour, kind in ((seen, REAL, "bar"), (made, MODEL, "step")):
                weights = np.full(len(values), 1 / len(values))
                axes.hist(values, list(bins), weights=weights, color=colour, histtype=kind, lw=1.5)  # type: ignore[arg-type]
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def series(stretch: Stretch) -> str:
    schema = stretch.schema
    assert schema.series
    cells = dict(zip(schema.names, stretch.rows.T, strict=True))
    times = cells.pop(schema.series.time)
    cells.pop(schema.series.key or "", None)
    traces = [*list(cells.items())[:MOST_TRACES], ("anomaly_score", stretch.scores)]
    figure, panels = _panels(len(traces), 1, height=1.2 + 0.6 / len(traces))
    ticks = times[np.linspace(0, len(times) - 1, 4, dtype=int)]
    for axes, (name, values) in zip(panels, traces, strict=True):
        axes.plot(times, values, color=MODEL if axes is panels[-1] else SOFT, lw=0.8)
        axes.plot(times[stretch.alerts], values[stretch.alerts], ".", color=ALARM, ms=4)
        band = axes.get_xaxis_transform()
        axes.fill_between(
            times, 0, 1, stretch.held_out, color=LINE, alpha=0.4, lw=0, transform=band
        )
        axes.set_title(_short(name, 60), loc="left")
        axes.set_xticks(ticks, [""] * len(ticks))
    written = schema.columns[schema.names.index(schema.series.time)].write(ticks)
    panels[-1].set_xticks(ticks, [spell(time) or "" for time in written.tolist()])
    return _svg(figure)


def _category_bars(axes: Axes, column: Column, seen: Array, made: Array) -> None:
    real, model = (
        (side[:, None] == column.categories).sum(0) / max(1, len(side)) for side in (seen, made)
    )
    shown = np.sort(np.argsort(-real)[:MOST_BARS])
    places, names = np.arange(len(shown)), column.labels or [f"{v:g}" for v in column.levels]
    axes.bar(places - 0.2, real[shown], 0.4, color=REAL)
    axes.bar(places + 0.2, model[shown], 0.4, color=MODEL)
    axes.set_xticks(places, [_short(names[i], 10) for i in shown], rotation=60 * (len(shown) > 4))


def _bin_count(values: int) -> int:
    return min(30, round(2 * math.sqrt(values)))


def _panels(count: int, across: int, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    down = math.ceil(count / across)
    figure = Figure(figsize=(10, height * down), layout="tight")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _svg(figure: Figure) -> str:
    file = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that only the browser needs
        figure.savefig(
            file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return file.getvalue()[file.getvalue().index("<svg") :]
