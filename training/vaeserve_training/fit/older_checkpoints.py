"""Checkpoints of formats 1 and 2, which hold neither their design nor their split.

Both are worked out again here, by the rules of the release that began the run.
"""

import json
from collections.abc import Mapping

import numpy as np

from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.screening import screened
from vaeserve_training.data.split import Split
from vaeserve_training.fit.defaults import Design
from vaeserve_training.settings import Settings


def upgraded(metadata: Mapping[str, str], given: Settings) -> dict[str, str]:
    """The metadata, with the settings that give the same run today. `given` are the user's now."""
    if int(metadata["format_version"]) > 2:
        return dict(metadata)
    settings = json.loads(metadata["settings"])
    began_in_format_1 = settings.pop("first_release", True)
    used = {"likelihood": settings["likelihood"], "prior": settings["prior"]}
    if began_in_format_1 and used["likelihood"] in ("auto", "simple"):
        used["likelihood"] = "simple"  # what `auto` meant then
        if given.likelihood in ("auto", "simple"):
            settings["likelihood"] = given.likelihood
    if given.prior is None and used["prior"] == "normal":  # the default then
        settings["prior"] = None
    began_in = "1" if began_in_format_1 else "2"
    return {**metadata, **used, "settings": json.dumps(settings), "began_in_format": began_in}


def plan(metadata: Mapping[str, str], dataset: Dataset, settings: Settings) -> tuple[Design, Split]:
    began_in_format_1, schema = metadata["began_in_format"] == "1", dataset.schema
    settings = settings.changed(prior=metadata["prior"], likelihood=metadata["likelihood"])
    split = dataset.split
    if began_in_format_1:  # copies of a row went to any side
        split = Split.of(np.arange(len(dataset.data)), settings.seed)
    elif settings.contamination:
        split = screened(dataset, settings.contamination)
    if began_in_format_1 and schema.kind == "image" and not settings.architecture:
        settings = settings.changed(architecture="conv" if schema.width > 1024 else "mlp")
    return Design.of(settings, schema, len(split.training)).changed(weight_decay=0.0), split
