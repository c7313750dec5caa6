"""The search: each sort of rule is suggested, dropped if it is implied, and then confirmed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from vaeserve_model.rules import Comparison, Rule
from vaeserve_training.rules import dependencies, orders
from vaeserve_training.rules.equations import equations
from vaeserve_training.rules.evidence import is_confirmed
from vaeserve_training.rules.implication import Known
from vaeserve_training.rules.remainders import remainder_of
from vaeserve_training.rules.sample import Sample

MOST_OF_A_SORT = 20
MOST_TRIED = 500  # suggestions of each sort

R = TypeVar("R", bound=Rule)
Finder = Callable[[Sample, Known], Iterable[Rule]]


def find_rules(sample: Sample) -> list[Rule]:
    """Those that the sample keeps."""
    known = Known()
    finders: tuple[Finder, ...] = (_equations, _blanks, _dependencies, _orders)
    for finder in finders:  # each reads `known` as it grows
        for rule in islice(finder(sample, known), MOST_OF_A_SORT):
            known.add(rule)
    return known.rules


def _new(suggestions: Iterable[R], known: Known) -> Iterator[R]:
    return islice((rule for rule in suggestions if not known.implies(rule)), MOST_TRIED)


def _equations(sample: Sample, known: Known) -> Iterator[Rule]:
    for rule in _new(equations(sample), known):
        # Among flags, an exception is no error, but a rare flag that the sum lacks.
        only_flags = all(len(sample.fields[name].levels) == 2 for name in rule.columns)
        if not (only_flags and rule.breaks(sample.rows).any()) and is_confirmed(rule, sample):
            yield rule


def _blanks(sample: Sample, known: Known) -> Iterator[Rule]:
    return (rule for rule in _new(dependencies.blanks(sample), known) if is_confirmed(rule, sample))


def _dependencies(sample: Sample, known: Known) -> Iterator[Rule]:
    for rule in _new(dependencies.dependencies(sample), known):
        # Where 480 is only ever 4 × 120, that is luck: it could as well be 10 × 48.
        if known.is_computed(rule.determinant) and not rule.of_blank:
            continue
        common = sample.without_rare(rule.determinant)
        if dependencies.holds_for_most_keys(rule, common):
            mapped = dependencies.with_mapping(rule, common.searched, fewest=2)
            if is_confirmed(mapped, common):
                yield mapped


def _orders(sample: Sample, known: Known) -> Iterator[Rule]:
    search = orders.Orders(sample)
    for rule in search.totals():
        total, *parts = rule.columns
        is_new = not (known.is_computed(total) or all(known.relates(total, own) for own in parts))
        if is_new and orders.is_a_limit(rule, sample):
            yield rule
        if known.has_total(rule) and (remainder := remainder_of(rule, sample)):
            yield remainder
    pairs = list(search.pairs())
    for low, high in pairs:
        if known.relates(low.column, high.column):
            known.add_order(low.column, high.column)
    open_pairs = (pair for pair in pairs if not known.orders(pair[0].column, pair[1].column))
    for low, high in islice(open_pairs, MOST_TRIED):
        rule = Comparison(left=low, sign="<=", right=high, rounding={low.column: 0, high.column: 0})
        if orders.is_a_limit(rule, sample):
            yield rule
