"""The few worst rows of a file that is being validated, with their alerts and their cells."""

import heapq
from bisect import insort
from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from vaeserve._cli.cells import own_columns
from vaeserve._cli.pieces import Piece
from vaeserve._files.arrow_cells import text_of
from vaeserve_model.operations.validation.gate import UNEXPLAINED
from vaeserve_model.operations.validation.result import Alert
from vaeserve_model.types import Array


class _Row(NamedTuple):
    rank: tuple[float, float]  # the lowest is the worst
    alerts: list[Alert]
    cells: dict[str, str]
    picture: Array | None


def in_file(piece: Piece, alert: Alert) -> Alert:
    """With its row counted from 0 below the header, where blank lines count too."""
    return replace(alert, row=int(piece.chunk.rows[alert.row - piece.first]) - 1)


class Shortlist:
    """The most unusual of the rows so far."""

    def __init__(self, most: int) -> None:
        self._most, self._kept = most, np.empty(0)

    def add(self, rows: Array, unusualness: Array) -> Array:
        """Which of a piece's `rows` get onto it."""
        earlier, joined = len(self._kept), np.concatenate([self._kept, unusualness[rows]])
        best = np.argsort(-joined, kind="stable")[: self._most]
        self._kept = joined[best]
        return np.sort(rows[best[best >= earlier] - earlier])


class WorstRows:
    """The worst few of each fault, which is a kind of alert in one column."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._by_fault: dict[tuple[str, str | None], list[_Row]] = defaultdict(list)

    @property
    def alerts(self) -> list[Alert]:
        return [alert for row in self._in_turns() for alert in row.alerts]

    @property
    def cells(self) -> dict[int, dict[str, str]]:
        return {row.alerts[0].row: row.cells for row in self._in_turns()}

    @property
    def pictures(self) -> dict[int, Array]:
        """Those rows themselves, if they are pictures."""
        rows = self._in_turns()
        return {row.alerts[0].row: row.picture for row in rows if row.picture is not None}

    def add(self, piece: Piece, alerts: list[Alert], unusualness: Array) -> None:
        found = defaultdict(list)
        explained = (alert for alert in alerts if alert.reason != UNEXPLAINED)
        for row, group in groupby(explained, attrgetter("row")):
            own, place = list(group), row - piece.first
            rank = min(alert.p_value for alert in own), -float(unusualness[place])
            found[own[0].kind, own[0].column].append((rank, place, own))
        for fault, rows in found.items():
            kept = self._by_fault[fault]
            for rank, place, own in heapq.nsmallest(self._most, rows):
                if len(kept) == self._most and rank >= kept[-1].rank:
                    break
                cells = {} if fault == ("unreadable", None) else _cells(piece, place)
                is_picture = piece.runtime.schema.picture_types
                picture = piece.batch.rows[place].copy() if is_picture else None
                row_kept = _Row(rank, [in_file(piece, alert) for alert in own], cells, picture)
                insort(kept, row_kept, key=attrgetter("rank"))
                del kept[self._most :]

    def _in_turns(self) -> list[_Row]:
        """The faults take turns, so that a common one does not hide the others."""
        turns = (pair for rows in self._by_fault.values() for pair in enumerate(rows))
        best = heapq.nsmallest(self._most, turns, lambda pair: (pair[0], pair[1].rank))
        return [row for _, row in best]


def _cells(piece: Piece, place: int) -> dict[str, str]:
    """As text, under the names that alerts use."""
    chunk = piece.chunk.take(np.array([place]))
    return {
        chunk.roles.get(name) or name: text_of(cells)[0].as_py() or ""
        for name, cells in own_columns(chunk, piece.runtime.schema).items()
    }
