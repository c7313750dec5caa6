"""A table's rules, declared and found, each checked against the whole file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from vaeserve_model.data.sets import Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields import Field
from vaeserve_model.rules import Comparison, Dependency, OneOf, Rule
from vaeserve_model.rules.parsing import parse_rule
from vaeserve_training.rules.declared import beyond
from vaeserve_training.rules.dependencies import MOST_DISSENT, with_mapping
from vaeserve_training.rules.evidence import allowance
from vaeserve_training.rules.protection import of_common_amounts, of_known_categories
from vaeserve_training.rules.rounding import with_rounding
from vaeserve_training.rules.sample import MOST_COLUMNS, Sample
from vaeserve_training.rules.search import find_rules
from vaeserve_training.rules.shares import with_shares
from vaeserve_training.settings import FEWEST_ROWS, Settings

MOST_DECLARED = 200
NAMED_ROWS = 5  # of those that break a rule


@dataclass(frozen=True)
class Checked:
    rule: Rule
    first_exceptions: Sequence[str]  # as the user counts them, such as "line 7"

    @property
    def outcome(self) -> str:
        """How the file fares under it. This may be stored, since it points at no row."""
        rule = self.rule
        if not rule.exceptions:
            return f"holds in all {rule.rows:,} rows that it applies to"
        return f"is broken by {rule.exceptions:,} of {rule.rows:,} rows"

    @property
    def outcome_with_places(self) -> str:
        """For the terminal alone: a line of the file may be a person."""
        places = ", ".join(self.first_exceptions) + ", ..." * (self.rule.exceptions > NAMED_ROWS)
        return f"{self.outcome}: {places}" if places else self.outcome


@dataclass(frozen=True)
class Rulebook:
    checked: Sequence[Checked] = ()
    was_searched: bool = False
    is_too_wide: bool = False  # for the search to take in every column
    dropped: Sequence[str] = ()  # the rules of --start-from that no longer hold, and why

    @classmethod
    def of(cls, table: Table, fields: Sequence[Field], settings: Settings) -> Self:
        """`fields` are the columns in use. The same table and settings give the same rules."""
        if len(settings.rule) > MOST_DECLARED:
            raise InputError(f"--rule may be given at most {MOST_DECLARED} times")
        by_name = {field.name: field for field in fields}
        left_out = [name for name in table.columns if name not in by_name]
        parsed = (parse_rule(text, fields, left_out) for text in settings.rule)
        declared = {rule.text: rule.changed(is_declared=True) for rule in parsed}
        checked = [_accepted(_checked(rule, table, by_name)) for rule in declared.values()]
        inherited = _Inherited(
            settings.parent.schema.rules if settings.parent else (), table, fields
        )
        checked += inherited.holding(checked, are_declared=True)
        if searches := settings.find_rules and len(table) >= FEWEST_ROWS:
            lasting = (
                rule
                for rule in find_rules(Sample.of(table, fields))
                if not _is_of_one_date(rule, by_name)
            )
            found = beyond([own.rule for own in checked], lasting)
            checked += [own for rule in found if (own := _checked(rule, table, by_name)).rule.rows]
            checked += inherited.holding(checked, are_declared=False)
        return cls(checked, searches, searches and len(fields) > MOST_COLUMNS, inherited.dropped)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(own.rule for own in self.checked)

    def lines(self) -> Iterator[str]:
        """For a terminal."""
        if self.was_searched and not self.checked:
            yield "No rules were found."
        for own in self.checked:
            origin = "Declared rule" if own.rule.is_declared else "Found rule"
            if own.rule.is_declared and own.rule.exceptions:
                origin = "Warning: declared rule"
            yield f"{origin}: {own.rule.line}  ({own.outcome_with_places})"
        yield from (f"Dropped rule: {said}" for said in self.dropped)
        if self.is_too_wide:
            yield f"Rules were sought only among the first {MOST_COLUMNS} columns in use."


NO_RULES = Rulebook()


class _Inherited:
    """The rules of the model of --start-from, which are checked against the new table."""

    def __init__(self, rules: Sequence[Rule], table: Table, fields: Sequence[Field]) -> None:
        self._rules, self._table, self._fields = rules, table, fields
        self.dropped: list[str] = []

    def holding(self, known: Sequence[Checked], are_declared: bool) -> list[Checked]:
        """Those that still hold, of the declared or of the found ones, and are not yet `known`."""
        texts, kept = {own.rule.text for own in known}, []
        for rule in self._rules:
            if rule.is_declared == are_declared and rule.text not in texts:
                try:
                    kept.append(self._again(rule))
                except InputError as error:
                    self.dropped.append(f"{rule.line}  ({error})")
        if are_declared:
            return kept
        needed = beyond([own.rule for own in known], (own.rule for own in kept))
        return [own for own in kept if own.rule in needed]

    def _again(self, rule: Rule) -> Checked:
        """It is read from its text, so that no label or mapping of the parent's comes with it."""
        parsed = parse_rule(rule.text, self._fields, ()).changed(is_declared=rule.is_declared)
        own = _checked(parsed, self._table, {field.name: field for field in self._fields})
        now = own.rule
        if now.rows < max(field.protect for field in self._fields) or (
            isinstance(now, Dependency) and not now.keys
        ):
            raise InputError("too few rows bear it out")
        if now.exceptions > (now.rows / 2 if rule.is_declared else allowance(now.rows)):
            raise InputError(f"it {own.outcome}")
        return own


def _is_of_one_date(rule: Rule, fields: Mapping[str, Field]) -> bool:
    """Its parts are held to the date itself. And `month -> year` would break within a year."""
    parts = {name: fields[name].date_part for name in rule.columns}
    dates = {part.date if part else name for name, part in parts.items()}
    return len(parts) > 1 and len(dates) == 1 and isinstance(rule, Comparison | Dependency)


def _checked(rule: Rule, table: Table, fields: Mapping[str, Field]) -> Checked:
    """With its mapping or its rounding from the whole file, and its exceptions there."""
    values = {name: table.read(fields[name]) for name in rule.columns}
    counted, protect = rule, max(fields[name].protect for name in rule.columns)
    if isinstance(rule, Comparison):
        counted = rule = with_rounding(rule, fields, values)
    elif isinstance(rule, Dependency):
        mapped = with_mapping(rule, values, protect, 0.5 if rule.is_declared else MOST_DISSENT)
        counted = rule = of_known_categories(mapped, fields, values)
        if rule.is_declared:
            # Every row that disagrees is reported, even if its key is too rare to be stored.
            counted = of_known_categories(with_mapping(rule, values, 1, 1), fields, values)
    elif isinstance(rule, OneOf):
        if not (common := rule if rule.is_declared else of_common_amounts(rule, values, protect)):
            return Checked(rule.changed(rows=0), ())
        others = (own for own in fields.values() if own.categories and own.name not in values)
        guides = ((own, table.read(own)) for own in islice(others, MOST_COLUMNS))
        counted = rule = with_shares(common, values, guides, protect)
    broken = np.flatnonzero(counted.breaks(values))
    rule = rule.changed(rows=int(counted.applies(values).sum()), exceptions=len(broken))
    return Checked(rule, [table.place_of(row) for row in broken[:NAMED_ROWS]])


def _accepted(declared: Checked) -> Checked:
    rule, start = declared.rule, f"--rule {quote(declared.rule.text, 80)}"
    if rule.exceptions > rule.rows / 2:
        raise InputError(
            f"{start} {declared.outcome_with_places}; a rule is something that most rows keep"
        )
    if isinstance(rule, Dependency) and not rule.keys:
        raise InputError(
            f"{start} could check no row: its mapping is learnt from the file, where no value "
            f"of {quote(rule.determinant)} has enough rows that agree"
        )
    return declared
