"""Deciding on every column of a table. A new kind of field adds its `detect` to `DETECTORS`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from vaeserve_model.data.sets import Table, find_column
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_training.fields import dates, labels, numbers
from vaeserve_training.fields.column import AS_BEFORE, Column, Decision
from vaeserve_training.fields.contents import Contents
from vaeserve_training.fields.copies import counted_rows
from vaeserve_training.fields.date_parts import with_date_parts
from vaeserve_training.fields.texts import asked_to_ignore, with_text_field
from vaeserve_training.fields.types import type_named
from vaeserve_training.settings import FEWEST_ROWS, Settings

Detector = Callable[[Column], Decision | None]  # None if the column is not of its kind

DETECTORS: tuple[Detector, ...] = (dates.detect, labels.detect, numbers.detect)
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas' words for an index


class RefusedColumns(InputError):
    """Some columns cannot be read. The message is about the first."""

    decisions: Sequence[Decision] = ()  # on all of the table's columns


def decide(
    table: Table, settings: Settings, special: Mapping[str, Detector] | None = None
) -> list[Decision]:
    """`special` has a detector of their own for some columns, by name."""
    if settings.likelihood not in ("auto", "simple"):
        type_named(settings.likelihood, "--likelihood")
    names, special = list(table.columns), special or {}
    parent = settings.parent.schema if settings.parent else None
    before = {field.name: field for field in parent.fields} if parent else {}
    # A column that the parent left out may be absent now, though its flags still name it.
    named = list(dict.fromkeys([*names, *(parent.ignored if isinstance(parent, Tabular) else ())]))
    ignored = {find_column(named, name, "--ignore") for name in settings.ignore}
    asked = {find_column(named, name, "--column"): kind for name, kind in settings.column.items()}
    decisions: list[Decision] = []
    gap_words = cache(partial(_gap_words, table))
    if len(table) < FEWEST_ROWS:  # it will be refused for that, and not for having only rare values
        settings = settings.changed(protect=1)
    counted = counted_rows(table, settings.protect)
    for name in names:
        column = Column(table, name, asked.get(name), settings, decisions, gap_words, counted)
        column = replace(column, before=before.get(name))
        try:
            if name in special:
                decisions.append(detect(column, [special[name]]))
            elif parent and (name in before or name not in ignored):
                decisions.append(_as_before(column, name in ignored))
            elif name in ignored:
                decisions.append(asked_to_ignore(column))
            elif _UNNAMED.fullmatch(name) and name not in asked:
                decisions.append(column.left_out("no name, so probably a row index"))
            else:
                own = detect(column)
                decisions.append(own if own.column else with_text_field(own, column))
        except InputError as error:
            decisions.append(Decision(name, None, str(error), is_refused=True))
    if refused := [decision for decision in decisions if decision.is_refused]:
        others = f". {len(refused)} columns are refused; --dry-run lists them" * (len(refused) > 1)
        refusal = RefusedColumns(refused[0].reason + others)
        refusal.decisions = decisions
        raise refusal
    return decisions if settings.time else with_date_parts(decisions, table)


def detect(column: Column, detectors: Iterable[Detector] = DETECTORS) -> Decision:
    decisions = filter(None, (detector(column) for detector in detectors))
    return next(decisions, column.left_out("it has no values"))


def _as_before(column: Column, is_ignored: bool) -> Decision:
    """The weights of --start-from are for the columns that it modelled, and for no others."""
    name = quote(column.name)
    if not column.before:
        if column.asked:
            raise InputError(f"--column names {name}, which the model of --start-from left out")
        own = column.left_out(AS_BEFORE)
        return own if _UNNAMED.fullmatch(column.name) else with_text_field(own, column)
    if is_ignored:
        raise InputError(f"--ignore names {name}, which the model of --start-from needs")
    if not (own := detect(column)).column:
        raise InputError(f"--start-from needs the column {name}, and cannot use it: {own.reason}")
    return own


def _gap_words(table: Table) -> set[str]:
    """How the table spells a gap in its numbers and dates, where no word can be a label."""
    words: set[str] = set()
    for cells in table.columns.values():
        contents = Contents(cells, table.conventions)
        gaps = contents.others.keys() - contents.texts.keys() - words
        has_values = len(contents.plain) or contents.texts
        if gaps and has_values and (contents.holds_numbers() or dates.holds_dates(contents)):
            words |= gaps
    return words


def table_of(decisions: Iterable[Decision], settings: Settings) -> dict[str, Any]:
    """The fields of a kind whose rows are these columns."""
    decisions = list(decisions)
    columns = tuple(decision.column for decision in decisions if decision.column)
    if not columns:
        reasons = "; ".join(f"{quote(d.name)}: {d.reason}" for d in decisions[:3])
        raise InputError(f"no column can be modelled ({reasons}); --column NAME=TYPE keeps one")
    ignored = tuple(decision.name for decision in decisions if not decision.column)
    texts = tuple(decision.text for decision in decisions if decision.text)
    markers = {"missing": settings.missing, "keep": settings.keep}
    return {"columns": columns, "ignored": ignored, "texts": texts, **markers}
