"""Trying a model of patches on a few pictures. Each try is a pass through the backbone."""

import numpy as np

from vaeserve_model.kinds import PatchKind
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.reading.photographs import ENOUGH_PICTURES
from vaeserve_training.recipes.picture.examination import patched
from vaeserve_training.recipes.picture.map_section import map_section
from vaeserve_training.report.evidence import (
    FEWEST_PLANTED,
    LEVELS,
    Fault,
    Findings,
    RealRows,
    alert_evidence,
)

MOST_PICTURES, MOST_PIXELS = 12, 2**23


def pictures_to_examine(width: int) -> int:
    return max(FEWEST_PLANTED, min(MOST_PICTURES, MOST_PIXELS // width))


def examine_patches(runtime: Runtime, schema: PatchKind, real: RealRows, protect: int) -> Findings:
    rows = np.concatenate([real.held_out, real.training])[: pictures_to_examine(schema.width)]
    shape = *schema.shape[:2], schema.channels
    noise = np.random.default_rng(0).random((FEWEST_PLANTED, schema.width), np.float32)
    faults = [
        Fault("a picture that is only noise", noise, is_gross=True),
        Fault("a black or white patch on a sixteenth of the picture", patched(rows, shape)),
    ]
    alerts = alert_evidence(runtime, real.validation, faults, (*LEVELS, 0.1), ENOUGH_PICTURES)
    return Findings(alerts, None, [map_section(runtime, real, protect)])
