"""What the report tells of a run, beside what its bundle holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from vaeserve_training.fields.column import Decision
from vaeserve_training.fit.progress import Round


@dataclass(frozen=True)
class RunFacts:
    model: str  # its folder's name
    file: str | None = None
    rows: int | None = None  # None for a model that was trained elsewhere
    history: Sequence[Round] = ()
    decisions: Sequence[Decision] = ()
    warnings: Sequence[str] = ()
