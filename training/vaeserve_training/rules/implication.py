"""The rules so far, and what follows from them, so that nothing is said twice."""

from collections import defaultdict
from collections.abc import Iterable

from vaeserve_model.rules import BlankTogether, Comparison, Dependency, OneOf, Rule
from vaeserve_model.rules.expressions import Cell

Fact = tuple[str, bool]  # a column's value or, with True, whether it is blank


class Known:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules: list[Rule] = []
        self._steps: list[tuple[frozenset[Fact], Fact]] = []  # some facts, and one that they fix
        self._above: dict[str, set[str]] = defaultdict(set)  # all that are at least each column
        self._related: set[frozenset[str]] = set()  # pairs of columns that share a rule
        for rule in rules:
            self.add(rule)

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        self._steps += _steps_of(rule)
        if isinstance(rule, Comparison) and rule.sign != "==":
            low, high = (rule.left, rule.right)[:: 1 if "<" in rule.sign else -1]
            if isinstance(low, Cell) and isinstance(high, Cell):
                self.add_order(low.column, high.column)
                return
        if not any(of_blank for _, (_, of_blank) in _steps_of(rule)):
            self._related |= {frozenset((a, b)) for a in rule.columns for b in rule.columns}

    def add_order(self, low: str, high: str) -> None:
        higher = {high, *self._above[high]}
        for name in [low, *(name for name, above in self._above.items() if low in above)]:
            self._above[name] |= higher

    def implies(self, rule: Rule) -> bool:
        """Whether what it would fix is fixed already."""
        return any(fact in self._fixed_by(given) for given, fact in _steps_of(rule))

    def is_computed(self, name: str) -> bool:
        """Whether that column is the result of an equation."""
        equations = (own for own in self.rules if isinstance(own, Comparison) and own.sign == "==")
        return any(own.left.columns == (name,) for own in equations)

    def has_total(self, total: Comparison) -> bool:
        """Whether an order on just these columns is all that is known of them together."""
        alike = [own for own in self.rules if set(own.columns) == set(total.columns)]
        return bool(alike) and all(isinstance(o, Comparison) and o.sign != "==" for o in alike)

    def orders(self, low: str, high: str) -> bool:
        return high in self._above[low]

    def relates(self, first: str, second: str) -> bool:
        """Whether a rule ties the two more closely than an order could."""
        return frozenset((first, second)) in self._related

    def _fixed_by(self, given: frozenset[Fact]) -> set[Fact]:
        fixed = set(given)
        while new := {fact for needs, fact in self._steps if fact not in fixed and needs <= fixed}:
            fixed |= new
        return fixed


def _steps_of(rule: Rule) -> list[tuple[frozenset[Fact], Fact]]:
    if isinstance(rule, Dependency):
        return [(frozenset([(rule.determinant, False)]), (rule.dependent, rule.of_blank))]
    if isinstance(rule, OneOf) or (isinstance(rule, Comparison) and rule.sign != "=="):
        return []
    facts = [(name, isinstance(rule, BlankTogether)) for name in rule.columns]
    return [(frozenset(facts) - {fact}, fact) for fact in facts]
