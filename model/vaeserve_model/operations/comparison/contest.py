"""A whole comparison, from two models to its result."""

import math
from collections.abc import Iterator

import numpy as np

from vaeserve_model.errors import InputError
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.patches.kind import PatchKind
from vaeserve_model.operations.comparison import verdict
from vaeserve_model.operations.comparison.common import Common
from vaeserve_model.operations.comparison.figures import Pairs
from vaeserve_model.operations.comparison.result import Better, Comparison, Difference
from vaeserve_model.operations.comparison.scoring import Scoring
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

LEVEL = 0.01


class Contest:
    """Give each of its `scorings` all the rows, in the same order, and then ask for the result."""

    def __init__(self, old: Runtime, new: Runtime, common: Common, level: float = LEVEL) -> None:
        if not 0 < level < 1:
            raise InputError(f"the level must lie between 0 and 1, not {level}")
        if old.schema.kind != new.schema.kind:
            raise InputError(
                f"the old model takes {old.schema.summary} and the new one {new.schema.summary}, "
                "so no rows suit both"
            )
        self._old, self._new, self._common, self._asked = old, new, common, level
        self._level = max(level, *(own.p_values.lowest for own in (old, new) if own.p_values))
        self.scorings = Scoring(old, new.schema, common), Scoring(new, old.schema, common)

    def result(self, labels: Array | None) -> Comparison:
        """`labels` has 1 for an anomaly, 0 for an ordinary row, and NaN if that is not known."""
        pairs, level = self._pairs(labels), self._level
        if not pairs.ordinary.any():
            raise InputError("the labels leave no ordinary row; 1 or true marks an anomaly")
        fit = None if self._common.refusal else pairs.fit()
        fit = fit and verdict.higher(fit, self._margin(fit, pairs))
        has_same_networks = fit and not fit.difference
        times = verdict.NEARER_ALONE if has_same_networks else verdict.NEARER
        alerts = self._promise(pairs).nearer(pairs.alerting(pairs.ordinary, level), times)
        anomalies, auroc, recall = pairs.labels == 1, None, None
        if anomalies.any() and (pairs.labels == 0).any():
            auroc = verdict.higher(pairs.auroc(), verdict.AUROC_MARGIN)
        if anomalies.any():
            recall = verdict.more_found(pairs.alerting(anomalies, level), alerts)
        old, new = (set(own.schema.names) for own in (self._old, self._new))
        sees_all: dict[Better, bool] = {"old": old >= new, "new": new >= old}
        better, reason = verdict.Evidence(level, fit, alerts, auroc, recall, sees_all).verdict()
        return Comparison(
            better=better,
            reason=reason,
            old=self._old.manifest.id,
            new=self._new.manifest.id,
            rows=len(anomalies),
            anomalies=None if labels is None else int(anomalies.sum()),
            level=level,
            fit=fit,
            alerts=alerts,
            auroc=auroc,
            recall=recall,
            notes=list(self._notes(len(anomalies), labels, fit, auroc)),
        )

    def _pairs(self, labels: Array | None) -> Pairs:
        old, new = (scoring.fields() for scoring in self.scorings)
        if (rows := len(old["score"])) != len(new["score"]):
            raise InputError(
                f"the old model read {rows:,} rows and the new one {len(new['score']):,}; "
                "give the reading flags that this file needs, such as --header or --skip-rows"
            )
        if labels is not None and len(labels) != rows:
            raise InputError(f"there are {len(labels):,} labels for {rows:,} rows")
        schemas = (own.schema for own in (self._old, self._new))
        series = [schema for schema in schemas if isinstance(schema, SeriesKind)]
        longest = max(series, key=lambda own: own.series.window, default=None)
        return Pairs.of(old, new, np.full(rows, np.nan) if labels is None else labels, longest)

    def _promise(self, pairs: Pairs) -> verdict.Promise:
        old, new = pairs.alert_errors(self._level)
        worth = pairs.sampling.where(pairs.ordinary).worth
        return verdict.Promise(self._level, worth, {"old": old, "new": new})

    def _margin(self, fit: Difference, pairs: Pairs) -> float:
        schema = self._old.schema
        if "known" in pairs.old:
            return verdict.FIT_MARGIN * float(pairs.old["known"].mean())
        if isinstance(schema, PatchKind):
            return verdict.FIT_MARGIN * schema.depth * math.prod(schema.grid)
        if schema.traits.discrete:
            return verdict.PICTURE_MARGIN * abs(max(fit.old, fit.new))
        return verdict.FIT_MARGIN * schema.width

    def _notes(
        self, rows: int, labels: Array | None, fit: Difference | None, auroc: Difference | None
    ) -> Iterator[str]:
        if not fit:
            why = self._common.refusal or "they read different cells of every row as gaps"
            yield f"Their likelihoods are not compared, because {why}."
        elif self._common.left_out:
            yield f"The fit leaves out {self._common.left_out}."
        if labels is not None and not auroc:
            yield "An AUROC needs rows that are labelled as anomalies, and rows labelled as not."
        if self._level > self._asked:
            yield f"One model's p_value is never below {self._level:.2g}, so that is the level."
        for which, runtime in (("old", self._old), ("new", self._new)):
            if (parent := runtime.manifest.parent) and parent.rows == rows:
                yield (
                    f"The {which} model was made from {rows:,} rows too. If these are the same "
                    "ones, they flatter it; compare on rows that neither has seen."
                )
