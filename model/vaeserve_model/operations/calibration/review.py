"""Whether calibration is enough, by how far recent rows are from what the networks have learnt.

Rows that have moved get higher scores, so the threshold of an alert rises with them. That keeps
the rate of false alerts, and the cost is that faults must be larger to alert.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.data.rows import random_part
from vaeserve_model.errors import quote
from vaeserve_model.estimators.anomaly import with_flaws
from vaeserve_model.estimators.drift import g_test
from vaeserve_model.estimators.excess import chance_of_as_many
from vaeserve_model.fields.bins import COMMON, Baseline
from vaeserve_model.manifest import Calibration, Original, Verdict
from vaeserve_model.operations.calibration.scales import plain_scores
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.validation.flaws import flaws_of
from vaeserve_model.operations.validation.tally import Tally
from vaeserve_model.runtime.p_values import PValues, unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

LEVEL = 0.01
FEWEST_BEYOND = 5  # held-out rows that pass a threshold, for it to be worth comparing with
BY_CHANCE = 0.001  # what is likelier than this gets no warning
MOST_ALERTING = 0.5  # the share of rows past training's threshold at which the networks are lost
LEAST_KEPT = 2 / 3  # of the planted faults that training's threshold catches
FEWEST_CAUGHT = 0.1  # of those faults, for a loss to be told
PLANTED_ROWS, BLAMED_ROWS = 1000, 100
LEAST_BLAME, MOST_NAMED = 0.15, 3  # a named column's share of the blame, and how many are named
NOTABLE_FLAWS = 0.002  # the share of rows with a flaw that is worth a warning
REMEDY = "train on with `vaeserve train DATA --start-from MODEL`"


@dataclass(frozen=True)
class Review:
    runtime: Runtime  # as it was before
    rows: Array
    modelled: Array  # those that were scored, but none with a backbone
    scores: Fields  # their plain ones
    calibration: Calibration  # the new one
    baseline: Baseline  # the new one

    @cached_property
    def original(self) -> Original:
        manifest, p_values = self.runtime.manifest, self.runtime.p_values
        assert manifest.calibration
        assert p_values
        if manifest.calibration.original:
            return manifest.calibration.original
        held_out = manifest.held_out.rows if manifest.held_out else len(manifest.calibration.scores)
        level = float(np.clip(FEWEST_BEYOND * p_values.lowest, LEVEL, 0.25))
        return Original(
            rows=self.runtime.schema.independent_rows(held_out),
            level=level,
            threshold=p_values.threshold(level),
            verdict=manifest.verdicts.get("alerts"),
        )

    @cached_property
    def warnings(self) -> list[str]:
        return [*self._shortfalls, *self._faults(), *self._familiarity()]

    @property
    def verdict(self) -> Verdict:
        """On alerts. Calibration cannot make the networks better than training found them."""
        if self._shortfalls:
            grade, summary = "limited", self._shortfalls[0]
        elif familiar := list(self._familiarity()):
            grade, summary = "limited", familiar[0]
        else:
            grade, summary = "fit", f"calibrated on {self._count:,} {self._noun}, {self._reach}"
        trained = self.original.verdict
        if trained and trained.grade != "fit":
            summary += f". Training found: {trained.summary}"
            grade = trained.grade if grade == "fit" or trained.grade == "unfit" else grade
        return Verdict(grade=grade, summary=summary[0].upper() + summary[1:])

    def summary(self, given: int) -> list[str]:
        assert self.runtime.p_values
        part = f" of the {given:,}" * (self._count < given)
        level = max(LEVEL, self.runtime.p_values.lowest)
        return [
            f"Calibrated on {self._count:,}{part} {self._noun}, {self._reach}.",
            f"Before, {np.mean(self._old_p_values <= level):.1%} of them had a p_value up to "
            f"{level:.2g}, where {_percent(level)} should.",
        ]

    @cached_property
    def _shortfalls(self) -> list[str]:
        """Why calibration is not enough."""
        found = []
        if loss := self._loss():
            columns = (
                f", mostly in {', '.join(map(quote, names))}" if (names := self._blamed()) else ""
            )
            found.append(
                f"the {self._noun} have moved too far for calibration to be enough{columns}: {loss}"
            )
        flaws = {flaw.place: flaw.what for flaw in flaws_of(self.runtime)}
        for place in self.calibration.waived:
            if place in flaws and self.baseline.rates:
                share = self.baseline.rates.flaws[place] / len(self.rows)
                found.append(f"{flaws[place]} in {share:.0%} of the rows, so that check is now off")
        for name, share in self.baseline.rates.misfits.items() if self.baseline.rates else ():
            if share >= COMMON:
                found.append(
                    f"column {quote(name)} lacks its usual shape in {share:.0%} of the rows, so "
                    "that check is now off"
                )
        remedy = f"If these {self._noun} are sound, {REMEDY}. If not, leave the bad ones out"
        return [f"{'; '.join(found)}. {remedy}"] if found else []

    def _loss(self) -> str | None:
        """What the higher threshold costs, in words, if that is much."""
        original, unusual = self.original, unusualness(self.scores)
        share = float(np.mean(unusual > original.threshold))
        if not self._is_more(share, original.level, original.rows):
            return None
        usual = _percent(original.level)
        alerting = f"{_percent(share)} are unusual by training's measure, against {usual}"
        if share > MOST_ALERTING:
            return alerting
        if not self.runtime.schema.fields:
            return None
        some = random_part(np.arange(len(unusual)), PLANTED_ROWS)
        spoilt = unusualness(plain_scores(self.runtime, _with_wrong_cells(self.modelled[some])))
        before = np.mean(spoilt[unusual[some] <= original.threshold] > original.threshold)
        now = np.mean(spoilt > np.quantile(unusual, 1 - original.level))
        if before < FEWEST_CAUGHT or now >= LEAST_KEPT * before:
            return None
        return (
            f"{alerting}, and it catches {now:.0%} of planted wrong cells, down from {before:.0%}"
        )

    def _blamed(self) -> list[str]:
        """The columns that are most often the least usual, in rows past training's threshold."""
        if not (names := self.runtime.schema.names):
            return []
        places = np.flatnonzero(unusualness(self.scores) > self.original.threshold)
        explain, rows = Elbo(explain=True), self.modelled[random_part(places, BLAMED_ROWS)]
        surprise = explain.finished(explain.figures(self.runtime, rows))["surprise"]
        blame = np.bincount(surprise.argmax(1)) / len(rows)
        worst = np.argsort(-blame)[:MOST_NAMED]
        return [names[place] for place in worst if blame[place] >= min(LEAST_BLAME, blame.max())]

    def _faults(self) -> Iterator[str]:
        """Flaws that are still checked, but have become more common."""
        rates, rows = self.baseline.rates, len(self.rows)
        earlier = Tally(self.runtime, LEVEL).training_rows if self.runtime.baseline else 0
        for flaw in flaws_of(self.runtime) if rates else ():
            count, before = rates.flaws[flaw.place], flaw.earlier_rows or earlier
            is_notable = count >= NOTABLE_FLAWS * rows and flaw.place not in self.calibration.waived
            if is_notable and chance_of_as_many(count, rows, flaw.before, before) <= BY_CHANCE:
                yield (
                    f"{flaw.what} in {_percent(count / rows)} of the rows. Such rows still alert, "
                    "but as many no longer fail a batch"
                )

    def _familiarity(self) -> Iterator[str]:
        """A bundle holds no row, so the rows that it was trained on can only be guessed at."""
        assert self.runtime.manifest.calibration
        if self.runtime.manifest.calibration.original:  # what training counted is no longer known
            return
        if self._matches_training() or self._scores_too_well():
            yield (
                f"these may be {self._noun} that the model was trained on. Those score too well, "
                "and then new ones alert more often than p_value says; calibrate on other ones"
            )

    def _matches_training(self) -> bool:
        """Whether every column is spread more like training's rows than other rows ever are."""
        if not (self.runtime.baseline and self.runtime.schema.rows_stand_alone):
            return False
        as_close = [
            1 - g_test(np.array(bins.counts), bins.count(bins.place(values)))
            for bins, values in zip(self.runtime.baseline.columns, self.rows.T, strict=False)
            if np.count_nonzero(bins.counts) > 2
        ]
        return len(as_close) > 1 and max(as_close) < 0.5 and math.prod(as_close) < BY_CHANCE**2

    def _scores_too_well(self) -> bool:
        """Whether far fewer rows than a fifth are among training's most unusual fifth."""
        share, rows = float(np.mean(self._old_p_values <= 0.2)), math.ceil(self.original.rows)
        worth = math.ceil(self.runtime.schema.independent_rows(self._count))
        chance = chance_of_as_many(rows // 5, rows, math.ceil(share * worth), worth)
        return self.runtime.schema.rows_stand_alone and share < 0.1 and chance <= BY_CHANCE

    def _is_more(self, share: float, usual: float, earlier_rows: float) -> bool:
        rows = math.ceil(self.runtime.schema.independent_rows(self._count))
        earlier = math.ceil(earlier_rows)
        chance = chance_of_as_many(round(share * rows), rows, math.floor(usual * earlier), earlier)
        return share > 1.5 * usual and chance <= BY_CHANCE

    @cached_property
    def _old_p_values(self) -> Array:
        assert self.runtime.p_values
        unusual = unusualness(self.scores)
        if len(self.modelled):
            unusual = with_flaws(self.runtime, self.modelled, unusual)
        return self.runtime.p_values.of(unusual)

    @property
    def _count(self) -> int:
        return len(self.scores["elbo"])

    @property
    def _noun(self) -> str:
        return f"{self.runtime.schema.row_noun}s"

    @property
    def _reach(self) -> str:
        return f"so p_value can be as low as {PValues(self.calibration).lowest:.2g}"


def _with_wrong_cells(rows: Array) -> Array:
    """In each row, one value gives way to that of the row half its column's ranks away."""
    order = rows.argsort(0, kind="stable")
    swapped = np.empty_like(rows)
    np.put_along_axis(
        swapped, order, np.take_along_axis(rows, np.roll(order, len(rows) // 2, 0), 0), 0
    )
    differs = np.abs(swapped - rows) > 0
    chosen = (np.random.default_rng(0).random(rows.shape) * differs).argmax(1)
    return np.where(np.arange(rows.shape[1]) == chosen[:, None], swapped, rows)


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
