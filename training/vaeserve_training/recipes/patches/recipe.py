"""Pictures with a backbone, from their pixels to their report."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from vaeserve_model.data.sets import Data, Photographs
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.kinds import PatchKind
from vaeserve_model.kinds.patches.nn.head import Head
from vaeserve_model.nn.vae import VAE
from vaeserve_model.operations.encode import Encode
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.backbones import Backbone, open_backbone
from vaeserve_training.data.split import Split
from vaeserve_training.export.package import Constants
from vaeserve_training.fit.design import Design
from vaeserve_training.reading.photographs import (
    MOST_CALIBRATING,
    distinct_pictures,
    lowest_p_value,
    require_suitable,
    wanted_size,
)
from vaeserve_training.recipes.base import Recipe
from vaeserve_training.recipes.patches.alarm import Folds, count_far_out
from vaeserve_training.recipes.patches.calibration import calibrated
from vaeserve_training.recipes.patches.dataset import PatchDataset
from vaeserve_training.recipes.patches.design import (
    CONTINUED_STEPS,
    DRAWS,
    KEPT_VALUES,
    LIKELIHOOD,
    patch_design,
    patch_vae,
)
from vaeserve_training.recipes.patches.examination import examine_patches, pictures_to_examine
from vaeserve_training.recipes.patches.features import Extractor
from vaeserve_training.recipes.patches.joining import backbone_of
from vaeserve_training.recipes.patches.package import uncalibrated
from vaeserve_training.recipes.patches.patches import Patches, Views
from vaeserve_training.report.evidence import Findings, RealRows
from vaeserve_training.rules.rulebook import NO_RULES
from vaeserve_training.settings import Settings

MOST_KEPT_PATCHES = 2**17  # however few features each has
FEWEST_PATCHES = 32  # of each picture; a folder that would leave fewer has pictures to spare
EMBEDDED_PICTURES = 32  # each passes the backbone twice more, to compare a model with its parent
MOST_NAMED = 10  # pictures in one message


class PatchRecipe(Recipe):
    """Its `dataset` has patches, and is there only once it is `prepared`."""

    constants = Constants(DefaultSamples(elbo=DRAWS, impute=1), Estimation())

    schema: PatchKind
    dataset: PatchDataset

    def __init__(self, pictures: Photographs, backbone: Backbone, settings: Settings) -> None:
        self.pictures, self.backbone = pictures, backbone
        self.settings, self.decisions, self.rulebook = settings, (), NO_RULES
        self._device = DeviceSettings(device=settings.device)
        self.schema = PatchKind(
            shape=(*backbone.size, *pictures.shape[2:]),
            likelihood=LIKELIHOOD,
            resize="stretch",
            grey_range=pictures.grey_range,
            backbone=Path(settings.backbone or "").name,
            grid=backbone.grid,
            depth=backbone.channels,
        )

    @classmethod
    def of(cls, data: Data, settings: Settings) -> Self | None:
        if not settings.backbone:
            return None
        pictures = require_suitable(data, settings)
        if settings.parent:
            return cls(pictures, backbone_of(settings.parent.bundle), settings)
        backbone = open_backbone(settings.backbone, wanted_size(pictures, settings))
        return cls(pictures, backbone, settings)

    def prepared(self) -> Iterator[str]:
        seed, count = self.settings.seed, math.prod(self.schema.grid)
        yield f"Checking {len(self.pictures):,} pictures"
        firsts = distinct_pictures(self.pictures, self.backbone.size)
        self._distinct = np.array(list(firsts.values()))
        room = min(KEPT_VALUES // self.schema.depth, MOST_KEPT_PATCHES)
        # From here on, a picture is known by its place among these.
        order = np.random.default_rng(seed).permutation(len(firsts))
        order = order[: room // min(count, FEWEST_PATCHES)]
        self._used = self._distinct[order]
        hashes = np.frombuffer(b"".join(own[:8] for own in firsts), "<u8")[order]

        each, total = min(count, room // len(self._used)), len(self._used)
        features, surroundings = np.empty((2, total, each, self.schema.depth), np.float32)
        self._kept = Patches(features, surroundings, self.schema.grid)
        random = np.random.default_rng(seed)
        for place, whole in enumerate(self._extracted(self._used)):
            some = np.sort(random.choice(count, each, replace=False))
            for kept, view in zip(self._kept.views, whole, strict=True):
                kept[place] = view[some]
            yield f"Passing pictures through {self.schema.backbone}: {place + 1:,} of {total:,}"
        fingerprint = hashlib.sha256(repr(firsts).encode()).hexdigest()
        fingerprint += hashlib.sha256(self.backbone.model.SerializeToString()).hexdigest()
        self.dataset = PatchDataset(self._kept, hashes, fingerprint, seed)

        self._folds = Folds(self._kept)
        yield from self._folds.fitted()
        self._oddest = np.argsort(-(oddness := self._folds.oddness()))
        self._ordinary = np.sort(self._oddest[count_far_out(oddness) :])

    def split(self) -> Split:
        if parent := self.settings.parent:
            self.dataset.follow(parent)
        suspects = self._oddest[: int(self.settings.contamination * len(self._used))]
        return self.dataset.split_of(np.setdiff1d(self._ordinary, suspects))

    @property
    def division(self) -> tuple[int, Split]:
        """Pictures that train calibrate too."""
        parts = *self.dataset.pictures, self._ordinary[:MOST_CALIBRATING]
        return len(self.pictures), Split(*(self._used[part] for part in parts))

    def design(self, settings: Settings, rows: int) -> Design:
        return patch_design(self.schema.depth, settings, rows)

    def continued(self, design: Design) -> Design:
        rate = self.settings.learning_rate or design.learning_rate / 2
        return design.changed(learning_rate=rate, most_steps=CONTINUED_STEPS)

    def build(self, design: Design) -> VAE:
        return patch_vae(self.dataset.schema, self.dataset.first_features(), design, self.settings)

    def remarks(self) -> Iterator[str]:
        yield from (f"{name.capitalize()}: {said}" for name, said in self.schema.lines())
        yield lowest_p_value(len(self._ordinary))

    def set_aside(self) -> Iterator[str]:
        if copies := len(self.pictures) - len(self._distinct):
            yield f"Left out, as copies of others: {copies:,} pictures"
        if spare := len(self._distinct) - len(self._used):
            yield f"Left out, as there are enough without them: {spare:,} pictures"
        is_left = ~np.isin(self._oddest, np.concatenate(self.dataset.pictures))
        if len(left := self._used[self._oddest[is_left]]):
            names = ", ".join(self.pictures.names[place] for place in left[:MOST_NAMED])
            rest = f" and {len(left) - MOST_NAMED} more" * (len(left) > MOST_NAMED)
            yield f"Left out, as they may be defective: {names}{rest}"

    def finish(self, vae: VAE, most_steps: int) -> None:
        self._head = Head(vae, self._folds.alarm(vae, *self.dataset.pictures))

    def package(self, vae: VAE, made: Mapping[str, Any]) -> tuple[Bundle, Runtime]:
        made = {**made, "backbone": self.schema.backbone}  # and not the path to it
        patches = self.dataset.typical_rows()
        bundle = uncalibrated(self._head, self.backbone, self.schema, self.constants, patches, made)
        bundle = replace(bundle, files={**bundle.files, **self.dataset.files()})
        places = self._ordinary[:MOST_CALIBRATING]
        scores, maps = self._folds.scored(vae, *self.dataset.pictures, places, self._wholes(places))
        pictures = (self._rows(place[None]) for place in self.division[1].validation)
        return calibrated(bundle, pictures, scores, maps, self._device)

    def embeddings(self, data: Data, runtime: Runtime) -> Array:
        pictures = (self._rows(place[None]) for place in self._used[:EMBEDDED_PICTURES])
        return np.concatenate([Encode().run(runtime, own)["mean"] for own in pictures])

    def examine(self, runtime: Runtime) -> Findings:
        most, split = pictures_to_examine(self.schema.width), self.division[1]
        training, held_out = self._rows(split.training[:most]), self._rows(split.validation[:most])
        real = RealRows(training, held_out, held_out[:0])
        return examine_patches(runtime, self.schema, real, self.settings.protect)

    def _wholes(self, places: Array) -> Iterator[Views]:
        """All the patches of each. If only some were kept, it passes the backbone again."""
        if self._kept.features.shape[1] < math.prod(self.schema.grid):
            return self._extracted(self._used[places])
        return map(self._kept.of, places)

    def _extracted(self, index: Array) -> Iterator[Views]:
        return Extractor(self.backbone, self._device).patches(self.pictures, index)

    def _rows(self, index: Array) -> Array:
        pixels = np.stack(list(self.pictures.read(index, self.backbone.size)))
        return self.schema.codec.from_array(pixels)
