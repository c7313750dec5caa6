"""`--dry-run`: how data would be read, and which rules it keeps."""

from collections.abc import Iterator, Sequence

from vaeserve_model.data.sets import Data, Images, Photographs, Table
from vaeserve_model.errors import InputError, quote
from vaeserve_training.data.split import require_enough
from vaeserve_training.fields.choosing import RefusedColumns, decide, table_of
from vaeserve_training.fields.column import Decision
from vaeserve_training.fields.inheriting import changes
from vaeserve_training.reading.listing import listing
from vaeserve_training.reading.photographs import (
    backbone_advice,
    distinct_pictures,
    lowest_p_value,
    require_suitable,
    wanted_size,
)
from vaeserve_training.reading.pictures import read_pictures
from vaeserve_training.reading.series import read_series
from vaeserve_training.rules.rulebook import Rulebook
from vaeserve_training.settings import Settings


def preview(data: Data, settings: Settings) -> Iterator[str]:
    """Lines for its user. What would stop training is raised, after the lines that show it."""
    settings.require_consistent()
    if settings.backbone or isinstance(data, Photographs):
        yield from _photograph_lines(require_suitable(data, settings), settings)
        return
    if isinstance(data, Images):
        kind = read_pictures(data, settings)
        require_enough(len(data))
        yield f"{len(data):,} {kind.summary}, with the {kind.likelihood} likelihood."
        if kind.resize == "stretch":
            yield "A picture of another size is scaled to that shape, and nothing is cropped."
        yield from (f"{advice}." for advice in backbone_advice(data))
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
    if settings.parent:
        yield from changes(settings.parent.schema.fields, used)
    if not settings.time:
        yield from Rulebook.of(data, used, settings).lines()
    in_use = f"{len(used)} of {len(decisions)} columns in use"
    yield f"{len(data):,} rows; {in_use}. Nothing was trained."


def _photograph_lines(pictures: Photographs, settings: Settings) -> Iterator[str]:
    height, width = size = wanted_size(pictures, settings)
    distinct = distinct_pictures(pictures, size)
    yield (
        f"{len(distinct):,} different {'colour' if pictures.shape[2:] else 'grey'} pictures. Each "
        f"is scaled whole to {height} × {width}, or the nearest that {settings.backbone} takes."
    )
    yield f"{lowest_p_value(len(distinct))}."
    yield "Nothing was trained."


def _column_lines(table: Table, decisions: Sequence[Decision]) -> Iterator[str]:
    yield from listing(decisions, table)
    yield ""
    for own in decisions:
        for warning in own.warnings(are_stored=False):
            yield f"Warning: column {quote(own.name)}: {warning}"
