"""Withholding a column's rare labels, and learning from them what new ones will be like."""

from collections import Counter

from vaeserve_model.cells.spelling import fold
from vaeserve_model.fields import LabelField
from vaeserve_model.fields.typos import Typos
from vaeserve_training.fields.patterns import FEWEST_SHARING, find_patterns

ALL_BUT_NEVER = 0.001  # what comes in no more of a column's cells than this is wrong when it does
MOST_WITHHELD = 0.003  # of the cells, in a column where any label that is not known is wrong


def pooled(field: LabelField, counts: Counter[str]) -> LabelField:
    """With only the labels that enough rows hold, and one stand-in for the others.

    Too few rare rows get no stand-in, since its samples would resemble them. Their labels are then
    read as unseen. By Good and Turing's rule, rare labels show what new ones will be like.
    """
    common = [label for label in field.labels if counts[label] >= field.protect]
    rare = [label for label in field.labels if counts[label] < field.protect]
    lone = [label for label in field.labels if counts[label] == 1]
    typos, places = Typos(common), {label: place for place, label in enumerate(common)}
    close = [own for own in {*rare, *lone} if typos.meant(own, places.get(own)) is not None]
    few, rows = ALL_BUT_NEVER * counts.total(), sum(counts[label] for label in rare)
    spots_typos = sum(counts[label] for label in close) <= few
    is_settled = rows <= MOST_WITHHELD * counts.total() if rare else len(lone) <= few
    field = field if field.is_key or len(lone) + rows <= few else _with_shape(field, counts)
    odd = {label for label in rare if not field.fits(label)} | set(close * spots_typos)
    in_pool = sum(counts[label] for label in rare if label not in odd)
    has_pool = not common or (in_pool >= field.protect and in_pool > few and not field.is_key)
    return field.changed(
        labels=[*common, *[_stand_in(field.labels)] * has_pool],
        withheld=len(rare),
        has_pool=has_pool,
        is_closed=is_settled and not has_pool,
        spots_typos=spots_typos,
    )


def _with_shape(field: LabelField, counts: Counter[str]) -> LabelField:
    """With the strictest shape that new labels will all but never lack."""
    patterns = find_patterns(field.labels, max(FEWEST_SHARING, field.protect))
    unknown = [label for label in field.labels if counts[label] < max(2, field.protect)]
    # Even if all labels so far have a pattern, about one new one in as many will lack it.
    by_chance = sum(counts[label] for label in unknown) / len(field.labels)
    shapes = [(field.changed(patterns=patterns), by_chance)] if patterns else []
    for shaped, expected in [*shapes, (field.changed(is_wordy=True), 0.0)]:
        misfits = sum(counts[label] for label in field.labels if not shaped.fits(label))
        if misfits + expected <= ALL_BUT_NEVER * counts.total():
            return shaped
    return field


def _stand_in(labels: tuple[str, ...]) -> str:
    name, taken = "(rare)", set(map(fold, labels))
    while name in taken:
        name = f"({name})"
    return name
