"""What makes a row wrong whatever its `p_value`, which a model of few rows cannot bring low."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import quote
from vaeserve_model.fields import DateField
from vaeserve_model.fields.number import Numeric

MOST_NEW_LABELS = 0.001  # training takes new labels for flaws only if they are as rare as this


class Flaw(NamedTuple):
    place: int  # among the checks of `Kind.flaws`
    what: str  # as in "... in 5 of 100 rows"
    columns: tuple[str, ...]
    before: int  # at most so many earlier rows had it
    earlier_rows: int | None = None  # of how many, if not of all


def flaws_of(model: Signature) -> Iterator[Flaw]:
    """With their counts at calibration, if there was one since training."""
    rates = model.baseline.rates if model.baseline else None
    for flaw in _in_training(model):
        yield flaw._replace(before=rates.flaws[flaw.place], earlier_rows=None) if rates else flaw


def _in_training(model: Signature) -> Iterator[Flaw]:
    schema = model.schema
    baseline = model.baseline.columns if model.baseline and schema.rows_stand_alone else ()
    for place, (column, bins) in enumerate(zip(schema.fields, baseline, strict=False)):
        if part := column.date_part:
            what = f"a value that is not the {part.part} of {quote(part.date)}"
            before = math.ceil(part.dissent * sum(bins.counts))
        elif not math.isfinite(column.possible[0]):
            continue
        elif isinstance(column, DateField):
            what = "a date far from those of training"
            before = bins.counts[0] + bins.counts[2] if bins.edges else 0
        elif isinstance(column, Numeric):
            what = "a new level" if column.levels else "a number far from those of training"
            what = "a negative or far too large number" if column.is_never_negative else what
            before = math.ceil(column.flawed * sum(bins.counts) - 0.1)
        else:  # a label that came once stands for a new one, and is in the bin of the rare ones
            what = "a new or misspelt label"
            most = max(int(MOST_NEW_LABELS * sum(bins.counts)), column.protect - 1)
            before = min(bins.counts[-2], most)
        yield Flaw(place, f"column {quote(column.name)} has {what}", (column.name,), before)
    for place, rule in enumerate(schema.rules, schema.width):
        what = f"the rule {rule.text} is broken"
        yield Flaw(place, what, rule.columns, rule.exceptions, rule.rows or None)
