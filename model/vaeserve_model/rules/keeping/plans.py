"""Which of a row's unknown cells are left as they were drawn, and which are computed from those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vaeserve_model.rules import Comparison, Dependency, OneOf, Rule
from vaeserve_model.rules.expressions import Cell, is_sum
from vaeserve_model.rules.keeping.scales import Scale

Determining = Comparison | Dependency | OneOf
Scales = Mapping[str, Scale]  # by column


class Step(NamedTuple):
    rule: Determining
    column: str  # that it computes


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]  # in order
    # Equations that can only be solved together, each with a column that is varied to that end.
    loops: tuple[tuple[Comparison, str], ...]

    @property
    def computed(self) -> frozenset[str]:
        return frozenset(column for _, column in (*self.steps, *self.loops))


def plan_for(rules: Sequence[Rule], scales: Scales, known: frozenset[str]) -> Plan:
    """A rule computes its last unsettled cell. When none can, one more cell is left as drawn.

    Results are the last to be left so. Before them come amounts, the widest last, since it best
    takes up what the others leave. Labels and counts come first, as they can take up little.
    """
    waiting = sorted(_determining(rules), key=lambda rule: isinstance(rule, OneOf))
    results = {_result_of(rule, scales) for rule in waiting}

    def turn(name: str) -> tuple[bool, bool, bool, float]:
        scale = scales[name]
        return name in results, not scale.field.labels, not scale.is_coarse, scale.width

    names = dict.fromkeys(name for rule in waiting for name in rule.columns)
    unsettled = sorted((name for name in names if name not in known), key=turn)
    steps: list[Step] = []
    sources: dict[str, set[str]] = {}  # the drawn cells on which each cell depends
    while unsettled:
        step = next(filter(None, (_step(rule, unsettled) for rule in waiting)), None)
        if step:
            steps.append(step)
            waiting.remove(step.rule)
            unsettled.remove(step.column)
            sources[step.column] = _sources_of(step.rule, sources)
        else:
            drawn = unsettled.pop(0)
            sources[drawn] = {drawn}

    loops: dict[str, Comparison] = {}
    for rule in waiting:
        free = _sources_of(rule, sources) - loops.keys()
        numbers = sorted(name for name in free if not scales[name].field.labels)
        if isinstance(rule, Comparison) and numbers:
            loops[max(numbers, key=turn)] = rule
    return Plan(tuple(steps), tuple((rule, column) for column, rule in loops.items()))


def _determining(rules: Sequence[Rule]) -> list[Determining]:
    return [
        rule
        for rule in rules
        if isinstance(rule, OneOf)
        or (isinstance(rule, Comparison) and rule.sign == "==")
        or (isinstance(rule, Dependency) and not rule.of_blank)
    ]


def _result_of(rule: Determining, scales: Scales) -> str:
    """The column that it computes when nothing is known."""
    if isinstance(rule, Dependency):
        return rule.dependent
    sides = (rule.expression,) if isinstance(rule, OneOf) else (rule.left, rule.right)
    result = next((side.column for side in sides if isinstance(side, Cell)), rule.columns[0])
    widest = max(rule.columns, key=lambda name: scales[name].width)
    # A small difference of two large numbers would get all the noise of both.
    is_swamped = all(map(is_sum, sides)) and scales[widest].width > 2 * scales[result].width
    return widest if is_swamped else result


def _step(rule: Determining, unsettled: Sequence[str]) -> Step | None:
    open_columns = [name for name in rule.columns if name in unsettled]
    if len(open_columns) != 1:
        return None
    [column] = open_columns
    if isinstance(rule, Dependency):
        can_compute = column == rule.dependent
    elif isinstance(rule, OneOf):
        can_compute = rule.expression.columns.count(column) == 1
    else:
        can_compute = rule.names_once(column)
    return Step(rule, column) if can_compute else None


def _sources_of(rule: Rule, sources: Mapping[str, set[str]]) -> set[str]:
    return set().union(*(sources.get(name, ()) for name in rule.columns))
