"""What a forgiving reader found wrong with some rows, where a strict one would have stopped."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from vaeserve_model.errors import InputError

MOST_UNKNOWN = 100  # columns whose names are kept


@dataclass
class Findings:
    """Columns go by the model's names for them."""

    most_alerts: float = math.inf  # that the rows may cause before they are refused
    # What is wrong with each cell, by its row and column. The column None is the whole row.
    unreadable: dict[tuple[int, str | None], str] = field(default_factory=dict)
    # The cells of the columns that training left out, by column and row. None is a gap.
    texts: dict[str, dict[int, str | None]] = field(default_factory=lambda: defaultdict(dict))
    present: set[str] = field(default_factory=set)  # the columns that any row had
    unknown: set[str] = field(default_factory=set)  # the columns that training did not have

    def add_unreadable(self, row: int, column: str | None, problem: str) -> None:
        self.unreadable[row, column] = problem
        self.check_room(len(self.unreadable))

    def add_unknown(self, name: str) -> None:
        if len(self.unknown) < MOST_UNKNOWN:
            self.unknown.add(name)

    def check_room(self, alerts: int) -> None:
        if alerts > self.most_alerts:
            raise InputError(
                f"the rows have more than the limit of {self.most_alerts:,} alerts; "
                "send fewer rows, or use a client, which has no such limit"
            )
