"""Trying a model of pictures on its held-out pictures."""

import numpy as np

from vaeserve_model.kinds import PictureKind
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.recipes.picture.map_section import map_section
from vaeserve_training.recipes.picture.sections import picture_section
from vaeserve_training.report.detection import detection
from vaeserve_training.report.evidence import (
    Fault,
    Findings,
    RealRows,
    SampleEvidence,
    alert_evidence,
)
from vaeserve_training.report.examples import sampled

TRIAL_PICTURES = 40  # a picture takes far longer to score than a row
THUMBNAIL = 4  # pixels a side
CENTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def pictures_to_examine(width: int) -> int:
    return max(TRIAL_PICTURES, min(500, 200_000 // width))


def examine_pictures(
    runtime: Runtime, schema: PictureKind, real: RealRows, protect: int
) -> Findings:
    shape, rows = (*schema.shape[:2], schema.channels), real.held_out[:TRIAL_PICTURES]
    noise = np.random.default_rng(0).integers(2, size=rows.shape).astype(rows.dtype)
    faults = [
        Fault("a picture that is only noise", noise, is_gross=True),
        Fault("a black or white patch on a sixteenth of the picture", patched(rows, shape)),
    ]
    drawn = sampled(runtime, len(real.training) + len(real.held_out))
    sides = real.training, real.held_out, drawn["x"]
    features = textures(np.concatenate(sides), shape)
    training, held_out, samples = np.split(features, np.cumsum([len(side) for side in sides[:2]]))
    return Findings(
        alert_evidence(runtime, real.validation[:TRIAL_PICTURES], faults),
        SampleEvidence(len(real.held_out), detection(training, held_out, samples)),
        [picture_section(schema, runtime, drawn), map_section(runtime, real, protect)],
    )


def patched(rows: Array, shape: tuple[int, ...]) -> Array:
    """The patch is white where the picture is dark, and black where it is light."""
    random, pictures = np.random.default_rng(0), rows.reshape(-1, *shape).copy()
    size = np.maximum(1, np.array(shape[:2]) // 4)
    for picture in pictures:
        top, left = random.integers(shape[:2] - size + 1)
        patch = picture[top : top + size[0], left : left + size[1]]
        patch[:] = patch.mean() < 0.5
    return pictures.reshape(rows.shape)


def textures(rows: Array, shape: tuple[int, ...]) -> Array:
    """What the classifier sees: a thumbnail, and the spread of brightness, colour and contrast.

    Contrast is taken at several scales, since noise shows at a fine one and blur at coarser ones.
    """
    # With this dither, exact grey levels, which nobody can see, give no sample away.
    dither = np.random.default_rng(0).random(rows.shape, np.float32) / 255
    pictures = (np.clip(rows, 0, 1) + dither).reshape(-1, *shape)
    grey = pictures.mean(3)
    maps = [grey, pictures.std(3)]
    for size in (1, 2, 4):
        coarse = _shrunk(grey, shape[0] // size, shape[1] // size)
        maps += [abs(np.diff(coarse, axis=axis)) for axis in (1, 2) if coarse.shape[axis] > 1]
    flat = [own.reshape(len(rows), -1) for own in maps]
    spreads = [np.c_[own.mean(1), np.quantile(own, CENTILES, axis=1).T] for own in flat]
    return np.hstack([_shrunk(grey, THUMBNAIL, THUMBNAIL).reshape(len(rows), -1), *spreads])


def _shrunk(grey: Array, height: int, width: int) -> Array:
    """Each new pixel is the mean of a block of old ones."""
    for axis, count in ((1, height), (2, width)):
        blocks = np.array_split(grey, min(max(1, count), grey.shape[axis]), axis)
        grey = np.stack([block.mean(axis) for block in blocks], axis)
    return grey
