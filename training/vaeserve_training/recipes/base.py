"""What training must know of a kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.rows import random_part
from vaeserve_model.data.sets import Data, Photographs
from vaeserve_model.nn.vae import VAE
from vaeserve_model.operations.encode import Encode
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.split import Split
from vaeserve_training.export.calibration import CalibrationRows
from vaeserve_training.export.package import Constants, package
from vaeserve_training.fields.column import Decision
from vaeserve_training.fields.inheriting import changes
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.independent import independent_log_likelihood
from vaeserve_training.fit.inheriting import copy_weights, weights_of
from vaeserve_training.parent import ParentModel
from vaeserve_training.recipes.screening import screened
from vaeserve_training.report.evidence import Findings
from vaeserve_training.rules.rulebook import NO_RULES, Rulebook
from vaeserve_training.settings import Settings

MUCH = 0.04  # of a table's rows, to be withheld at each end of a range
EMBEDDED_ROWS = 2000  # on which a model's embeddings are compared with its parent's


class Recipe(ABC):
    """Its methods stand in the order in which a run calls them."""

    constants: ClassVar[Constants]

    def __init__(
        self,
        schema: Kind,
        dataset: Dataset,
        settings: Settings,
        decisions: Sequence[Decision] = (),
        rulebook: Rulebook = NO_RULES,
    ) -> None:
        """`schema` is for the bundle. The `dataset` has the rows that are modelled."""
        self.schema, self.dataset = schema, dataset
        self.settings, self.decisions, self.rulebook = settings, decisions, rulebook

    @classmethod
    @abstractmethod
    def of(cls, data: Data, settings: Settings) -> Self | None:
        """The recipe with the data read, or None if the data is of another kind."""

    def prepared(self) -> Iterator[str]:
        """Any long work that the `dataset` needs first. It yields how far it has come."""
        return iter(())

    def split(self) -> Split:
        if parent := self.settings.parent:
            self.dataset.follow(parent)
        share = self.settings.contamination
        return screened(self.dataset, share) if share else self.dataset.split

    @property
    def division(self) -> tuple[int, Split]:
        """How many rows the user would say that there are, and the split of those."""
        return len(self.dataset), self.dataset.split

    @abstractmethod
    def design(self, settings: Settings, rows: int) -> Design:
        """The sizes and rates of a run on that many training rows."""

    def continued(self, design: Design) -> Design:
        """For --start-from: the shorter schedule. `design` has the parent's networks by now."""
        return design.changed(
            learning_rate=self.settings.learning_rate or design.learning_rate / 3,
            patience=design.patience.changed(cuts=1, rounds=2),
        )

    @abstractmethod
    def build(self, design: Design) -> VAE:
        """The untrained model."""

    def inherit(self, vae: VAE, parent: ParentModel) -> None:
        """For --start-from: give the untrained model its parent's weights."""
        copy_weights(dict(vae.named_parameters()) | dict(vae.named_buffers()), weights_of(parent))

    def gains_from_bfloat16(self, design: Design, device: torch.device) -> bool:
        return False

    def remarks(self) -> Iterator[str]:
        """What the user should be told before the fit."""
        if parent := self.settings.parent:
            yield from changes(parent.schema.fields, self.schema.fields)
        rows, protect = len(self.dataset), self.settings.protect
        if any(feature.grid for feature in self.schema.features) and protect - 1 > MUCH * rows:
            yield (
                f"Each column's {protect - 1} highest and {protect - 1} lowest values are "
                f"withheld, which is much of {rows:,} rows; --protect 1 keeps them"
            )

    def set_aside(self) -> Iterator[str]:
        """Why some rows are in no part of the split."""
        if unused := len(self.dataset) - sum(map(len, vars(self.dataset.split).values())):
            also = ", or for --contamination" * (self.settings.contamination > 0)
            yield f"{unused:,} rows are set aside, since they overlap held-out rows{also}"

    @abstractmethod
    def finish(self, vae: VAE, most_steps: int) -> None:
        """Give a fitted model its alarm, and any other part that leaves p(x) as it is."""

    def package(self, vae: VAE, made: Mapping[str, Any]) -> tuple[Bundle, Runtime]:
        """The checked and calibrated bundle, and its runtime. `made` says how it was made."""
        independent = independent_log_likelihood(vae.likelihood, self.dataset)
        bundle, runtime = package(vae, self.schema, self.constants, self.calibration_rows(), made)
        assert bundle.manifest.held_out
        figures = bundle.manifest.held_out.changed(independent=independent)
        files = {**bundle.files, **self.dataset.files()}
        return replace(
            bundle, manifest=bundle.manifest.changed(held_out=figures), files=files
        ), runtime

    def calibration_rows(self) -> CalibrationRows:
        dataset = self.dataset
        held_out = dataset.held_out(dataset.split.calibration)
        return CalibrationRows(held_out, dataset.as_fresh(held_out), dataset.typical_rows())

    def embeddings(self, data: Data, runtime: Runtime) -> Array:
        """For --start-from: of the same part of the data, whether by this model or its parent."""
        assert not isinstance(data, Photographs)
        rows, most = np.arange(len(data)), min(EMBEDDED_ROWS, self.dataset.chunk_rows)
        some = np.sort(random_part(rows, most)) if self.schema.rows_stand_alone else rows[-most:]
        return Encode().run(runtime, runtime.rows.from_data(data.take(some)))["mean"]

    @abstractmethod
    def examine(self, runtime: Runtime) -> Findings:
        """The evidence for the report's verdicts, and its sections that show the data."""
