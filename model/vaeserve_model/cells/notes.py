"""What converting rows found that a matrix of numbers cannot hold."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from vaeserve_model.cells.findings import Findings
from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import quote

MOST_REMEMBERED = 100  # distinct unseen labels of a column; a stream of more is only counted
MOST_NAMED = 3


@dataclass(slots=True)
class Notes:
    echo: bool = False  # the cells will be given back, and must be as they came
    first_row: int = 0  # of the piece being converted
    verbatim: dict[tuple[int, int], Any] = field(default_factory=dict)  # by row and column
    unseen: dict[str, Counter[str | None]] = field(default_factory=dict)  # by column
    labels: dict[tuple[int, str], Any] = field(default_factory=dict)  # unseen, by row and column
    absent: Counter[str] = field(default_factory=Counter)  # the rows that left each date out
    key: str | None = None  # the column that tells series apart
    written: dict[str, list[Any]] = field(default_factory=dict)  # all the cells of some columns
    findings: Findings | None = None  # of a forgiving reader

    def add_unseen(self, column: str, cells: Iterable[Any]) -> None:
        counts = self.unseen.setdefault(column, Counter())
        for label in map(spell, cells):
            counts[label if label in counts or len(counts) < MOST_REMEMBERED else None] += 1

    def repeat(self, rows: int) -> None:
        """The one row that was converted stands for this many."""
        kept = self.verbatim.items()
        self.verbatim = {(row, place): cell for (_, place), cell in kept for row in range(rows)}

    def skip(self, rows: int) -> None:
        """The first so many rows get no answer."""
        kept = self.verbatim.items()
        self.verbatim = {(row - rows, place): cell for (row, place), cell in kept if row >= rows}
        labels = self.labels.items()
        self.labels = {(row - rows, name): cell for (row, name), cell in labels if row >= rows}
        self.written = {name: cells[rows:] for name, cells in self.written.items()}

    def warnings(self) -> Iterator[str]:
        if self.findings:  # its alerts say more
            return
        for column, rows in self.absent.items():
            yield (
                f"there is no column {quote(column)} in {rows:,} of the rows, "
                "so its dates count as gaps"
            )
        for column, counts in self.unseen.items():
            named = [pair for pair in counts.most_common(MOST_NAMED) if pair[0] is not None]
            listed = ", ".join(f"{quote(label)} ({count:,})" for label, count in named)
            effect = (
                "is judged as any series is" if column == self.key else "scores as very unlikely"
            )
            yield (
                f"column {quote(column)} has a label that training never saw, or too seldom to "
                f"keep, in {counts.total():,} of its rows: "
                f"{listed}{', ...' * (len(counts) > len(named))}; "
                f"such a row {effect}"
            )
