"""`--dry-run`: how data would be read, column by column."""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.cells.dates import moment_at
from vaeserve_model.cells.spelling import spell
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import DateField, Field
from vaeserve_training.data.split import require_enough
from vaeserve_training.fields.choosing import RefusedColumns, decide, table_of
from vaeserve_training.fields.column import Decision
from vaeserve_training.reading.pictures import read_pictures
from vaeserve_training.reading.series import read_series
from vaeserve_training.rules.rulebook import Rulebook
from vaeserve_training.settings import Settings

EXAMPLE_ROWS = 1000  # among which a cell that is no gap is looked for


def preview(data: Table | Images, settings: Settings) -> Iterator[str]:
    """Lines for its user. What would stop training is raised, after the lines that show it."""
    settings.require_consistent()
    if isinstance(data, Images):
        kind = read_pictures(data, settings)
        require_enough(len(data))
        yield f"{len(data):,} {kind.summary}, with the {kind.likelihood} likelihood."
        if kind.resize == "cover":
            yield "A picture of another size is scaled to cover that shape, and cropped."
        yield "Nothing was trained."
        return
    try:
        if settings.time:
            decisions = read_series(data, settings.time, settings)[2]
        else:
            decisions = decide(data, settings)
    except RefusedColumns as refusal:
        yield from _column_lines(data, refusal.decisions)
        names = [quote(own.name) for own in refusal.decisions if own.is_refused]
        raise InputError(f"training would refuse {', '.join(names)}") from None
    yield from _column_lines(data, decisions)
    used = table_of(decisions, settings)["columns"]
    require_enough(len(data))
    if not settings.time:
        yield from Rulebook.of(data, used, settings).lines()
    in_use = f"{len(used)} of {len(decisions)} columns in use"
    yield f"{len(data):,} rows; {in_use}. Nothing was trained."


def _column_lines(table: Table, decisions: Sequence[Decision]) -> Iterator[str]:
    head = table.take(slice(EXAMPLE_ROWS))
    rows = [("column", "type", "gaps", "example", "why"), *(_row(head, own) for own in decisions)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield ""
    for own in decisions:
        yield from (f"Warning: column {quote(own.name)}: {remark}" for remark in own.remarks)


def _row(head: Table, decision: Decision) -> tuple[str, ...]:
    name = decision.name if decision.name.isprintable() else repr(decision.name)
    if not (field := decision.column):
        return name, "refused" if decision.is_refused else "left out", "", "", decision.reason
    gaps = f"{max(field.gaps, 0.001):.1%}" if field.gaps else ""
    return name, field.type, gaps, _example(head, field), decision.reason


def _example(head: Table, field: Field) -> str:
    """A cell as it came, and what it is read as if that is written otherwise."""
    values = head.read(field)
    if not len(rows := np.flatnonzero(~np.isnan(values))[:1]):
        return ""
    [cell], _ = head.columns[field.name].take(rows).distinct()
    value = float(values[rows[0]])
    if field.labels:
        return field.shown(value)
    is_date = isinstance(field, DateField)
    read = str(moment_at(value)).removesuffix(" 00:00:00") if is_date else spell(value) or ""
    given = (spell(cell) or "").strip()
    return f"{quote(given)} is {read}" if field.is_text and given != read else read
