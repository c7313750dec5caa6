"""How each column is read, as lines for a terminal."""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.cells.dates import moment_at
from vaeserve_model.cells.spelling import spell
from vaeserve_model.data.sets import Table
from vaeserve_model.errors import quote
from vaeserve_model.fields import DateField, Field
from vaeserve_training.fields.column import Decision

EXAMPLE_ROWS = 1000  # among which a cell that is no gap is looked for


def listing(decisions: Sequence[Decision], table: Table | None = None) -> Iterator[str]:
    """With the `table`, each column's gaps and an example of its cells are shown too."""
    head = None if table is None else table.take(slice(EXAMPLE_ROWS))
    header = ("column", "type", *(() if head is None else ("gaps", "example")), "why")
    rows = [header, *(_row(own, head) for own in decisions)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(decision: Decision, head: Table | None) -> tuple[str, ...]:
    name = decision.name if decision.name.isprintable() else repr(decision.name)
    field = decision.column
    kind = field.type if field else "refused" if decision.is_refused else "left out"
    if head is None:
        return name, kind, decision.reason
    gaps = f"{max(field.gaps, 0.001):.1%}" if field and field.gaps else ""
    return name, kind, gaps, _example(head, field) if field else "", decision.reason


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
