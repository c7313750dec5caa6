"""How long a stage lasts, and its learning rate and KL weight on the way."""

import math
from dataclasses import dataclass

from vaeserve_training.fit.progress import StageProgress

FEWEST_ROUND_STEPS = 50
CUT = 0.3


@dataclass(frozen=True)
class Schedule:
    epoch_steps: int
    epochs: int | None  # when given, all are run
    seconds: float | None
    warm_up_steps: int  # of the KL's weight; 0 for none
    least_gain: float  # in nats a row
    cuts: int  # of the learning rate, before the stage ends
    stale_rounds: int = 4  # with no gain, before the learning rate is cut or the stage ends
    most_round_steps: int | None = None
    most_steps: int | None = None  # of a stage with neither epochs nor seconds

    @property
    def round_steps(self) -> int:
        """Rounds are whole epochs, unless one epoch is too long to wait for."""
        if self.most_round_steps and self.epoch_steps > self.most_round_steps:
            return self.most_round_steps
        if self.epoch_steps > 2000:
            return 1000
        steps = math.ceil(FEWEST_ROUND_STEPS / self.epoch_steps) * self.epoch_steps
        if self.epochs:  # a short run still draws a curve
            steps = min(steps, math.ceil(self.epochs / 20) * self.epoch_steps)
        return steps

    def fraction(self, at: StageProgress, seconds: float) -> float:
        """How much of a given length is used up; 0 for an open-ended stage."""
        steps = self.epochs * self.epoch_steps if self.epochs else self.most_steps
        by_steps = at.step / steps if steps else 0.0
        by_time = (seconds - at.started) / self.seconds if self.seconds else 0.0
        return min(1.0, max(by_steps, by_time))

    def kl_weight(self, at: StageProgress, fraction: float) -> float:
        if not self.warm_up_steps:
            return 1.0
        return min(1.0, max((at.step + 1) / self.warm_up_steps, fraction / 0.3))

    def rate(self, at: StageProgress, fraction: float) -> float:
        """A factor on the learning rate: a short ramp up, and over a given length, a ramp down."""
        ramp_up = min(1.0, max((at.step + 1) / 20, fraction / 0.05))
        return ramp_up * min(CUT ** (at.cuts + at.retreats), 0.02 + (1 - fraction) / 0.6)

    def judge(self, at: StageProgress, score: float) -> None:
        """Note a round's held-out score."""
        if at.record is None or score > at.record + self.least_gain:
            at.record, at.stale = score, 0
        elif not self.epochs:
            at.stale += 1
            at.cuts += at.stale % self.stale_rounds == 0

    def has_settled(self, at: StageProgress) -> bool:
        """Whether the score has stalled after the last cut of the rate, or a cut gained nothing."""
        return at.cuts > self.cuts or at.stale >= 2 * self.stale_rounds

    def ending(self, at: StageProgress) -> str:
        """Why a stage that is over ended."""
        if self.has_settled(at):
            return "the held-out bound stopped improving"
        if self.epochs and at.step >= self.epochs * self.epoch_steps:
            return "it had run its --epochs"
        if self.most_steps:
            return f"it had run its {self.most_steps:,} steps"
        return "it reached its --time-limit"
