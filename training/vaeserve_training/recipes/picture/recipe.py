"""Pictures, from their pixels to their report."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import torch

from vaeserve_model.data.sets import Data, Images
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.kinds import PictureKind
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.export.package import Constants
from vaeserve_training.fit.building import build
from vaeserve_training.fit.design import Design
from vaeserve_training.reading.pictures import read_pictures
from vaeserve_training.recipes.base import Recipe
from vaeserve_training.recipes.picture.alarm import picture_alarm
from vaeserve_training.recipes.picture.dataset import PictureDataset
from vaeserve_training.recipes.picture.design import TINY, networks, picture_design
from vaeserve_training.recipes.picture.examination import examine_pictures, pictures_to_examine
from vaeserve_training.report.evidence import Findings, RealRows
from vaeserve_training.settings import Settings

SCAN_PICTURES = 4000  # from which the scan for blemishes learns
SCALING_PIXELS = 4096
CONTINUED_EPOCHS, FEWEST_CONTINUED_STEPS = 12, 100  # of a pyramid; a fresh one takes 40 or so


class PictureRecipe(Recipe):
    constants = Constants(DefaultSamples(elbo=16, impute=1), Estimation())

    schema: PictureKind

    @classmethod
    def of(cls, data: Data, settings: Settings) -> Self | None:
        if not isinstance(data, Images):
            return None
        schema = read_pictures(data, settings)
        return cls(schema, PictureDataset(data, schema, settings.seed), settings)

    def design(self, settings: Settings, rows: int) -> Design:
        return picture_design(self.schema, settings, rows)

    def continued(self, design: Design) -> Design:
        """A pyramid's steps are too slow for it to wait and see that it has stopped gaining."""
        design = super().continued(design)
        if design.architecture != "pyramid":
            return design
        steps = CONTINUED_EPOCHS * len(self.dataset.split.training) // design.batch_size
        return design.changed(most_steps=max(FEWEST_CONTINUED_STEPS, steps))

    def build(self, design: Design) -> VAE:
        pixels = pictures = self.dataset.first_features()
        if "gaussian" in self.schema.likelihood:
            # Pixels share one scaling: a corner that is nearly always black must not be magnified.
            some = pictures.ravel()[:: pictures.size // SCALING_PIXELS | 1]
            pixels = np.repeat(some[:, None], self.schema.width, 1)
        own = partial(networks, self.schema, torch.from_numpy(pictures))
        return build(self.schema, pixels, design, self.settings, own)

    def gains_from_bfloat16(self, design: Design, device: torch.device) -> bool:
        """It pays on large networks, and is too coarse for a pyramid's fine details."""
        if self.schema.width <= TINY or design.architecture in ("linear", "pyramid"):
            return False
        if device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def remarks(self) -> Iterator[str]:
        if self.schema.grey_range:
            black, white = self.schema.grey_range
            yield (
                f"16-bit pictures: {black:,} and below is black, and {white:,} and above is white. "
                "The bundle records this range, and scoring applies it"
            )

    def finish(self, vae: VAE, most_steps: int) -> None:
        dataset, draws = self.dataset, self.constants.default_samples.elbo
        seen = dataset.split.training[: min(SCAN_PICTURES, 4 * dataset.chunk_rows)]
        pictures = dataset.held_out(seen), dataset.held_out(dataset.split.validation)
        vae.alarm = picture_alarm(vae, self.schema, *pictures, draws)

    def examine(self, runtime: Runtime) -> Findings:
        real = RealRows.of(self.dataset, pictures_to_examine(self.schema.width))
        return examine_pictures(runtime, self.schema, real, self.settings.protect)
