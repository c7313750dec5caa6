"""Checkpoints of formats 1 and 2, which hold neither their design nor their split.

Both are worked out again here, by the rules of the release that began the run.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import to_json
from torch import Tensor

from vaeserve_model.cells.conventions import NumberCells
from vaeserve_model.data.sets import Data, Images, Table
from vaeserve_model.kinds import PictureKind, TableKind
from vaeserve_training.data.split import Split
from vaeserve_training.fit.design import Design
from vaeserve_training.recipes import Recipe, recipe_for
from vaeserve_training.recipes.series.recipe import SeriesRecipe
from vaeserve_training.settings import Settings

_COLUMN_KEYS = ("name", "type", "labels", "levels", "decimals", "minimum")


def is_older(metadata: Mapping[str, str]) -> bool:
    return int(metadata["format_version"]) < 3


def upgraded(metadata: Mapping[str, str], given: Settings) -> dict[str, str]:
    """The metadata, with the settings that give the same run today. `given` are the user's now."""
    settings = json.loads(metadata["settings"])
    began_in_format_1 = settings.pop("first_release", True)
    used = {"likelihood": settings["likelihood"], "prior": settings["prior"]}
    if began_in_format_1 and used["likelihood"] in ("auto", "simple"):
        used["likelihood"] = "simple"  # what `auto` meant then
        if given.likelihood in ("auto", "simple"):
            settings["likelihood"] = given.likelihood
    if given.prior is None and used["prior"] == "normal":  # the default then
        settings["prior"] = None
    # These flags let a user have a column read as it was then, which the fingerprint checks.
    used["missing"] = json.dumps(settings["missing"])
    settings |= given.model_dump(include={"column", "ignore", "missing", "protect"})
    began_in = "1" if began_in_format_1 else "2"
    return {**metadata, **used, "settings": json.dumps(settings), "began_in_format": began_in}


def recipe(metadata: Mapping[str, str], data: Data, settings: Settings) -> Recipe:
    """Its weights are of every label and extreme, and of a series' levels alone."""
    data = as_read_then(data)
    settings = settings.changed(protect=1, likelihood=metadata["likelihood"])
    in_windows = settings.changed(window=settings.window or 32)  # the default then
    return SeriesRecipe.of(data, in_windows, by_level=True) or recipe_for(data, settings)


def as_read_then(data: Data) -> Data:
    """A float32 was taken with all its binary digits, and not as the decimal that it prints as.

    Every picture of a folder was taken, whatever its subfolder, and was cropped to fit.
    """
    if isinstance(data, Images) and data.cropped:
        return data.cropped()
    if not isinstance(data, Table):
        return data
    columns = dict(data.columns)
    for name, cells in data.columns.items():
        if (numbers := cells.plain_numbers(None)).dtype == np.float32 and not cells.is_category:
            gaps = data.conventions.marked(numbers)
            columns[name] = NumberCells(np.where(gaps, np.nan, numbers.astype(np.float64)))
    return replace(data, columns=columns)


def upgraded_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The flexible likelihood had a `knee`, which only served to describe it."""
    flexible = {name.removesuffix("warp.edge") for name in weights if name.endswith("warp.edge")}
    unused = {f"{block}knee" for block in flexible}
    return {name: weight for name, weight in weights.items() if name not in unused}


def fingerprint(metadata: Mapping[str, str], recipe: Recipe) -> str:
    """The hash of the data, as it was taken then."""
    schema, described = recipe.schema, dict[str, Any](kind=recipe.schema.kind)
    if isinstance(schema, PictureKind):
        described |= {
            "shape": schema.shape,
            "likelihood": schema.likelihood,
            "resize": schema.resize,
        }
    elif isinstance(schema, TableKind):
        columns = [{key: getattr(c, key, None) for key in _COLUMN_KEYS} for c in schema.columns]
        missing = json.loads(metadata["missing"])
        described |= {"columns": columns, "ignored": schema.ignored, "missing": missing}
    else:
        return recipe.dataset.fingerprint
    digest = hashlib.sha256(to_json(described))
    for chunk in recipe.dataset.chunks():
        digest.update(chunk.data)
    return digest.hexdigest()


def plan(metadata: Mapping[str, str], recipe: Recipe) -> tuple[Design, Split]:
    began_in_format_1, schema = metadata["began_in_format"] == "1", recipe.schema
    settings = recipe.settings.changed(prior=metadata["prior"])
    # In format 1, the copies of a row went to any side.
    rows = np.arange(len(recipe.dataset))
    split = Split.of(rows, settings.seed) if began_in_format_1 else recipe.split()
    # Pictures had one vector of latents in format 1, and in format 2 if a flag described one.
    is_flat = settings.latent_dim or settings.hidden or settings.posterior == "full"
    if (
        isinstance(schema, PictureKind)
        and not settings.architecture
        and (is_flat or began_in_format_1)
    ):
        settings = settings.changed(architecture="conv" if schema.width > 1024 else "mlp")
    if schema.fields:  # every table had these, whatever its shape
        settings = settings.changed(
            architecture=settings.architecture or "mlp",
            batch_size=settings.batch_size or (128 if len(split.training) < 2000 else 256),
        )
    design = recipe.design(settings, len(split.training))
    return design.changed(weight_decay=0.0, logistics=6, bounded_encoder=False), split
