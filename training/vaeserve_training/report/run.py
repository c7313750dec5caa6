"""What the report tells of a run, beside what its bundle holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from vaeserve_training.data.split import Split
from vaeserve_training.fields.column import Decision
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.rules.rulebook import NO_RULES, Rulebook
from vaeserve_training.settings import Settings


@dataclass(frozen=True)
class Training:
    file: str | None
    rows: int  # in the whole file
    split: Split
    settings: Settings
    progress: RunProgress

    @property
    def limits(self) -> list[str]:
        """The options that may have ended the fit while it was still improving."""
        epochs, seconds = self.settings.epochs, self.settings.time_limit
        ran_out = seconds and self.progress.seconds > seconds / 2  # each stage has only a share
        return [flag for flag, binds in (("--epochs", epochs), ("--time-limit", ran_out)) if binds]

    @property
    def peaked_early(self) -> bool:
        """Whether the weights that did best on validation rows are from the fit's first half."""
        rounds = [past for past in self.progress.history if past.stage != "gaps"]
        return bool(rounds) and max(rounds, key=lambda past: past.elbo).epoch < rounds[-1].epoch / 2


@dataclass(frozen=True)
class RunFacts:
    model: str  # its folder's name
    training: Training | None = None  # None for a model that was trained elsewhere
    decisions: Sequence[Decision] = ()
    warnings: Sequence[str] = ()
    rulebook: Rulebook = NO_RULES
