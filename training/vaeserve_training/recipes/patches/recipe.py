"""Pictures with a backbone, from their pixels to their report."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from vaeserve_model.data.sets import Data, Photographs
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.kinds import PatchKind
from vaeserve_model.kinds.patches.nn.head import Head
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.backbones import Backbone, open_backbone
from vaeserve_training.data.split import Split
from vaeserve_training.export.package import Constants
from vaeserve_training.fit.design import Design
from vaeserve_training.reading.photographs import (
    distinct_pictures,
    lowest_p_value,
    require_suitable,
    split_pictures,
    wanted_size,
)
from vaeserve_training.recipes.base import Recipe
from vaeserve_training.recipes.patches.alarm import patch_alarm, suspects
from vaeserve_training.recipes.patches.calibration import calibrated
from vaeserve_training.recipes.patches.dataset import PatchDataset
from vaeserve_training.recipes.patches.design import (
    DRAWS,
    KEPT_VALUES,
    LIKELIHOOD,
    patch_design,
    patch_vae,
)
from vaeserve_training.recipes.patches.examination import examine_patches, pictures_to_examine
from vaeserve_training.recipes.patches.features import Extractor
from vaeserve_training.recipes.patches.package import uncalibrated
from vaeserve_training.report.evidence import Findings, RealRows
from vaeserve_training.rules.rulebook import NO_RULES
from vaeserve_training.settings import Settings

MOST_KEPT_PATCHES = 2**17  # however few features each has
FEWEST_PATCHES = 32  # of each picture; a folder that would leave fewer has pictures to spare
MOST_NAMED = 10  # pictures in one message


class PatchRecipe(Recipe):
    """Its `dataset` has patches, and is there only once it is `prepared`."""

    constants = Constants(DefaultSamples(elbo=DRAWS, impute=1), Estimation())

    schema: PatchKind
    dataset: PatchDataset

    def __init__(self, pictures: Photographs, backbone: Backbone, settings: Settings) -> None:
        self.pictures, self.backbone = pictures, backbone
        self.settings, self.decisions, self.rulebook = settings, (), NO_RULES
        self.schema = PatchKind(
            shape=(*backbone.size, *pictures.shape[2:]),
            likelihood=LIKELIHOOD,
            resize="stretch",
            grey_range=pictures.grey_range,
            backbone=Path(settings.backbone or "").name,
            grid=backbone.grid,
            depth=backbone.channels,
            map_shape=backbone.grid,
        )

    @classmethod
    def of(cls, data: Data, settings: Settings) -> Self | None:
        if not settings.backbone:
            return None
        pictures = require_suitable(data, settings)
        return cls(pictures, open_backbone(settings.backbone, wanted_size(pictures)), settings)

    def prepared(self) -> Iterator[str]:
        seed, count = self.settings.seed, math.prod(self.schema.grid)
        yield f"Checking {len(self.pictures):,} pictures"
        self._distinct, fingerprint = distinct_pictures(self.pictures, self.backbone.size)
        room = min(KEPT_VALUES // self.schema.depth, MOST_KEPT_PATCHES)
        split = split_pictures(self._distinct, seed)
        training = split.training[: room // min(count, FEWEST_PATCHES)]
        validation = split.validation[: max(2, room // count)]
        self._pictures, self._spare = Split(training, validation, split.calibration), split

        device = DeviceSettings(device=self.settings.device)
        extractor = Extractor(self.backbone, device)
        total, done = len(training) + len(validation), iter(range(1, len(self.pictures)))

        def said() -> str:
            return f"Passing pictures through {self.schema.backbone}: {next(done):,} of {total:,}"

        each = min(count, room // len(training))
        self._seen = yield from extractor.patches(self.pictures, training, each, seed, said)
        self._unseen = yield from extractor.patches(self.pictures, validation, count, seed, said)
        fingerprint += hashlib.sha256(self.backbone.model.SerializeToString()).hexdigest()
        self.dataset = PatchDataset(self._seen, self._unseen, fingerprint, seed)

    def split(self) -> Split:
        return self.dataset.split_without(suspects(self._seen, self.settings.contamination))

    @property
    def division(self) -> tuple[int, Split]:
        training, validation, calibration = vars(self._pictures).values()
        learnt = training[self.dataset.learnt_from]
        return len(self.pictures), Split(learnt, validation, calibration)

    def design(self, settings: Settings, rows: int) -> Design:
        return patch_design(self.schema.depth, settings, rows)

    def build(self, design: Design) -> VAE:
        return patch_vae(self.dataset.schema, self.dataset.first_features(), design, self.settings)

    def remarks(self) -> Iterator[str]:
        yield from (f"{name.capitalize()}: {said}" for name, said in self.schema.lines())
        yield lowest_p_value(self._pictures)

    def set_aside(self) -> Iterator[str]:
        if copies := len(self.pictures) - len(self._distinct):
            yield f"Left out, as copies of others: {copies:,} pictures"
        if spare := len(self._spare.training) - len(self._pictures.training):
            yield f"Left out, as there are enough without them: {spare:,} pictures"
        if len(left := np.setdiff1d(self._pictures.training, self.division[1].training)):
            names = ", ".join(self.pictures.names[place] for place in left[:MOST_NAMED])
            rest = f" and {len(left) - MOST_NAMED} more" * (len(left) > MOST_NAMED)
            yield f"Left out, as they may be defective: {names}{rest}"

    def finish(self, vae: VAE, most_steps: int) -> None:
        learnt = self.dataset.learnt_from
        seen = self._seen if len(learnt) == len(self._seen.features) else self._seen.of(learnt)
        alarm = patch_alarm(vae, seen, self._unseen)
        self._head = Head(vae, alarm)

    def package(self, vae: VAE, made: Mapping[str, Any]) -> tuple[Bundle, Runtime]:
        made = {**made, "backbone": self.schema.backbone}  # and not the path to it
        patches = self.dataset.typical_rows()
        bundle = uncalibrated(self._head, self.backbone, self.schema, self.constants, patches, made)
        pictures = (self._rows(place[None]) for place in self._pictures.calibration)
        return calibrated(bundle, pictures, DeviceSettings(device=self.settings.device))

    def examine(self, runtime: Runtime) -> Findings:
        most, split = pictures_to_examine(self.schema.width), self.division[1]
        held_out = self._rows(np.r_[split.validation, split.calibration][:most])
        real = RealRows(
            self._rows(split.training[:most]), held_out, held_out[: len(split.validation)]
        )
        return examine_patches(runtime, self.schema, real, self.settings.protect)

    def _rows(self, index: Array) -> Array:
        pixels = np.stack(list(self.pictures.read(index, self.backbone.size)))
        return self.schema.codec.from_array(pixels)
