"""The few worst rows of a file that is being validated, with their alerts and their cells."""

import heapq
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from vaeserve._cli.cells import own_columns
from vaeserve._cli.pieces import Piece
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.operations.validation.result import Alert
from vaeserve_model.types import Array


class _Row(NamedTuple):
    rank: tuple[float, float]  # the lowest is the worst
    alerts: list[Alert]
    cells: dict[str, str]


class WorstRows:
    """Its rows count from 0 below the header, and blank lines count too."""

    def __init__(self, most: int) -> None:
        self._most, self._rows = most, list[_Row]()

    @property
    def alerts(self) -> list[Alert]:
        """The worst row's first."""
        return [alert for row in self._rows for alert in row.alerts]

    @property
    def cells(self) -> dict[int, dict[str, str]]:
        return {row.alerts[0].row: row.cells for row in self._rows}

    def add(self, piece: Piece, alerts: list[Alert], unusualness: Array) -> None:
        by_row = {row - piece.first: list(own) for row, own in groupby(alerts, attrgetter("row"))}

        def rank(place: int) -> tuple[float, float]:
            return min(alert.p_value for alert in by_row[place]), -float(unusualness[place])

        if not (places := heapq.nsmallest(self._most, by_row, rank)):
            return
        chunk = piece.chunk.take(np.array(places))
        columns = {
            chunk.roles.get(name) or name: text_of(cells).fill_null("").to_pylist()
            for name, cells in own_columns(chunk, piece.runtime.schema).items()
        }
        for index, (place, number) in enumerate(zip(places, chunk.rows.tolist(), strict=True)):
            is_broken = by_row[place][0].kind == "unreadable" and not by_row[place][0].column
            cells = {} if is_broken else {name: own[index] for name, own in columns.items()}
            renumbered = [replace(alert, row=number - 1) for alert in by_row[place]]
            self._rows.append(_Row(rank(place), renumbered, cells))
        self._rows = heapq.nsmallest(self._most, self._rows, attrgetter("rank"))
