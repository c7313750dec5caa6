"""The report's example of a map over a picture."""

import numpy as np

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.maps import maps_of, overlaid
from vaeserve_model.operations import Elbo
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.report.charts import figure
from vaeserve_training.report.evidence import RealRows
from vaeserve_training.report.html import grid, photograph, section

SHOWN = 4
MOST_PICTURES = 40  # that are scored, or averaged
FEWEST_AVERAGED = 5

_TITLE = "Where a picture is unusual"
_SCALE = (
    "Yellow to red marks what the model finds unusual, on one scale for all pictures: most "
    "ordinary ones stay clear, or nearly. vaeserve validate --report shows this for your own."
)


def map_section(runtime: Runtime, real: RealRows, protect: int) -> str:
    """No real picture is shown, unless `protect` is 1."""
    schema, calibration = runtime.schema, runtime.manifest.calibration
    assert isinstance(schema, PictureKind)
    assert calibration
    shape = (*schema.shape[:2], schema.channels)
    if protect == 1:
        rows = real.held_out[:MOST_PICTURES]
    else:
        some = np.concatenate([real.training[:MOST_PICTURES], real.held_out[:MOST_PICTURES]])
        if len(np.unique(some, axis=0)) < max(protect, FEWEST_AVERAGED):
            return ""
        mean = some.mean(0).reshape(shape)
        rows = np.stack([mean, blemished(mean)]).reshape(2, -1)
    scores = Elbo(explain=True).run_modelled(runtime, rows)
    pictures, maps = rows.reshape(-1, *shape), maps_of(scores["surprise"], schema)

    def shown(caption: str, place: int, with_map: bool = True) -> str:
        surprise = maps[place] if with_map else np.full((1, 1), -np.inf)
        picture = overlaid(pictures[place], surprise, calibration.surprise_scale)
        note = f"p_value {scores['p_value'][place]:.2g}" if with_map else ""
        return figure(caption, photograph(picture, caption), note)

    if protect == 1:
        worst = np.argsort(-unusualness(scores))[:SHOWN]
        figures = [shown(f"Held-out picture {n}", place) for n, place in enumerate(worst, 1)]
        about = (
            f"These are the most unusual of {len(rows)} held-out pictures, at the model's size. "
            "They are real, as --protect 1 allows."
        )
    else:
        figures = [
            shown("The mean, with a planted blemish", 1, with_map=False),
            shown("Its map", 1),
            shown("The map without the blemish", 0),
        ]
        about = (
            f"No real picture is shown: this is the mean of {len(some)}, at the model's size. A "
            "mean is smoother than a real picture, which may itself be unusual, so this shows "
            "what a map looks like and is no test of the model."
        )
    return section(_TITLE, f"{about} {_SCALE}", grid(figures, "narrow"))


def blemished(picture: Array) -> Array:
    """With a slanted oval off its centre: black on a light ground, and white on a dark one."""
    height, width = picture.shape[:2]
    down, across = np.ogrid[:height, :width]
    y, x = (down - int(0.4 * height)) / height, (across - int(0.6 * width)) / width
    inside = np.hypot((x + y) / 0.16, (x - y) / 0.06) <= 1
    return np.where(inside[..., None], picture[inside].mean() < 0.5, picture)
