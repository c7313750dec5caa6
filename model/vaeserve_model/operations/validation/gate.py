"""A batch's alerts, a piece at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from vaeserve_model.cells.findings import MOST_UNKNOWN, Findings
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.cause import quoting
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import quote
from vaeserve_model.estimators.drift import counts_of
from vaeserve_model.fields.text import TextField
from vaeserve_model.operations.drift import series_of
from vaeserve_model.operations.validation.flaws import flaws_of
from vaeserve_model.operations.validation.keys import SeenKeys
from vaeserve_model.operations.validation.result import Alert, AlertKind, Validation
from vaeserve_model.operations.validation.tally import Tally
from vaeserve_model.operations.validation.verdict import Verdict, texts_of
from vaeserve_model.types import Array, Fields

Unreadable = dict[tuple[int, str | None], str]  # as in `Findings`

UNEXPLAINED = "the row is unusual, and its reason is past the service's limit of work"


class Gate:
    """Within a piece, rows count from its first. In alerts they count from the batch's first."""

    def __init__(self, model: Signature, level: float, is_brief: bool = False) -> None:
        self.tally = Tally(model, level, is_brief)
        self._schema, self._flaws = model.schema, list(flaws_of(model))
        self._keys: dict[str, SeenKeys] = defaultdict(SeenKeys)

    def add(self, fields: Fields, notes: Notes, history: int = 0) -> list[Alert]:
        """The next rows, as `Validate` gives them and as they were read.

        The notes' `findings` also cover so many rows of `history`, which come first.
        """
        tally, findings = self.tally, notes.findings or Findings()
        tally.lowest = float(fields["lowest_p_value"][0])
        tally.present |= findings.present
        tally.unknown = set(sorted(tally.unknown | findings.unknown)[:MOST_UNKNOWN])
        unread = findings.unreadable.items()
        unreadable = {(row - history, name): why for (row, name), why in unread if row >= history}
        is_whole = np.ones(len(fields["alerts"]), bool)
        is_whole[[row for row, name in unreadable if name is None]] = False
        is_judged = is_whole & ~self._misjudged(fields["flaws"], unreadable)

        # Within a row, what is certain comes before what the model suspects.
        sources = [
            self._of_unreadable(unreadable, is_whole),
            self._of_gaps(fields["gaps"] & is_whole[:, None], unreadable),
            *(
                self._of_text(field, findings.texts[field.name], history, is_whole)
                for field in texts_of(self._schema)
                if field.name in findings.present
            ),
            self._of_model(fields, notes, is_judged),
        ]
        found: dict[tuple[int, str | None], Alert] = {}
        for source in sources:
            for alert in source:
                found.setdefault((alert.row, alert.column), alert)
                findings.check_room(len(found))
        alerts = sorted(found.values(), key=attrgetter("row"))
        self._count(fields, alerts, is_judged)
        if tally.model.baseline and is_whole.any():
            more = counts_of(tally.model.baseline, fields["bins"][is_whole])
            tally.bins = list(map(np.add, tally.bins, more)) if tally.bins else more
            tally.series.update(series_of(fields, is_whole))
        return alerts

    def verdict(self, alerts: list[Alert]) -> Validation:
        return Verdict(self.tally).result(alerts)

    def _alert(
        self, row: int, column: str | None, reason: str, kind: AlertKind, p_value: float = 0
    ) -> Alert:
        return Alert(
            self.tally.rows + row, column, p_value or self.tally.unprecedented, reason, kind
        )

    def _misjudged(self, flaws: Array, unreadable: Unreadable) -> Array:
        """The rows that break a rule about gaps with a cell that was only taken for a gap."""
        unread = defaultdict(list)
        for row, name in unreadable:
            unread[name].append(row)
        misjudged = np.zeros(len(flaws), bool)
        for flaw in self._flaws:
            for name in flaw.columns:
                rows = np.array(unread[name], int) if name in self.tally.present else slice(None)
                misjudged[rows] |= flaws[rows, flaw.place]
        return misjudged

    def _of_unreadable(self, unreadable: Unreadable, is_whole: Array) -> Iterator[Alert]:
        places = {name: place for place, name in enumerate(self._schema.names)}
        for row, name in sorted(unreadable, key=lambda cell: places.get(cell[1] or "", -1)):
            if name is None or is_whole[row]:
                reason = f"{name or 'the row'} cannot be read: {unreadable[row, name]}"
                yield self._alert(row, name, reason, "unreadable")

    def _of_gaps(self, gaps: Array, unreadable: Unreadable) -> Iterator[Alert]:
        """A column that is absent is one problem, and not an alert in every row."""
        places = {name: place for place, name in enumerate(self._schema.names)}
        for row, name in unreadable:
            if name is not None:
                gaps[row, places[name]] = False
        for column, own in zip(self._schema.fields, gaps.T, strict=True):
            self.tally.gaps[column.name] += int(own.sum())
            if self.tally.forbids_gaps(column) and column.name in self.tally.present:
                reason = _never_a_gap(column.name)
                for row in np.flatnonzero(own).tolist():
                    yield self._alert(row, column.name, reason, "gap")

    def _of_text(
        self, field: TextField, cells: dict[int, str | None], history: int, is_whole: Array
    ) -> Iterator[Alert]:
        name, fitting = field.name, {}
        forbids_gaps, holds_shape = self.tally.forbids_gaps(field), self.tally.holds_shape(field)
        for place, text in cells.items():
            if (row := place - history) < 0 or not is_whole[row]:
                continue
            (self.tally.filled if text else self.tally.gaps)[name] += 1
            if not text:
                if forbids_gaps:
                    yield self._alert(row, name, _never_a_gap(name), "gap")
            elif holds_shape and (fault := field.fault(text)):
                reason = f"{name} {quote(text)} {fault}"
                yield self._alert(row, name, reason, "shape", field.misfit_chance)
            elif field.is_unique:
                fitting[row] = text
        repeats = self._keys[name].repeats(list(fitting.values()))
        for row in np.array(list(fitting), int)[repeats].tolist():
            reason = f"{name} {quote(fitting[row])} repeats that of an earlier row"
            yield self._alert(row, name, reason, "repeat", field.repeat_chance)

    def _of_model(self, fields: Fields, notes: Notes, is_judged: Array) -> Iterator[Alert]:
        for row in np.flatnonzero(fields["alerts"] & is_judged).tolist():
            p_value = self._p_value(float(fields["row_p_value"][row]), fields["flaws"][row])
            if not fields["causes"][row]:
                self.tally.unexplained += 1
                yield self._alert(row, None, UNEXPLAINED, "unusual", p_value)
                continue
            clauses = defaultdict(list)
            for name, clause in json.loads(fields["causes"][row]):
                label = notes.labels.get((row, name))
                clauses[name].append(clause if label is None else quoting(clause, name, label))
            for name, own in clauses.items():
                yield self._alert(row, name, "; ".join(own), "unusual", p_value)

    def _p_value(self, of_row: float, has_flaw: Array) -> float:
        """The row's own or, if only a flaw made it alert, how seldom training had that."""
        if of_row <= self.tally.level:
            return of_row
        flaws = (flaw for flaw in self._flaws if has_flaw[flaw.place])
        rows = self.tally.training_rows
        return min([of_row, *((f.before + 1) / ((f.earlier_rows or rows) + 1) for f in flaws)])

    def _count(self, fields: Fields, alerts: list[Alert], is_judged: Array) -> None:
        tally, p_values = self.tally, fields["row_p_value"][is_judged]
        tally.rows += len(is_judged)
        tally.alerting += len({alert.row for alert in alerts})
        tally.within_level += int(np.sum(p_values <= tally.level))
        tally.at_lowest += int(np.sum(p_values <= tally.lowest))
        tally.alerts.update((alert.kind, alert.column) for alert in alerts)
        tally.flaws.update(dict(enumerate(fields["flaws"][is_judged].sum(0).tolist())))


def _never_a_gap(name: str) -> str:
    return f"{name} is a gap, which it never was in training"
