"""Noticing the columns that only repeat a part of a date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vaeserve_model.data.sets import Table
from vaeserve_model.errors import quote
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.date_part import SPELLINGS, DatePart
from vaeserve_model.types import Array
from vaeserve_training.fields.column import Decision

MOST_ROWS, MOST_VALUES = 2000, 100  # that are looked at, and that a part has among those
GLANCE = 5  # rows, after which nearly every wrong guess is dropped
MOST_DISSENT = 0.02  # of the rows
WEEKS = 53  # a constant that is no greater may equal a part by chance


def with_date_parts(decisions: Sequence[Decision], table: Table) -> list[Decision]:
    dated = [own.column for own in decisions if isinstance(own.column, DateField)]
    if not dated:
        return list(decisions)
    some = table.take(np.unique(np.linspace(0, len(table) - 1, MOST_ROWS).astype(int)))
    seconds = {date.name: some.read(date) for date in dated}

    def noted(decision: Decision) -> Decision:
        field = decision.column
        if not field or field.name in seconds:
            return decision
        if not (found := next(_parts(field, some.read(field), seconds), None)):
            return decision
        reason = f"{decision.reason}; it is the {found.part} of {quote(found.date)}"
        return replace(decision, column=field.changed(date_part=found), reason=reason)

    return list(map(noted, decisions))


def _parts(field: Field, cells: Array, dates: dict[str, Array]) -> Iterator[DatePart]:
    values = np.unique(cells[~np.isnan(cells)])
    if len(values) > MOST_VALUES:
        return
    needs_its_name = len(values) == 1 and not field.labels and values[0] <= WEEKS
    for date, seconds in dates.items():
        known = ~np.isnan(cells + seconds)
        for part, spellings in SPELLINGS.items():
            if needs_its_name and part not in field.name.lower():
                continue
            guess = DatePart(date=date, part=part, spellings=())
            dissent = {
                own: _dissent(guess.changed(spellings=[own]), field, cells[known], seconds[known])
                for own in spellings
            }
            if (least := min(dissent.values())) <= MOST_DISSENT:
                best = [own for own in spellings if dissent[own] == least]
                yield guess.changed(spellings=best, dissent=least)


def _dissent(guess: DatePart, field: Field, cells: Array, seconds: Array) -> float:
    if len(cells) < GLANCE or guess.disagrees(cells[:GLANCE], seconds[:GLANCE], field.read).all():
        return 1.0
    return float(guess.disagrees(cells, seconds, field.read).mean())
