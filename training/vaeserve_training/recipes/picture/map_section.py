"""The report's example of a map over a picture."""

import numpy as np

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.maps import maps_of, overlaid
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_training.report.charts import figure
from vaeserve_training.report.evidence import RealRows
from vaeserve_training.report.html import grid, photograph, section

SHOWN, MOST_PICTURES = 4, 40
FEWEST_IN_A_MEDIAN, BLEMISHED = 5, 8

_SCALE = (
    "Yellow to red marks what the model finds unusual, on one scale for all pictures: most "
    "ordinary ones stay clear, or nearly. vaeserve validate --report shows this for your own."
)


def map_section(runtime: Runtime, real: RealRows, protect: int) -> str:
    """No real picture is shown, unless `protect` is 1."""
    about, figures = _real(runtime, real) if protect == 1 else _medians(runtime, real, protect)
    body = grid(figures, "narrow")
    return section("Where a picture is unusual", f"{about} {_SCALE}", body) if figures else ""


def _real(runtime: Runtime, real: RealRows) -> tuple[str, list[str]]:
    pictures = _pictures(runtime, real.held_out[:MOST_PICTURES])
    scores = _scored(runtime, pictures)
    figures = [
        _figure(runtime, f"p_value {scores['p_value'][n]:.2g}", pictures[n], scores["surprise"][n])
        for n in np.argsort(-unusualness(scores))[:SHOWN]
    ]
    return (
        f"These are the most unusual of {len(pictures)} held-out pictures, at the model's size. "
        "They are real, as --protect 1 allows."
    ), figures


def _medians(runtime: Runtime, real: RealRows, protect: int) -> tuple[str, list[str]]:
    """A median keeps nothing that few pictures have. Being blurred, it is not itself scored."""
    rows = [*real.held_out[:MOST_PICTURES], *real.training[:MOST_PICTURES]]
    pictures = _pictures(runtime, np.array(list({row.tobytes(): row for row in rows}.values())))
    if len(pictures) < max(protect, FEWEST_IN_A_MEDIAN):
        return "", []
    median, some = np.median(pictures, 0), pictures[: max(protect, BLEMISHED)]
    blemish = oval(*median.shape[:2])
    shade = median[blemish].mean() < 0.5  # white on a dark ground, and black on a light one
    planted, all_planted = (np.where(blemish[..., None], shade, own) for own in (median, some))
    before, after = (np.median(_scored(runtime, own)["surprise"], 0) for own in (some, all_planted))
    return (
        f"No real picture is shown: this is the median of {len(pictures)}, at the model's size. "
        f"The same blemish was planted in {len(some)}, and each map is the median of theirs."
    ), [
        _figure(runtime, "A planted blemish", planted, None),
        _figure(runtime, "The map with it", planted, after),
        _figure(runtime, "The map without it", median, before),
    ]


def oval(height: int, width: int) -> Array:
    """The pixels of a slanted one, off the centre."""
    down, across = np.ogrid[:height, :width]
    y, x = (down - int(0.4 * height)) / height, (across - int(0.6 * width)) / width
    inside: Array = np.hypot((x + y) / 0.16, (x - y) / 0.06) <= 1
    return inside


def _pictures(runtime: Runtime, rows: Array) -> Array:
    assert isinstance(runtime.schema, PictureKind)
    return rows.reshape(len(rows), *runtime.schema.shape[:2], -1)


def _scored(runtime: Runtime, pictures: Array) -> Fields:
    assert isinstance(runtime.schema, PictureKind)
    scores = Elbo(explain=True).run_modelled(runtime, pictures.reshape(len(pictures), -1))
    return scores | {"surprise": maps_of(scores["surprise"], runtime.schema)}


def _figure(runtime: Runtime, caption: str, picture: Array, surprise: Array | None) -> str:
    assert runtime.manifest.calibration
    scale = runtime.manifest.calibration.surprise_scale
    surprise = np.full((1, 1), scale[0]) if surprise is None else surprise
    return figure(caption, photograph(overlaid(picture, surprise, scale), caption))
