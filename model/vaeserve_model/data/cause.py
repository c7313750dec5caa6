"""Why a row is unusual, as clauses that each blame one column."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import quote

NEW_LABEL = "a new label"  # what a clause calls one until `quoting` puts it in


class Cause(NamedTuple):
    column: str | None  # None if it is of the whole row
    clause: str


def sentence(causes: Sequence[Cause]) -> str:
    return "; ".join(cause.clause for cause in causes)


def quoting(text: str, column: str, cell: object) -> str:
    """The text with a column's unseen label in it. Only the reader of the rows knows the label."""
    found = rf"((?:^|; |, but ){re.escape(column)} is ){NEW_LABEL}(?=, )"
    return re.sub(found, lambda clause: clause[1] + quote(spell(cell)), text, count=1)
