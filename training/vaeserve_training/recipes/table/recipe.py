"""A table, from its columns to its report."""

import math
from typing import Self

import numpy as np

from vaeserve_model.data.sets import Data, Table
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind
from vaeserve_model.nn.alarms.table import TableAlarm
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.export.package import Constants
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.fit.building import build, fully_connected
from vaeserve_training.fit.design import Design, Patience
from vaeserve_training.fit.inheriting import Weights, copy_weights
from vaeserve_training.parent import ParentModel
from vaeserve_training.recipes.base import Recipe
from vaeserve_training.recipes.table.alarm import fit_alarm, table_alarm
from vaeserve_training.recipes.table.completion import fit_gap_pattern, fit_proposal
from vaeserve_training.recipes.table.dataset import TableDataset
from vaeserve_training.recipes.table.examination import examine_table, rows_to_examine
from vaeserve_training.recipes.table.inheriting import inherited_weights
from vaeserve_training.recipes.table.leaks import leak_tests_of
from vaeserve_training.report.evidence import Findings, RealRows
from vaeserve_training.rules.rulebook import Rulebook
from vaeserve_training.settings import Settings

WIDE = 256  # columns, past which a table gets other networks
MANY_ROWS, PLENTY_OF_ROWS = 2000, 6000
ROWS_A_FACTOR = 8
FEWEST_CONTINUED_STEPS = 300
FREQUENT = 0.02  # of a column's cells


class TableRecipe(Recipe):
    # A table's draws differ so little that four of them find anomalies as well as many.
    constants = Constants(
        DefaultSamples(elbo=4, impute=128), Estimation(fewest_effective=4, sample_gaps=True)
    )
    proposal_steps = 800
    _inherited: Weights | None = None  # from --start-from, laid out for this table

    @classmethod
    def of(cls, data: Data, settings: Settings) -> Self | None:
        if not isinstance(data, Table):
            return None
        decisions = decide(data, settings)
        table = table_of(decisions, settings)
        rulebook = Rulebook.of(data, table["columns"], settings)
        schema = TableKind(**table, row_rules=rulebook.rules)
        dataset = TableDataset(data, schema, settings.seed)
        return cls(schema, dataset, settings, decisions, rulebook)

    def design(self, settings: Settings, rows: int) -> Design:
        if settings.architecture in ("conv", "pyramid"):
            raise InputError("--architecture conv or pyramid is for images, and this is a table")
        width = self.dataset.schema.width
        is_wide, has_many = width > WIDE, rows > MANY_ROWS
        design = Design.of(
            settings,
            settings.architecture or "mlp",
            width,
            rows,
            latent_dim=min(width, 32 if is_wide else 16),
            hidden=(512, 256) if is_wide else (128, 128) if has_many else (64, 64),
            least_gain=min(0.5, 0.01 * width),
        )
        if not settings.is_flexible:
            return design
        if width > rows and not (settings.architecture or settings.hidden):
            return _factor_analysis(design, settings, rows)
        # This likelihood has more to learn from each row, and takes a higher rate.
        least_gain = design.patience.least_gain
        design = design.changed(
            hidden=settings.hidden or ((128,) * 3 if has_many and not is_wide else design.hidden),
            learning_rate=settings.learning_rate or (design.learning_rate if is_wide else 8e-3),
            logistics=design.logistics if self._has_frequent_number() else 3,
            weight_decay=0.05,
            warm_up_steps=min(400, max(50, rows // 2)),  # a small table overfits in a long one
            patience=Patience(least_gain=max(0.05, least_gain / 3), cuts=2, rounds=3),
            side_patience=Patience(least_gain=least_gain, cuts=0, rounds=2),
        )
        if rows > PLENTY_OF_ROWS and not (is_wide or settings.batch_size):
            # Less noise in each step lets it learn the fine relations that so many rows show.
            return design.changed(batch_size=512, learning_rate=settings.learning_rate or 12e-3)
        return design

    def continued(self, design: Design) -> Design:
        """The rate falls to nothing over a set length, and a fit that stops gaining ends sooner.

        Weights that are trained twice overfit a small table, so there they decay faster.
        """
        rows = len(self.dataset.split.training)
        epochs = 90 if rows > PLENTY_OF_ROWS else 50  # a fresh run takes 150 to 350
        steps = epochs * math.ceil(rows / design.batch_size)
        return design.changed(
            learning_rate=self.settings.learning_rate or min(design.learning_rate, 6e-3),
            weight_decay=design.weight_decay * min(8, max(1, PLENTY_OF_ROWS / rows)),
            patience=Patience(least_gain=design.patience.least_gain / 2, cuts=1, rounds=2),
            most_steps=max(FEWEST_CONTINUED_STEPS, steps),
        )

    def build(self, design: Design) -> VAE:
        rows = self.dataset.first_features()
        return build(self.dataset.schema, rows, design, self.settings, fully_connected)

    def inherit(self, vae: VAE, parent: ParentModel) -> None:
        self._inherited = inherited_weights(parent, self.dataset.schema, vae.likelihood)
        copy_weights(dict(vae.named_parameters()), self._inherited)

    def finish(self, vae: VAE, most_steps: int) -> None:
        dataset = self.dataset
        ordinary = dataset.as_fresh(dataset.held_out(dataset.split.validation))
        vae.alarm = alarm = self.alarm(vae)
        draws = self.constants.default_samples.elbo
        fit_alarm(alarm, vae, dataset.schema, ordinary, draws, dataset.usual_gaps, most_steps)
        steps = min(most_steps, self.proposal_steps)
        vae.proposal = fit_proposal(vae, dataset.usual_gaps, steps, self._inherited)
        if dataset.schema.gappy:
            vae.gap_pattern = fit_gap_pattern(vae, dataset)

    def alarm(self, vae: VAE) -> TableAlarm:
        """An alarm whose parts `fit_alarm` has yet to scale."""
        return table_alarm(vae, self.dataset.schema, self.dataset.novelty)

    def examine(self, runtime: Runtime) -> Findings:
        real = RealRows.of(self.dataset, rows_to_examine(self.schema.width))
        assert isinstance(self.dataset, TableDataset)
        leak_tests = leak_tests_of(runtime, self.dataset, self.settings.contamination > 0)
        return examine_table(runtime, real, leak_tests)

    def _has_frequent_number(self) -> bool:
        """Each frequent value takes a logistic of its own. Smooth columns do with half as many."""
        x = self.dataset.features(self.dataset.split.training[: self.dataset.chunk_rows])
        return any(
            np.unique(values, return_counts=True, equal_nan=False)[1].max() > 3 + FREQUENT * len(x)
            for values, feature in zip(x.T, self.dataset.schema.features, strict=True)
            if feature.grid
        )


def _factor_analysis(design: Design, settings: Settings, rows: int) -> Design:
    """For more columns than rows. A network would memorise the rows and miss the relations."""
    return design.changed(
        architecture="linear",
        hidden=(),
        logistics=0,
        latent_dim=settings.latent_dim or min(design.latent_dim, max(2, rows // ROWS_A_FACTOR)),
    )
