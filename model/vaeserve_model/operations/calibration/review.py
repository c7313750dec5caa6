"""What `calibrate` has to say: to its user at once, and for good in the verdict on alerts."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.errors import quote
from vaeserve_model.fields import Field
from vaeserve_model.fields.allowances import is_common
from vaeserve_model.fields.bins import Rates
from vaeserve_model.fields.text import TextField
from vaeserve_model.manifest import Grade, Verdict
from vaeserve_model.operations.calibration.allowing import has_risen
from vaeserve_model.operations.calibration.distance import LEVELS, original_of, too_far
from vaeserve_model.operations.calibration.familiarity import seem_trained_on
from vaeserve_model.operations.calibration.scored import Scored
from vaeserve_model.operations.validation.flaws import flaws_of
from vaeserve_model.operations.validation.verdict import percent, texts_of
from vaeserve_model.runtime.runtime import Runtime


class Review:
    def __init__(self, scored: Scored, new: Runtime, rates: Rates) -> None:
        """`new` is calibrated on the rows."""
        self._scored, self._old, self._new, self._rates = scored, scored.runtime, new, rates
        self.original = original_of(self._old)
        self._limits = list(self._limits_of_use())
        self.warnings = [*self._limits, *self._tolerated()]

    @property
    def verdict(self) -> Verdict:
        """Calibration cannot make the networks better than training found them."""
        grade: Grade = "limited" if self._limits else "fit"
        sentences, trained = self._limits or [self._done()], self.original.verdict
        if trained and trained.grade != "fit":
            sentences = [*sentences, f"training found: {trained.summary}"]
            grade = trained.grade if grade == "fit" or trained.grade == "unfit" else grade
        return Verdict(grade=grade, summary=". ".join(map(_capitalised, sentences)))

    def summary(self, given: int) -> list[str]:
        assert self._old.p_values
        level = max(LEVELS[0], self._old.p_values.lowest)
        share = float(np.mean(self._scored.old_p_values <= level))
        return [
            f"{_capitalised(self._done(given))}.",
            f"Before, {percent(share)} of them had a p_value up to {level:.2g}, where "
            f"{percent(level)} should.",
        ]

    def _done(self, given: int = 0) -> str:
        assert self._new.p_values
        count, lowest = len(self._scored), self._new.p_values.lowest
        rows = f"{count:,}{f' of the {given:,}' * (count < given)} {self._scored.noun}"
        return f"calibrated on {rows}, so p_value can be as low as {lowest:.2g}"

    def _limits_of_use(self) -> Iterator[str]:
        noun, distance = self._scored.noun, too_far(self._scored, self._new, self.original)
        if causes := [*filter(None, [distance]), *self._unchecked()]:
            yield (
                f"{'; '.join(causes)}. If these {noun} are sound, train on with "
                "`vaeserve train DATA --start-from MODEL`. If not, leave the bad ones out"
            )
        if seem_trained_on(self._scored):
            yield (
                f"these may be {noun} that the model was trained on. Those score too well, so "
                "new ones would alert more often than p_value says; calibrate on others"
            )

    def _unchecked(self) -> Iterator[str]:
        """What only more training would have checked again."""
        rows, off = len(self._scored.rows), "of the rows, so that check is now off"
        for flaw in flaws_of(self._old):
            if flaw.place in self._new.manifest.allowances.waived:
                yield f"{flaw.what} in {percent(self._rates.flaws[flaw.place] / rows)} {off}"
        for name, share in self._rates.misfits.items():
            if is_common(share, rows):
                yield f"column {quote(name)} lacks its usual shape in {percent(share)} {off}"

    def _tolerated(self) -> Iterator[str]:
        """What may be faults of the file, and from now on will not fail a batch."""
        rows, schema = len(self._scored.rows), self._old.schema
        for flaw in flaws_of(self._old):
            count = self._rates.flaws[flaw.place]
            is_checked = flaw.place not in self._new.manifest.allowances.waived
            if is_checked and has_risen(self._old, flaw, count, rows):
                yield (
                    f"{flaw.what} in {percent(count / rows)} of the rows. Such rows still alert, "
                    "but as many no longer fail a batch"
                )
        columns: list[Field | TextField] = [*schema.fields, *texts_of(schema)]
        for column in columns:
            share = self._rates.gaps.get(column.name, 0)
            if column.gaps == 0 and is_common(share, rows):
                yield (
                    f"column {quote(column.name)} had no gaps in training, and is a gap in "
                    f"{percent(share)} of the rows, so its gaps no longer alert"
                )


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
