"""Columns that fix others, and cells that are blank together."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.fields import DateField
from vaeserve_model.rules import BlankTogether, Dependency
from vaeserve_model.rules.base import Values
from vaeserve_model.types import Array
from vaeserve_training.rules.evidence import LEAST_CONTRAST, allowance
from vaeserve_training.rules.sample import Sample

FEWEST_HOLDERS = 5  # of a value, for the search to count it as evidence
FEW_VALUES = 100  # a column of numbers with more is no determinant
MOST_DISSENT = 0.15  # among a key's rows; with more, that key fixes nothing
PAIRS = 1000  # of rows that share a key, on which each dependent is first tried


def with_mapping(
    rule: Dependency, values: Values, fewest: int = FEWEST_HOLDERS, dissent: float = MOST_DISSENT
) -> Dependency:
    """Each key gets its commonest outcome, if `fewest` rows have that and few enough dissent."""
    given, actual = values[rule.determinant], rule.actual(values)
    known = ~np.isnan(given + actual)
    keys, key_of, holders = np.unique(given[known], return_inverse=True, return_counts=True)
    outcomes, outcome_of = np.unique(actual[known], return_inverse=True)
    pairs, counts = np.unique(key_of * len(outcomes) + outcome_of, return_counts=True)
    order = np.lexsort((-counts, pairs // len(outcomes)))
    commonest = order[np.unique(pairs[order] // len(outcomes), return_index=True)[1]]
    agreeing = counts[commonest]
    kept = (agreeing >= fewest) & (holders - agreeing <= np.maximum(1, dissent * holders))
    fixed = outcomes[pairs[commonest] % len(outcomes)]
    return rule.changed(keys=keys[kept].tolist(), outcomes=fixed[kept].tolist())


def dependencies(sample: Sample) -> Iterator[Dependency]:
    """Suggestions, as yet without mappings.

    Determinants with few values come first, so that zone -> region is left to follow from
    zone -> borough and borough -> region.
    """
    rows = sample.searched
    gappy = [name for name, cells in rows.items() if np.isnan(cells).any()]
    targets = [*((name, False) for name in rows), *((name, True) for name in gappy)]
    outcomes = np.column_stack([*rows.values(), *(np.isnan(rows[name]) for name in gappy)])
    sizes = {name: len(np.unique(cells[~np.isnan(cells)])) for name, cells in rows.items()}
    finest_first = sorted(
        range(len(targets)), key=lambda at: (targets[at][1], -sizes[targets[at][0]])
    )
    for name in sorted(rows, key=sizes.__getitem__):
        field = sample.fields[name]
        if isinstance(field, DateField) or not (field.categories or sizes[name] <= FEW_VALUES):
            continue
        follows = _follows(sample.without_rare(name).searched[name], outcomes)
        for dependent, of_blank in (targets[at] for at in finest_first if follows[at]):
            if dependent != name:
                yield Dependency(determinant=name, dependent=dependent, of_blank=of_blank)


def holds_for_most_keys(rule: Dependency, sample: Sample) -> bool:
    """A mapping may leave out rare or unsettled keys, but must not owe its success to that."""
    whole = with_mapping(rule, sample.searched, fewest=1, dissent=1)
    applied = whole.applies(sample.held_out).sum()
    known = np.sum(~np.isnan(sample.held_out[rule.determinant] + rule.actual(sample.held_out)))
    return bool(
        applied >= known / 2 and whole.breaks(sample.held_out).sum() <= 2 * allowance(applied)
    )


def blanks(sample: Sample) -> Iterator[BlankTogether]:
    """Suggestions."""
    names = [name for name, cells in sample.searched.items() if np.isnan(cells).any()]
    if not names:
        return
    blank = np.array([np.isnan(sample.searched[name]) for name in names], np.float32)
    both, each, rows = blank @ blank.T, blank.sum(1), blank.shape[1]
    differing = each[:, None] + each - 2 * both
    by_chance = each[:, None] + each - 2 * np.outer(each, each) / rows
    alike = (differing <= 2 * allowance(rows)) & (differing < 2 * by_chance / LEAST_CONTRAST)
    for first, second in np.argwhere(np.triu(alike, 1)):
        yield BlankTogether(first=names[first], second=names[second])


def _follows(keys: Array, outcomes: Array) -> Array:
    """For each column of `outcomes`: whether rows that share a key agree on it, unlike others."""
    order = np.argsort(keys, kind="stable")
    shared = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    shared = shared[:: len(shared) // PAIRS + 1]
    first, second = outcomes[order[shared]], outcomes[order[shared + 1]]
    compared = np.sum(~np.isnan(first + second), axis=0)
    differing = np.sum(np.abs(first - second) > 0, axis=0)
    by_chance = np.sum(np.abs(first - np.roll(second, len(second) // 2, axis=0)) > 0, axis=0)
    follows: Array = (differing <= 4 * allowance(compared)) & (3 * differing < by_chance)
    return follows
